package engine

import (
	"cmp"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// haul is what one claim found.
type haul struct {
	claimed, fired int
	// blocked counts the runs that have to wait for their lanes.
	blocked int
	// bytes is about how much memory the runs take.
	bytes   int
	lastDue time.Time
	// lockedJobs are being changed, so their triggers had to be left.
	lockedJobs []int64
}

// fire claims a batch of due triggers, stores their runs and moves them on.
// A claim with a head start acts as of the time ahead, which is otherwise zero.
func fire(tx *store.Tx, claim store.Claim, ahead time.Time) (haul, error) {
	now := cmp.Or(ahead, tx.Now())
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
	for _, t := range triggers {
		j := jobs[t.JobID]
		if j == nil || h.bytes > store.BatchBytes || len(runs) >= 2*store.BatchSize {
			continue
		}
		if !ahead.IsZero() && busy[job.Lane{Job: j.ID, ID: t.ID}] {
			// The lane may be free by its time.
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
			runs, h.bytes = append(runs, r), h.bytes+r.Bytes()
		}
	}
	h.fired = len(fired)
	if err := tx.SaveRuns(runs); err != nil {
		return h, err
	}
	return h, tx.SaveCursors(fired)
}
