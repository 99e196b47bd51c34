package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// admitter starts waiting runs when their turn comes.
//
// Whoever ends a run or stores a waiting one nudges its lane after committing.
// Of two that race, the later sees both changes, so no turn is missed. A slow
// sweep of all lanes stands in for a node that died before it could nudge.
type admitter struct {
	engine *Engine
	nudged pause.Signal

	mu    sync.Mutex
	lanes map[job.Lane]bool

	// unheard lanes wait until reports are recorded up to a time.
	unheard   map[job.Lane]time.Time
	sweptTo   store.LanePlace
	nextSweep time.Time
}

const sweepEvery = time.Second

func newAdmitter(e *Engine) *admitter {
	return &admitter{engine: e, nudged: pause.NewSignal(), lanes: map[job.Lane]bool{}, unheard: map[job.Lane]time.Time{}}
}

func (a *admitter) nudge(lanes []job.Lane) {
	if len(lanes) > 0 {
		a.note(lanes)
		a.nudged.Raise()
	}
}

func (a *admitter) note(lanes []job.Lane) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, lane := range lanes {
		a.lanes[lane] = true
	}
}

// take returns a batch of the nudged lanes, and whether more are left.
func (a *admitter) take() (lanes []job.Lane, more bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for lane := range a.lanes {
		if len(lanes) == store.BatchSize {
			break
		}
		lanes = append(lanes, lane)
		delete(a.lanes, lane)
	}
	return lanes, len(a.lanes) > 0
}

func (a *admitter) pass(ctx context.Context) (time.Duration, error) {
	if err := a.sweep(ctx); err != nil {
		return 0, err
	}
	now := a.engine.Store.Now()
	due, next, err := a.dueChecks(ctx, now)
	if err != nil {
		return 0, err
	}
	heard := a.engine.pulse.heard()
	for lane, until := range a.unheard {
		if !heard.Before(until) {
			a.note([]job.Lane{lane})
			delete(a.unheard, lane)
		}
	}

	lanes, more := a.take()
	round, err := a.admit(ctx, lanes, heard)
	if err != nil {
		a.note(lanes)
		return 0, err
	}
	a.note(slices.Concat(round.locked, round.unfinished))
	maps.Copy(a.unheard, round.unheard)
	if err := a.check(ctx, due, now); err != nil {
		return 0, err
	}

	for _, until := range a.unheard {
		if !until.After(now) {
			a.engine.pulse.want(until)
		} else if until.Before(next) {
			next = until
		}
	}
	wait := next.Sub(a.engine.Store.Now())
	switch {
	case more || len(round.unfinished) > 0 || len(due) > 0:
		return 0, nil
	case len(round.locked) > 0:
		return min(wait, contended), nil
	}
	return wait, nil
}

func (a *admitter) sweep(ctx context.Context) error {
	if time.Now().Before(a.nextSweep) {
		return nil
	}
	idle, place, err := a.engine.Store.Read(ctx).IdleLanes(a.sweptTo)
	if err == nil {
		a.note(idle)
		a.sweptTo, a.nextSweep = place, time.Now().Add(sweepEvery)
	}
	return err
}

// dueChecks nudges the lanes of the runs whose delay or deadline has come, and says when the next one does.
func (a *admitter) dueChecks(ctx context.Context, now time.Time) (due []job.ID, next time.Time, err error) {
	next = now.Add(poll)
	checks, err := a.engine.Store.Read(ctx).NextChecks(next)
	var lanes []job.Lane
	for _, check := range checks {
		if check.At.After(now) {
			next = check.At
			break
		}
		due, lanes = append(due, check.ID), append(lanes, check.Lane)
	}
	a.note(lanes)
	return due, next, err
}

// check deals with those of the due runs that are still waiting after their lanes were looked at.
func (a *admitter) check(ctx context.Context, due []job.ID, now time.Time) error {
	if len(due) == 0 {
		return nil
	}
	return a.engine.Transact(ctx, func(tx *store.Tx) error {
		return tx.ChangeRuns(due, []store.Shelf{store.Waiting}, func(r *job.Run) bool {
			r.Checked(now)
			return true
		})
	})
}

func (a *admitter) admit(ctx context.Context, lanes []job.Lane, heard time.Time) (*round, error) {
	now := a.engine.Store.Now()
	crowded, err := a.engine.Store.Read(ctx).JobsWithWaiting(store.LaneJobs(lanes), now)
	r := &round{}
	if err != nil || len(crowded) == 0 {
		return r, err
	}
	defer a.engine.lanework.begin()()
	lanes = slices.DeleteFunc(slices.Clone(lanes), func(l job.Lane) bool { return !crowded[l.Job] })
	err = a.engine.Transact(ctx, func(tx *store.Tx) error {
		r = &round{tx: tx, now: now, heard: heard}
		return r.play(lanes)
	})
	return r, err
}
