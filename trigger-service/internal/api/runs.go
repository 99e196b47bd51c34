package api

import (
	"cmp"
	"context"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

// RunPath is exported because huma reads only exported embedded fields.
type RunPath struct {
	ID string `path:"run"`
}

func (r router) runs() {
	handle(r, "POST /jobs/{job}/runs", "Start a run", func(ctx context.Context, c *service.Caller, in *jobWithBody[*resource.Start]) (resource.Run, error) {
		return c.StartRun(ctx, in.Job, *cmp.Or(in.Body, &resource.Start{}))
	})

	handle(r, "POST /jobs/{job}/cancel", "Cancel a run by its key", func(ctx context.Context, c *service.Caller, in *jobWithBody[resource.RunKey]) (resource.Run, error) {
		return c.CancelKeyed(ctx, in.Job, in.Body)
	})

	handle(r, "GET /runs", "List runs", func(ctx context.Context, c *service.Caller, in *resource.RunQuery) (resource.Page[resource.Run], error) {
		return c.Runs(ctx, *in)
	})

	handle(r, "GET /runs/{run}", "Read a run", func(ctx context.Context, c *service.Caller, in *RunPath) (resource.Run, error) {
		return c.Run(ctx, in.ID)
	})

	type parts struct {
		RunPath
		resource.PartQuery
	}
	handle(r, "GET /runs/{run}/parts", "List a run's parts", func(ctx context.Context, c *service.Caller, in *parts) (resource.Page[resource.Run], error) {
		return c.Parts(ctx, in.ID, in.PartQuery)
	})

	handle(r, "GET /runs/{run}/flow", "Read a run's flow", func(ctx context.Context, c *service.Caller, in *RunPath) ([]resource.FlowStep, error) {
		return c.Flow(ctx, in.ID)
	})

	type log struct {
		RunPath
		Cursor string `query:"cursor" doc:"The next field of the answer before."`
	}
	handle(r, "GET /runs/{run}/log", "Read a run's log", func(ctx context.Context, c *service.Caller, in *log) (resource.Log, error) {
		return c.Log(ctx, in.ID, in.Cursor)
	})

	handle(r, "POST /runs/{run}/cancel", "Cancel a run", func(ctx context.Context, c *service.Caller, in *RunPath) (resource.Run, error) {
		return c.CancelRun(ctx, in.ID)
	})

	handle(r, "POST /runs/{run}/retry", "Retry a run", func(ctx context.Context, c *service.Caller, in *RunPath) (resource.Run, error) {
		return c.RetryRun(ctx, in.ID)
	})

	handle(r, "GET /dead-letters", "List dead letters", func(ctx context.Context, c *service.Caller, in *resource.DeadQuery) (resource.Page[resource.Run], error) {
		return c.DeadLetters(ctx, *in)
	})

	handle(r, "POST /dead-letters/replay", "Replay dead letters", func(ctx context.Context, c *service.Caller, in *withBody[resource.DeadSelection]) (resource.DeadStep, error) {
		return c.ReplayDead(ctx, in.Body)
	})

	handle(r, "POST /dead-letters/discard", "Discard dead letters", func(ctx context.Context, c *service.Caller, in *withBody[resource.DeadSelection]) (resource.DeadStep, error) {
		return c.DiscardDead(ctx, in.Body)
	})
}
