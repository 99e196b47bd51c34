package engine

import (
	"context"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// followUp attends to the runs that need more than a change of state: it makes
// and sums up parts, picks workers, starts dependents and plans after_finish
// triggers. So claiming and recording stay quick however large a run is.
//
// It goes by how a run stands, not by why it was called, so being called twice does no harm.
func (e *Engine) followUp(ctx context.Context) (time.Duration, error) {
	wait := time.Second
	err := e.Transact(ctx, func(tx *store.Tx) error {
		ids, err := tx.TakeFollowUps()
		if err != nil || len(ids) == 0 {
			return err
		}
		wait = 0
		return (&follower{engine: e, tx: tx}).attend(ids)
	})
	return wait, err
}

// follower is one transaction of followUp.
type follower struct {
	engine *Engine
	tx     *store.Tx
	roster *store.Roster
	// changed is stored at the end, all together.
	changed []*job.Run
}

func (f *follower) attend(ids []job.ID) error {
	runs, err := f.tx.LockRuns(ids)
	if err != nil {
		return err
	}
	jobs, err := f.tx.JobsOf(runs)
	if err != nil {
		return err
	}
	gone := map[job.ID]bool{}
	for _, id := range ids {
		gone[id] = true
	}
	var ended, roots []*job.Run
	for _, r := range runs {
		delete(gone, r.ID)
		switch j := jobs[r.Lane.Job]; {
		case len(f.changed) >= store.BatchSize:
			// One large run at a time keeps the transaction short.
			err = f.tx.Attend(r.ID)
		case r.Unrouted(j):
			err = f.route(r, j)
		case r.Split != nil && !r.State.Final():
			err = f.unfold(r, j)
		case r.State.Final():
			if ended = append(ended, r); r.Flow == r.ID {
				roots = append(roots, r)
			}
		}
		if err != nil {
			return err
		}
	}
	if err := f.tx.SaveRuns(f.changed); err != nil {
		return err
	}
	for id := range gone {
		if err := f.discardParts(id); err != nil {
			return err
		}
	}
	if err := f.advanceFlows(roots); err != nil {
		return err
	}
	return f.planAfterFinish(ended)
}

// workers lists the live workers that can be sent a job's runs, longest known first.
// A node that has just started knows of none, since their heartbeats may be in a backlog.
func (f *follower) workers(j *job.Job) ([]string, error) {
	heard := f.engine.Heard()
	if heard.IsZero() {
		return nil, nil
	}
	if f.roster == nil {
		var err error
		if f.roster, err = f.tx.Roster(heard); err != nil {
			return nil, err
		}
	}
	if j.Routing == job.RoutingAny {
		return f.roster.Handling(j), nil
	}
	return f.roster.Routable(j), nil
}

func (f *follower) route(r *job.Run, j *job.Job) error {
	workers, err := f.workers(j)
	r.Route(j, workers, f.tx.Now())
	f.changed = append(f.changed, r)
	return err
}

// advanceFlows holds the lock on each root, which makes the ends of a join's parents take turns.
func (f *follower) advanceFlows(roots []*job.Run) error {
	var changed []*job.Run
	for _, root := range roots {
		flow, err := f.tx.Flow(root, store.Exclusive)
		if err != nil {
			return err
		}
		changed = append(changed, flow.Advance(f.tx.Now())...)
	}
	return f.tx.SaveRuns(changed)
}

// planAfterFinish gives each after_finish trigger whose run has ended its next slot.
func (f *follower) planAfterFinish(ended []*job.Run) error {
	byTrigger := map[int64][]*job.Run{}
	var ids []int64
	for _, r := range ended {
		if r.Chained {
			ids, byTrigger[r.Lane.ID] = append(ids, r.Lane.ID), append(byTrigger[r.Lane.ID], r)
		}
	}
	triggers, err := f.tx.Triggers(ids, store.Exclusive)
	if err != nil || len(triggers) == 0 {
		return err
	}
	// Read again, since a job may have been resumed before its triggers could be locked.
	jobs, err := f.tx.JobsOf(ended)
	if err != nil {
		return err
	}
	var planned []*job.Trigger
	for _, t := range triggers {
		for _, r := range byTrigger[t.ID] {
			if t.Follow(jobs[t.JobID], r) {
				planned = append(planned, t)
			}
		}
	}
	return f.tx.SaveTriggers(nil, planned)
}
