package service

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

func (r *revision) saveTriggers() error {
	var ids []int64
	for _, e := range r.triggers {
		if e.was != nil {
			ids = append(ids, e.was.ID)
		}
	}
	if _, err := r.tx.Jobs(each(r.triggers, func(e triggerEdit) int64 { return e.job.ID }), store.Share); err != nil {
		return err
	}
	// The cursors may have moved since the triggers were read.
	locked, err := r.tx.Triggers(ids, store.Exclusive)
	if err != nil {
		return err
	}
	fresh := map[int64]*job.Trigger{}
	for _, t := range locked {
		fresh[t.ID] = t
	}
	for i, e := range r.triggers {
		if e.was != nil {
			if t := fresh[e.was.ID]; t == nil || t.Version != e.was.Version {
				return store.ErrOvertaken
			}
			r.triggers[i].was = fresh[e.was.ID]
		}
		if e.is != nil {
			e.is.Version = job.NewNumber()
		}
	}
	r.now = r.tx.Now()
	for batch := range slices.Chunk(r.triggers, store.BatchSize) {
		if err := r.revise(batch); err != nil {
			return err
		}
	}
	return nil
}

// replanOthers revises the triggers that do not change themselves, but whose job or calendar does.
func (r *revision) replanOthers() error {
	ids, err := r.touchedTriggers()
	if err != nil {
		return err
	}
	timings := map[string]*job.Timing{}
	for batch := range slices.Chunk(ids, store.BatchSize) {
		triggers, err := r.tx.Triggers(batch, store.Exclusive)
		if err != nil {
			return err
		}
		jobs, err := r.tx.Jobs(each(triggers, func(t *job.Trigger) int64 { return t.JobID }), store.NoLock)
		if err != nil {
			return err
		}
		err = r.revise(each(triggers, func(t *job.Trigger) triggerEdit {
			e := triggerEdit{edit[job.Trigger]{t, new(*t)}, jobs[t.JobID]}
			if e.job.Deleted {
				e.is = nil
			} else if len(r.calendars) > 0 && t.Calendar != "" {
				if timings[t.Spec] == nil {
					timings[t.Spec] = job.LoadTiming(t.Spec, r.compiled)
				}
				e.is.Timing = timings[t.Spec]
			}
			return e
		}))
		if err != nil {
			return err
		}
	}
	return nil
}

// touchedTriggers leaves out the triggers that the claimer will deal with in
// time. So pausing or editing a job does not cost more with a million of them.
func (r *revision) touchedTriggers() ([]int64, error) {
	var filters []store.TriggerFilter
	var due, all []int64
	for _, e := range r.jobs {
		switch {
		case e.was == nil:
		case e.is.Deleted || e.was.Pause != nil && e.is.Pause == nil || e.was.Lead+e.is.Lead > 0 || e.was.Broken != "":
			all = append(all, e.is.ID)
		case e.was.Pause == nil:
			due = append(due, e.is.ID)
		}
	}
	for jobs := range slices.Chunk(due, store.BatchSize) {
		filters = append(filters, store.TriggerFilter{Jobs: jobs, DueBy: r.now})
	}
	for jobs := range slices.Chunk(all, store.BatchSize) {
		filters = append(filters, store.TriggerFilter{Jobs: jobs})
	}
	for _, e := range r.calendars {
		if e.was != nil {
			filters = append(filters, store.TriggerFilter{Calendar: e.was.Definition.Name})
		}
	}
	done := map[int64]bool{}
	for _, e := range r.triggers {
		done[cmp.Or(e.is, e.was).ID] = true
	}
	var ids []int64
	for _, filter := range filters {
		found, err := r.tx.FindTriggerIDs(filter)
		if err != nil {
			return nil, err
		}
		ids = append(ids, slices.DeleteFunc(found, func(id int64) bool { return done[id] })...)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// revise settles and plans a batch of locked triggers.
func (r *revision) revise(edits []triggerEdit) error {
	ahead, err := r.settle(edits)
	if err != nil {
		return err
	}
	// The locks may have taken a while, and a run whose time has come is no longer held.
	now := r.tx.Now()
	kept, err := r.withdraw(ahead, now)
	if err != nil {
		return err
	}
	var created, changed, deleted []*job.Trigger
	var standIns []*job.Run
	for _, e := range edits {
		switch {
		case e.is == nil:
			deleted = append(deleted, e.was)
			continue
		case e.was == nil:
			e.is.JobID, created = e.job.ID, append(created, e.is)
		default:
			changed = append(changed, e.is)
		}
		if e.is.Plan(e.job, e.was, r.now); ahead[e.is.ID] != nil {
			standIns = append(standIns, e.is.StandIns(e.job, kept, now)...)
		}
	}
	if err := r.tx.SaveRuns(standIns); err != nil {
		return err
	}
	if err := r.tx.DeleteTriggers(deleted); err != nil {
		return err
	}
	return r.tx.SaveTriggers(created, changed)
}

// settle accounts for the slots up to now, and returns the triggers that a lead has taken past now.
func (r *revision) settle(edits []triggerEdit) (ahead map[int64]*job.Trigger, err error) {
	var runs []*job.Run
	ahead = map[int64]*job.Trigger{}
	for _, e := range edits {
		if e.was == nil {
			continue
		}
		oldJob := cmp.Or(r.oldJobs[e.job.ID], e.job)
		if pause := cmp.Or(e.was.Pause, oldJob.Pause); pause != nil && e.is != nil && e.is.Pause == nil && e.job.Pause == nil {
			r.notePassed(e, pause)
		}
		runs = append(runs, e.was.Settle(oldJob, r.now)...)
		if e.was.LastSlot.After(r.now) && oldJob.Lead > 0 {
			ahead[e.was.ID] = e.was
		}
	}
	return ahead, r.tx.SaveRuns(runs)
}

// withdraw cancels the runs that the triggers made ahead of time, and returns the slots whose runs it had to leave.
func (r *revision) withdraw(ahead map[int64]*job.Trigger, now time.Time) (kept map[job.ID]bool, err error) {
	if len(ahead) == 0 {
		return nil, nil
	}
	ids, err := r.tx.FindRunIDs(store.RunFilter{Lanes: slices.Collect(maps.Keys(ahead)), Since: now.Add(time.Millisecond)})
	if err != nil {
		return nil, err
	}
	kept = map[job.ID]bool{}
	return kept, r.tx.ChangeRuns(ids, store.Anywhere, func(run *job.Run) bool {
		if run.Cause != job.CauseSlot || run.Withdrawn() {
			return false
		}
		if ahead[run.Lane.ID].Withdraw(run, r.by, now) {
			return true
		}
		kept[job.SlotID(run.Lane.ID, run.ScheduledAt())] = true
		return false
	})
}

// notePassed adds the slots of a pause that has ended to the gap that a backfill would fill.
func (r *revision) notePassed(e triggerEdit, pause *job.Pause) {
	if e.is.Schedule == nil {
		return
	}
	after := pause.At
	// Jitter may have put off an earlier slot into the pause.
	if next := e.was.NextSlot; !next.IsZero() && !next.After(after) {
		after = next.Add(-time.Nanosecond)
	}
	slots, _ := e.is.Schedule.Span(after, r.now)
	if slots == 0 {
		return
	}
	first, _ := e.is.Schedule.Next(after)
	gap := cmp.Or(r.outcome.Passed, &resource.Gap{From: first, To: r.now.Truncate(time.Second).Add(time.Second)})
	if gap.Slots += slots; first.Before(gap.From) {
		gap.From = first
	}
	r.outcome.Passed = gap
}
