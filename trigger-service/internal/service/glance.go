package service

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Glance is a job with its recent outcomes and the state of its queue.
type Glance struct {
	resource.Job
	// Outcomes are oldest first, and have only an id, a time and a state.
	Outcomes []resource.Run
	// Backlog is nil if the broker did not say.
	Backlog *broker.QueueInfo
}

// GlanceOutcomes is how many outcomes a Glance has at most.
const GlanceOutcomes = 20

// Glances adds to what Jobs or Job returned.
func (c *Caller) Glances(ctx context.Context, shown ...resource.Job) ([]Glance, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) ([]Glance, error) {
		jobs, err := tx.JobsNamed(each(shown, func(j resource.Job) string { return j.Name }), store.NoLock)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(jobs, func(name string, _ *job.Job) bool { return !c.covers(name) })
		reached := slices.Collect(maps.Values(jobs))
		asking := c.inspect(each(reached, func(j *job.Job) string { return j.Queue }))
		outcomes, err := tx.Outcomes(jobIDs(reached), GlanceOutcomes, schemas.FinalStates...)
		<-asking.Done()
		return each(shown, func(s resource.Job) Glance {
			g := Glance{Job: s}
			if j := jobs[s.Name]; j != nil {
				g.Backlog = c.backlog(j.Queue)
				g.Outcomes = each(outcomes[j.ID], func(o store.Outcome) resource.Run {
					return resource.Run{ID: o.Run.String(), ScheduledAt: o.Run.Time(), State: o.State}
				})
			}
			return g
		}), err
	})
}

const (
	// inspectWait keeps a slow broker from holding up a page, which then shows an earlier answer.
	inspectWait = 40 * time.Millisecond
	backlogLife = 10 * time.Second
)

// backlog is what the broker last said of a queue.
type backlog struct {
	broker.QueueInfo
	at time.Time
}

// inspect starts asking the broker about queues. The context ends when it has answered, or has had its time.
func (s *Service) inspect(queues []string) context.Context {
	asking, done := context.WithTimeout(context.Background(), inspectWait)
	var questions sync.WaitGroup
	if conn, err := s.engine.Conn(); err == nil {
		for _, queue := range slices.Compact(slices.Sorted(slices.Values(queues))) {
			questions.Go(func() {
				if info, err := conn.Inspect(schemas.WorkQueue(queue)); err == nil {
					s.backlogs.Store(queue, backlog{info, time.Now()})
				}
			})
		}
	}
	go func() {
		defer done()
		questions.Wait()
	}()
	return asking
}

func (s *Service) backlog(queue string) *broker.QueueInfo {
	kept, _ := s.backlogs.Load(queue)
	if b, known := kept.(backlog); known && time.Since(b.at) < backlogLife {
		return &b.QueueInfo
	}
	return nil
}
