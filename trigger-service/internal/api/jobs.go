package api

import (
	"cmp"
	"context"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

// JobPath is exported because huma reads only exported embedded fields.
type JobPath struct {
	Job string `path:"job"`
}

// SourcePath names the source of some definitions.
type SourcePath struct {
	Source string `path:"source"`
}

type withBody[T any] struct{ Body T }

type jobWithBody[T any] struct {
	JobPath
	Body T
}

func (r router) jobs() {
	handle(r, "POST /apply", "Apply a definition file", func(ctx context.Context, c *service.Caller, in *withBody[resource.Apply]) (resource.Applied, error) {
		return c.Apply(ctx, in.Body)
	}, wholeFile)

	type export struct {
		Owned bool `query:"owned" doc:"Include end users' own triggers."`
	}
	handle(r, "GET /export", "Export definitions", func(ctx context.Context, c *service.Caller, in *export) ([]definition.File, error) {
		return c.Export(ctx, in.Owned)
	})

	handle(r, "GET /jobs", "List jobs", func(ctx context.Context, c *service.Caller, in *resource.JobQuery) (resource.Page[resource.Job], error) {
		return c.Jobs(ctx, *in)
	})

	handle(r, "GET /jobs/{job}", "Read a job", func(ctx context.Context, c *service.Caller, in *JobPath) (resource.Job, error) {
		return c.Job(ctx, in.Job)
	})

	type put struct {
		JobPath
		resource.Condition
		Body definition.Job
	}
	handle(r, "PUT /jobs/{job}", "Put a job", func(ctx context.Context, c *service.Caller, in *put) (resource.Applied, error) {
		if err := named("name", &in.Body.Name, in.Job); err != nil {
			return resource.Applied{}, err
		}
		return c.PutJob(ctx, in.Body, in.Condition)
	}, wholeFile)

	type remove struct {
		JobPath
		Force bool `query:"force" doc:"Delete it even with owned triggers or live runs."`
	}
	handle(r, "DELETE /jobs/{job}", "Delete a job", func(ctx context.Context, c *service.Caller, in *remove) (resource.Outcome, error) {
		return c.DeleteJob(ctx, in.Job, in.Force)
	})

	handle(r, "POST /jobs/{job}/pause", "Pause a job", func(ctx context.Context, c *service.Caller, in *jobWithBody[*resource.Pause]) (resource.Outcome, error) {
		return c.PauseJob(ctx, in.Job, *cmp.Or(in.Body, &resource.Pause{}))
	})

	handle(r, "POST /jobs/{job}/resume", "Resume a job", func(ctx context.Context, c *service.Caller, in *JobPath) (resource.Outcome, error) {
		return c.ResumeJob(ctx, in.Job)
	})

	type pauseSource struct {
		SourcePath
		Body *resource.Pause
	}
	handle(r, "POST /sources/{source}/pause", "Pause the jobs of a source", func(ctx context.Context, c *service.Caller, in *pauseSource) (resource.Outcome, error) {
		return c.PauseSource(ctx, in.Source, *cmp.Or(in.Body, &resource.Pause{}))
	})

	handle(r, "POST /sources/{source}/resume", "Resume the jobs of a source", func(ctx context.Context, c *service.Caller, in *SourcePath) (resource.Outcome, error) {
		return c.ResumeSource(ctx, in.Source)
	})

	handle(r, "POST /jobs/{job}/backfill", "Backfill a job", func(ctx context.Context, c *service.Caller, in *jobWithBody[resource.Backfill]) (resource.BackfillStep, error) {
		return c.Backfill(ctx, in.Job, in.Body)
	})

	type explain struct {
		JobPath
		resource.ExplainQuery
	}
	handle(r, "GET /jobs/{job}/explain", "Explain a slot", func(ctx context.Context, c *service.Caller, in *explain) ([]resource.Explanation, error) {
		return c.Explain(ctx, in.Job, in.ExplainQuery)
	})
}
