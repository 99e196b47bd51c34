package client

import (
	"context"

	"github.com/belfry/belfry/schemas/resource"
)

// StartRun starts a job by hand, now or later.
func (c *Client) StartRun(ctx context.Context, job string, start resource.Start) (resource.Run, error) {
	return call[resource.Run](ctx, c, post(start, "jobs", job, "runs"))
}

// Runs lists live runs and history, latest scheduled first.
func (c *Client) Runs(ctx context.Context, q resource.RunQuery) (resource.Page[resource.Run], error) {
	query := params{"job": q.Job, "trigger": q.Trigger, "owner": q.Owner, "state": q.State, "since": q.Since, "until": q.Until}
	return call[resource.Page[resource.Run]](ctx, c, get(query.paged(q.Paging), "runs"))
}

// Run reads one run, with its payload, output and failed attempts.
func (c *Client) Run(ctx context.Context, id string) (resource.Run, error) {
	return call[resource.Run](ctx, c, get(nil, "runs", id))
}

// CancelRun cancels a live run. One that has ended is returned as it is.
func (c *Client) CancelRun(ctx context.Context, id string) (resource.Run, error) {
	return call[resource.Run](ctx, c, post(nil, "runs", id, "cancel"))
}

// CancelKeyed is CancelRun for the run that was started with a key.
func (c *Client) CancelKeyed(ctx context.Context, job string, key resource.RunKey) (resource.Run, error) {
	return call[resource.Run](ctx, c, post(key, "jobs", job, "cancel"))
}

// RetryRun gives a failed, cancelled or expired run a fresh set of attempts.
func (c *Client) RetryRun(ctx context.Context, id string) (resource.Run, error) {
	return call[resource.Run](ctx, c, post(nil, "runs", id, "retry"))
}

// DeadLetters lists the failed runs that nobody has dealt with.
func (c *Client) DeadLetters(ctx context.Context, q resource.DeadQuery) (resource.Page[resource.Run], error) {
	return call[resource.Page[resource.Run]](ctx, c, get(params{"job": q.Job}.paged(q.Paging), "dead-letters"))
}

// ReplayDead takes one step of retrying dead letters.
func (c *Client) ReplayDead(ctx context.Context, selection resource.DeadSelection) (resource.DeadStep, error) {
	return call[resource.DeadStep](ctx, c, post(selection, "dead-letters", "replay"))
}

// DiscardDead takes one step of giving up on dead letters. Their runs stay in history as failed.
func (c *Client) DiscardDead(ctx context.Context, selection resource.DeadSelection) (resource.DeadStep, error) {
	return call[resource.DeadStep](ctx, c, post(selection, "dead-letters", "discard"))
}

// Parts lists the parts of a run.
func (c *Client) Parts(ctx context.Context, id string, q resource.PartQuery) (resource.Page[resource.Run], error) {
	return call[resource.Page[resource.Run]](ctx, c, get(params{"state": q.State}.paged(q.Paging), "runs", id, "parts"))
}

// Flow lists the steps of the flow that a run is in. It is empty for a run in none.
func (c *Client) Flow(ctx context.Context, id string) ([]resource.FlowStep, error) {
	return call[[]resource.FlowStep](ctx, c, get(nil, "runs", id, "flow"))
}

// Log reads the log of a run and its parts, or of one part, from a cursor or from the start.
func (c *Client) Log(ctx context.Context, id, cursor string) (resource.Log, error) {
	return call[resource.Log](ctx, c, get(params{"cursor": cursor}, "runs", id, "log"))
}
