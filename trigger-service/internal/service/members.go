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
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// staff is the live workers.
type staff struct {
	workers []store.Worker
	// posts counts them by the job they handle and the queue they take it from.
	posts map[post]int
}

type post struct{ job, queue string }

func (s *Service) staff(tx *store.Tx) (staff, error) {
	// While reports are behind, so are heartbeats.
	workers, err := tx.Workers(cmp.Or(s.engine.Heard(), tx.Now()))
	posts := map[post]int{}
	for _, w := range workers {
		for _, queue := range w.Heartbeat.Queues {
			for _, name := range queue.Jobs {
				posts[post{name, queue.Name}]++
			}
		}
	}
	return staff{workers, posts}, err
}

func (s staff) handling(j *job.Job) int { return s.posts[post{j.Name, j.Queue}] }

// Workers lists the live workers that handle a job the caller may reach.
func (c *Caller) Workers(ctx context.Context) ([]resource.Worker, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) ([]resource.Worker, error) {
		staff, err := c.staff(tx)
		workers := slices.DeleteFunc(staff.workers, func(w store.Worker) bool {
			return c.token.Jobs != "" && !slices.ContainsFunc(w.Heartbeat.Queues, func(q schemas.ServedQueue) bool { return slices.ContainsFunc(q.Jobs, c.covers) })
		})
		return each(workers, func(w store.Worker) resource.Worker {
			beat := w.Heartbeat
			return resource.Worker{ID: w.ID, Host: beat.Host, PID: beat.PID, StartedAt: beat.StartedAt, SeenAt: w.SeenAt, Running: beat.Running, Queues: beat.Queues}
		}), err
	})
}

const stacksTimeout = 10 * time.Second

// WorkerStacks asks a worker for its goroutines. The answer comes back through
// the database, since any node may be the one to receive it.
func (c *Caller) WorkerStacks(ctx context.Context, id string) (resource.Stacks, error) {
	return view(ctx, c, changeAll, func(tx *store.Tx) (stacks resource.Stacks, err error) {
		staff, err := c.staff(tx)
		if err != nil || !slices.ContainsFunc(staff.workers, func(w store.Worker) bool { return w.ID == id }) {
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
