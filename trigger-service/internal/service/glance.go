package service

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Rights is what a caller may do, so that a page offers nothing that would be refused.
type Rights struct{ ReadOwn, ReadJobs, ChangeOwn, ChangeJobs, ChangeAll, Administer bool }

// Rights are those of the caller's token.
func (c *Caller) Rights() Rights {
	has := func(r right) bool { return c.may(r) == nil }
	return Rights{has(readOwn), has(readJobs), has(changeOwn), has(changeJobs), has(changeAll), has(administer)}
}

// Now is the database's time.
func (s *Service) Now() time.Time { return s.store.Now() }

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
		awaitQueues := c.inspect(each(reached, func(j *job.Job) string { return j.Queue }))
		outcomes, err := tx.Outcomes(jobIDs(reached), GlanceOutcomes)
		queues := awaitQueues()
		return each(shown, func(s resource.Job) Glance {
			g := Glance{Job: s}
			if j := jobs[s.Name]; j != nil {
				g.Backlog = queues[j.Queue]
				g.Outcomes = each(outcomes[j.ID], func(o store.Outcome) resource.Run {
					return resource.Run{ID: o.Run.String(), ScheduledAt: o.Run.Time(), State: o.State}
				})
			}
			return g
		}), err
	})
}

// inspectTimeout keeps a broker that does not answer from holding up a page.
const inspectTimeout = time.Second

// inspect starts asking the broker about queues, and returns the function that waits for its answers.
func (s *Service) inspect(queues []string) func() map[string]*broker.QueueInfo {
	queues = slices.Compact(slices.Sorted(slices.Values(queues)))
	conn, err := s.engine.Conn()
	if err != nil {
		queues = nil
	}
	answers := make([]chan *broker.QueueInfo, len(queues))
	for i, queue := range queues {
		answers[i] = make(chan *broker.QueueInfo, 1)
		go func() {
			defer close(answers[i])
			if info, err := conn.Inspect(schemas.WorkQueue(queue)); err == nil {
				answers[i] <- &info
			}
		}()
	}
	deadline := time.After(inspectTimeout)
	return func() map[string]*broker.QueueInfo {
		found := map[string]*broker.QueueInfo{}
		for i, queue := range queues {
			select {
			case found[queue] = <-answers[i]:
			case <-deadline:
				return found
			}
		}
		return found
	}
}

// ChangesOf lists the fields that an audit entry created, changed or removed.
func ChangesOf(e resource.AuditEntry) []resource.FieldChange {
	orEmpty := func(document []byte) []byte {
		if len(document) == 0 {
			return []byte("{}")
		}
		return document
	}
	return changedFields(orEmpty(e.Before), orEmpty(e.After))
}
