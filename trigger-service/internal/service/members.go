package service

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// roster is the live workers. While reports are behind, so are heartbeats.
func (s *Service) roster(tx *store.Tx) (*store.Roster, error) {
	return tx.Roster(cmp.Or(s.engine.Heard(), tx.Now()))
}

// Workers lists the live workers that handle a job the caller may reach.
func (c *Caller) Workers(ctx context.Context) ([]resource.Worker, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) ([]resource.Worker, error) {
		staff, err := c.roster(tx)
		workers := []resource.Worker{}
		for _, w := range staff.Workers {
			beat := w.Heartbeat
			if queues := c.reachable(beat.Queues); len(queues) > 0 || c.token.Jobs == "" {
				workers = append(workers, resource.Worker{ID: w.ID, Host: beat.Host, PID: beat.PID, StartedAt: beat.StartedAt, SeenAt: w.SeenAt, Running: beat.Running, Queues: queues})
			}
		}
		return workers, err
	})
}

// reachable leaves out of a worker's queues the jobs that the caller may not reach.
func (c *Caller) reachable(queues []schemas.ServedQueue) []schemas.ServedQueue {
	shown := []schemas.ServedQueue{}
	for _, q := range queues {
		if q.Jobs = slices.DeleteFunc(slices.Clone(q.Jobs), func(name string) bool { return !c.covers(name) }); len(q.Jobs) > 0 {
			shown = append(shown, q)
		}
	}
	return shown
}

const stacksTimeout = 10 * time.Second

// WorkerStacks asks a worker for its goroutines. The answer comes back through
// the database, since any node may be the one to receive it.
func (c *Caller) WorkerStacks(ctx context.Context, id string) (resource.Stacks, error) {
	return view(ctx, c, changeAll, func(tx *store.Tx) (stacks resource.Stacks, err error) {
		staff, err := c.roster(tx)
		if err != nil || staff.Find(id) == nil {
			return stacks, cmp.Or(err, notFound("there is no live worker %.200q", id))
		}
		if err := tx.SaveStacks(id, ""); err != nil {
			return stacks, err
		}
		c.engine.AskForStacks(id)
		for asked := time.Now(); time.Since(asked) < stacksTimeout && pause.For(ctx, 50*time.Millisecond); {
			if stacks.Text, err = tx.Stacks(id); err != nil || stacks.Text != "" {
				return stacks, err
			}
		}
		return stacks, refuse(http.StatusGatewayTimeout, "worker %s did not answer within %s; it may be frozen or cut off from RabbitMQ", id, stacksTimeout)
	})
}

// Nodes lists the live trigger nodes.
func (c *Caller) Nodes(ctx context.Context) ([]resource.Node, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) ([]resource.Node, error) {
		nodes, err := tx.Nodes()
		return each(nodes, func(n store.Node) resource.Node {
			return resource.Node{
				ID: n.ID, Version: n.Version, StartedAt: n.StartedAt, SeenAt: n.SeenAt,
				HeardAt: *cmp.Or(n.HeardAt, &time.Time{}), ClockSkewMS: n.ClockSkew.Milliseconds(),
			}
		}), err
	})
}
