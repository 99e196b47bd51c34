package engine

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas"
)

// beat sends heartbeats until it is time for the goodbye, which must be the last.
func (e *engine) beat() {
	for stopping := e.stopping; ; e.heartbeat(e.life, schemas.Heartbeat{}) {
		select {
		case <-time.After(e.beatEvery()):
		case <-stopping:
			// At once, so that the nodes route nothing more here while the last tasks finish.
			stopping = nil
		case <-e.life.Done():
			return
		}
		if closed(e.givingUp) {
			return
		}
	}
}

func (e *engine) heartbeat(ctx context.Context, beat schemas.Heartbeat) {
	beat.Routable, beat.LeaseMS = !closed(e.stopping), e.Lease.Milliseconds()
	beat.Host, _ = os.Hostname() // It is only a label.
	beat.PID, beat.StartedAt, beat.SentAt, beat.Running = os.Getpid(), e.startedAt.UTC(), time.Now().UTC(), int(e.running.Load())
	for _, queue := range e.Queues {
		var jobs []string
		for kind := range queue.Handlers {
			if kind.Step == "" {
				jobs = append(jobs, kind.Job)
			}
		}
		slices.Sort(jobs)
		beat.Queues = append(beat.Queues, schemas.ServedQueue{Name: queue.Name, Jobs: jobs, Concurrency: queue.Concurrency})
	}
	_ = e.out.Tell(ctx, schemas.Results{Heartbeat: &beat}) // It fails only when ctx ends.
}
