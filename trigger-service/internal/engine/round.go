package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// round is one transaction of the admitter.
//
// A run starts only under its lane's lock, and the lane's active runs are read
// after that is taken. The lock is the trigger's row. It is the job's row for a
// lane with no trigger, and for a job whose policy spans its triggers. No lock is
// waited for: a lane that another node holds is tried again shortly.
type round struct {
	tx         *store.Tx
	now, heard time.Time

	jobs            map[int64]*job.Job
	triggers        map[int64]*job.Trigger
	waiting, active store.Turns

	// locked lanes were held by others, and unfinished ones may have more to start.
	locked, unfinished []job.Lane
	unheard            map[job.Lane]time.Time
}

func (r *round) play(lanes []job.Lane) (err error) {
	r.waiting, r.active, r.unheard = store.Turns{}, store.Turns{}, map[job.Lane]time.Time{}
	if r.jobs, err = r.tx.Jobs(store.LaneJobs(lanes), store.NoLock); err != nil {
		return err
	}
	if err := r.readSlots(lanes); err != nil {
		return err
	}
	if err := r.tx.WaitingPatients(r.waiting, lanes, r.depth, r.now); err != nil {
		return err
	}
	for _, step := range []func() error{r.readJobWide, r.lockLanes, r.readActive, r.decide} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) readSlots(lanes []job.Lane) error {
	lines, err := r.tx.SlotLines(lanes)
	if err != nil {
		return err
	}
	var inFull []job.Lane
	for _, line := range lines {
		if r.jobs[line.Job].FirstIsEnough(line, r.now) {
			r.waiting[line.Job] = append(r.waiting[line.Job], line.First)
		} else {
			inFull = append(inFull, line.Lane())
		}
	}
	return r.tx.WaitingSlots(r.waiting, inFull, r.now)
}

// depth is how many patient runs of a lane could start, plus any that might stand in front of them.
func (r *round) depth(lane job.Lane) int {
	if j := r.jobs[lane.Job]; !j.JobWide() && (j.Overlap == job.OverlapAllow || lane.ID == job.FreeLane) {
		return store.BatchSize + job.MaxCatchUp
	}
	return 1
}

// readJobWide locks the jobs whose policy spans their triggers, and reads across their lanes.
func (r *round) readJobWide() error {
	var wide []int64
	for id, j := range r.jobs {
		if j.JobWide() {
			wide = append(wide, id)
		}
	}
	wide, err := r.lockJobs(wide, store.TryExclusive)
	if err != nil {
		return err
	}
	for _, id := range wide {
		if err := r.tx.ActiveInJob(r.active, id); err != nil {
			return err
		}
		busy, room := r.jobs[id].Room(r.active[id])
		if room > 0 {
			if err := r.tx.FirstWaiting(r.waiting, id, busy, min(room, store.BatchSize), r.now); err != nil {
				return err
			}
		}
	}
	return nil
}

// lockJobs returns the jobs that it locked and found unchanged, and puts off the others.
func (r *round) lockJobs(ids []int64, lock store.Lock) ([]int64, error) {
	held, err := r.tx.Jobs(ids, lock)
	return slices.DeleteFunc(ids, func(id int64) bool {
		if j := held[id]; j != nil && j.Version == r.jobs[id].Version {
			return false
		}
		r.locked = append(r.locked, job.Lane{Job: id, ID: job.FreeLane})
		r.putOff(id, func(int64) bool { return true })
		return true
	}), err
}

func (r *round) putOff(jobID int64, locked func(lane int64) bool) {
	r.waiting[jobID] = slices.DeleteFunc(r.waiting[jobID], func(t job.Turn) bool {
		if locked(t.Lane) {
			r.locked = append(r.locked, job.Lane{Job: jobID, ID: t.Lane})
		}
		return locked(t.Lane)
	})
}

func (r *round) lockLanes() error {
	wanted := map[int64]bool{}
	for _, turns := range r.waiting {
		for _, t := range turns {
			if t.Lane > 0 {
				wanted[t.Lane] = true
			}
		}
	}
	held, err := r.tx.Triggers(slices.Collect(maps.Keys(wanted)), store.TryExclusive)
	if err != nil {
		return err
	}
	r.triggers = map[int64]*job.Trigger{}
	for _, t := range held {
		r.triggers[t.ID] = t
		delete(wanted, t.ID)
	}
	// The rest are either locked or deleted.
	others, err := r.tx.Triggers(slices.Collect(maps.Keys(wanted)), store.NoLock)
	if err != nil {
		return err
	}
	taken := map[int64]bool{}
	for _, t := range others {
		taken[t.ID] = true
	}

	byLock := map[store.Lock][]int64{}
	for id := range r.waiting {
		r.putOff(id, func(lane int64) bool { return taken[lane] })
		if len(r.waiting[id]) == 0 || r.jobs[id].JobWide() {
			continue
		}
		lock := store.TryShare
		if slices.ContainsFunc(r.waiting[id], func(t job.Turn) bool { return t.Lane != job.FreeLane && r.triggers[t.Lane] == nil }) {
			lock = store.TryExclusive
		}
		byLock[lock] = append(byLock[lock], id)
	}
	for lock, ids := range byLock {
		if _, err := r.lockJobs(ids, lock); err != nil {
			return err
		}
	}
	return nil
}

func (r *round) readActive() error {
	lanes := map[job.Lane]bool{}
	for id, turns := range r.waiting {
		for _, t := range turns {
			if j := r.jobs[id]; !j.JobWide() && j.Exclusive(t) {
				lanes[job.Lane{Job: id, ID: t.Lane}] = true
			}
		}
	}
	return r.tx.ActiveInLanes(r.active, slices.Collect(maps.Keys(lanes)))
}

func (r *round) decide() error {
	starts, skips, cancels := map[job.ID]bool{}, map[job.ID]string{}, map[job.ID]string{}
	for id, turns := range r.waiting {
		j := r.jobs[id]
		admission := j.Admit(r.active[id], slices.Clone(turns), r.heard)
		for _, start := range admission.Start[:min(len(admission.Start), store.BatchSize)] {
			starts[start] = true
		}
		maps.Copy(skips, admission.Skip)
		maps.Copy(cancels, admission.Cancel)
		for _, t := range turns {
			lane := job.Lane{Job: id, ID: t.Lane}
			if len(admission.Start) > 0 && (j.JobWide() || !j.Exclusive(t)) {
				r.unfinished = append(r.unfinished, lane)
			}
			if until, unheard := admission.Unheard[t.ID]; unheard {
				r.unheard[lane] = until
			}
		}
	}

	// Slots are dispatched in id order, which is what lets each name the one before it.
	covered := map[*job.Trigger]bool{}
	err := r.tx.ChangeRuns(slices.AppendSeq(slices.Collect(maps.Keys(starts)), maps.Keys(skips)), []store.Shelf{store.Waiting}, func(run *job.Run) bool {
		if !starts[run.ID] {
			run.Skip(skips[run.ID], r.now)
			return true
		}
		t := r.triggers[run.Lane.ID]
		run.Dispatch(r.jobs[run.Lane.Job], t, r.tx.Now())
		if t != nil && t.LastRun.Equal(run.ScheduledAt()) {
			covered[t] = true
		}
		return true
	})
	if err != nil {
		return err
	}
	if err := r.tx.SaveCursors(slices.Collect(maps.Keys(covered))); err != nil {
		return err
	}
	return r.tx.ChangeRuns(slices.Collect(maps.Keys(cancels)), []store.Shelf{store.Active}, func(run *job.Run) bool {
		return run.Cancel(cancels[run.ID], r.now)
	})
}
