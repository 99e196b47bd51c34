package client

import (
	"context"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

// Apply makes the stored definitions match a file. Problems name fields as documents[0].jobs[1].timeout.
func (c *Client) Apply(ctx context.Context, apply resource.Apply) (resource.Applied, error) {
	return call[resource.Applied](ctx, c, post(apply, "apply"))
}

// Export returns the definitions as one document for each source. End users'
// own triggers are left out unless owned is set.
func (c *Client) Export(ctx context.Context, owned bool) ([]definition.File, error) {
	return call[[]definition.File](ctx, c, get(params{"owned": flag(owned)}, "export"))
}

// Jobs lists jobs by name.
func (c *Client) Jobs(ctx context.Context, q resource.JobQuery) (resource.Page[resource.Job], error) {
	return call[resource.Page[resource.Job]](ctx, c, get(params{"search": q.Search}.paged(q.Paging), "jobs"))
}

// Job reads one job.
func (c *Client) Job(ctx context.Context, name string) (resource.Job, error) {
	return call[resource.Job](ctx, c, get(nil, "jobs", name))
}

// PutJob creates or replaces a job, and the triggers that def lists. Its other triggers stay.
func (c *Client) PutJob(ctx context.Context, def definition.Job, condition resource.Condition) (resource.Applied, error) {
	return call[resource.Applied](ctx, c, put(def, condition, "jobs", def.Name))
}

// DeleteJob deletes a job and its triggers, and keeps its history. It takes
// force to delete one with owned triggers or live runs, which are then cancelled.
func (c *Client) DeleteJob(ctx context.Context, name string, force bool) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, remove(params{"force": flag(force)}, "jobs", name))
}

// PauseJob stops all of a job's triggers.
func (c *Client) PauseJob(ctx context.Context, name string, pause resource.Pause) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, post(pause, "jobs", name, "pause"))
}

// ResumeJob starts them again from now.
func (c *Client) ResumeJob(ctx context.Context, name string) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, post(nil, "jobs", name, "resume"))
}

// PauseSource pauses all the jobs of a source in one step.
func (c *Client) PauseSource(ctx context.Context, source string, pause resource.Pause) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, post(pause, "sources", source, "pause"))
}

// ResumeSource resumes them in one step.
func (c *Client) ResumeSource(ctx context.Context, source string) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, post(nil, "sources", source, "resume"))
}

// Backfill takes one step of a backfill.
func (c *Client) Backfill(ctx context.Context, job string, backfill resource.Backfill) (resource.BackfillStep, error) {
	return call[resource.BackfillStep](ctx, c, post(backfill, "jobs", job, "backfill"))
}

// Explain says why a job did or did not run.
func (c *Client) Explain(ctx context.Context, job string, q resource.ExplainQuery) ([]resource.Explanation, error) {
	return call[[]resource.Explanation](ctx, c, get(params{"at": q.At, "trigger": q.Trigger, "owner": q.Owner}, "jobs", job, "explain"))
}
