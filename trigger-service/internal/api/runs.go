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
