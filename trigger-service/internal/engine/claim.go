package engine

import (
	"context"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const (
	// A burst starts with a small batch, to get its first runs out soon, and the batches then double.
	firstBatch = 256
	// jumpEvery is how often, behind a crowd, one batch goes to triggers that came due since.
	jumpEvery = 250 * time.Millisecond
	// giveWay is how long a node that cannot publish leaves a due trigger to one that can.
	giveWay = 500 * time.Millisecond
)

// claimer fires due triggers.
type claimer struct {
	engine  *Engine
	planned pause.Signal
	rush    rush

	next     store.Claim
	lastJump time.Time
}

func newClaimer(e *Engine) *claimer {
	return &claimer{engine: e, planned: pause.NewSignal(), next: store.Claim{Limit: firstBatch}}
}

// haul is what one claim found.
type haul struct {
	claimed, fired int
	// blocked counts the runs that have to wait for their lanes.
	blocked int
	lastDue time.Time
	// lockedJobs are being changed, so their triggers had to be left.
	lockedJobs []int64
}

func (c *claimer) pass(ctx context.Context) (time.Duration, error) {
	claim := c.next
	c.next = store.Claim{Limit: firstBatch}
	var h haul
	if claim.Limit == firstBatch {
		if wait, err := c.untilDue(ctx); wait > 0 || err != nil {
			return wait, err
		}
	}
	err := c.engine.Transact(ctx, func(tx *store.Tx) (err error) {
		if h, err = fire(tx, claim); h.fired-h.blocked >= firstBatch {
			c.rush.extend()
		}
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case h.claimed == claim.Limit || !claim.DueAfter.IsZero():
		if h.blocked > h.claimed/2 {
			c.engine.lanework.awaitLull(ctx, jumpEvery)
		}
		c.next.Limit = min(2*claim.Limit, store.BatchSize)
		if h.fired == 0 {
			c.next.ExceptJobs = slices.Concat(claim.ExceptJobs, h.lockedJobs)
		}
		if claim.DueAfter.IsZero() && time.Since(c.lastJump) > jumpEvery && c.engine.Store.Now().Sub(h.lastDue) > jumpEvery {
			c.next.DueAfter, c.lastJump = h.lastDue, time.Now()
		}
	case h.fired == 0 && claim.Limit == firstBatch || len(claim.ExceptJobs) > 0:
		return contended, nil
	}
	return 0, nil
}

func (c *claimer) untilDue(ctx context.Context) (time.Duration, error) {
	due, err := c.engine.Store.Read(ctx).NextDue()
	if err != nil || due.IsZero() {
		return poll, err
	}
	if !c.engine.outbox.open() || c.engine.listening.Load() == nil {
		return min(due.Add(giveWay).Sub(c.engine.Store.Now()), 5*contended), nil
	}
	return min(due.Sub(c.engine.Store.Now()), poll), nil
}

// fire claims a batch of due triggers, stores their runs and moves them on.
func fire(tx *store.Tx, claim store.Claim) (haul, error) {
	now := tx.Now()
	triggers, err := tx.ClaimTriggers(claim, now)
	if err != nil || len(triggers) == 0 {
		return haul{}, err
	}
	h := haul{claimed: len(triggers), lastDue: triggers[len(triggers)-1].DueAt}

	// The shared lock keeps a claim from outrunning a pause. It never waits, so
	// a long change to one job holds up no other.
	jobIDs := make([]int64, len(triggers))
	for i, t := range triggers {
		jobIDs[i] = t.JobID
	}
	jobs, err := tx.Jobs(jobIDs, store.TryShare)
	if err != nil {
		return h, err
	}
	var lanes []job.Lane
	for _, t := range triggers {
		j, held := jobs[t.JobID]
		if !held {
			jobs[t.JobID], h.lockedJobs = nil, append(h.lockedJobs, t.JobID)
		} else if j != nil && j.Overlap != job.OverlapAllow && !j.JobWide() {
			lanes = append(lanes, job.Lane{Job: j.ID, ID: t.ID})
		}
	}
	busy, err := tx.BusyLanes(lanes, now)
	if err != nil {
		return h, err
	}

	var fired []*job.Trigger
	var runs []*job.Run
	size := 0
	for _, t := range triggers {
		j := jobs[t.JobID]
		if j == nil || size > store.BatchBytes || len(runs) >= 2*store.BatchSize {
			continue
		}
		fired = append(fired, t)
		for _, r := range t.Fire(j, now) {
			switch {
			case r.State != schemas.Waiting:
			case j.StartsAtOnce(r, busy[r.Lane], now):
				r.Dispatch(j, t, now)
			case busy[r.Lane] && !r.DueAt.After(now):
				// The end of the run ahead wakes its lane, so it needs no look of its own.
				r.Checked(now)
				h.blocked++
			}
			runs, size = append(runs, r), size+r.Bytes()
		}
	}
	h.fired = len(fired)
	if err := tx.SaveRuns(runs); err != nil {
		return h, err
	}
	return h, tx.SaveCursors(fired)
}
