package service

import (
	"cmp"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// edit is a change to one thing. was is nil if it is new, and is is nil if it is deleted.
type edit[T any] struct{ was, is *T }

// triggerEdit carries the trigger's job, which may be new and have no id yet.
type triggerEdit struct {
	edit[job.Trigger]
	job *job.Job
}

// revision is a set of changes to definitions, and the one way that any is stored.
//
// It makes a change count from the moment it returns. Under the locks that the
// claimer needs, each trigger that the change touches is first settled up to now
// by its old definition, and then planned from now by its new one.
type revision struct {
	by        string
	calendars []edit[store.Calendar]
	jobs      []edit[job.Job]
	triggers  []triggerEdit
	// relinked jobs are as they were but for their dependents.
	relinked []*job.Job
	// compiled is every calendar, as it will be. Only a change to calendars needs it.
	compiled job.Calendars
	// cancels are carried out last, so that they reach the runs of slots that were just settled.
	cancels []cancellation

	tx      *store.Tx
	now     time.Time
	oldJobs map[int64]*job.Job
	outcome resource.Outcome
}

// commit stores the revision. A change to a job or calendar needs LockDefinitions.
func (r *revision) commit(tx *store.Tx) (resource.Outcome, error) {
	r.tx, r.outcome = tx, resource.Outcome{Changed: len(r.calendars)+len(r.jobs)+len(r.triggers) > 0}
	for _, step := range []func() error{r.saveJobs, r.saveTriggers, r.replanOthers, r.saveCalendars, r.cancelRuns, r.audit} {
		if err := step(); err != nil {
			return r.outcome, err
		}
	}
	return r.outcome, nil
}

func (r *revision) saveJobs() (err error) {
	if len(r.calendars) > 0 {
		if _, err := r.tx.Calendars(store.Exclusive); err != nil {
			return err
		}
	}
	jobs := append(each(r.jobs, func(e edit[job.Job]) *job.Job { return e.is }), r.relinked...)
	if r.oldJobs, err = r.tx.Jobs(jobIDs(jobs), store.Exclusive); err != nil {
		return err
	}
	return r.tx.SaveJobs(jobs)
}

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
	var created, changed, deleted []*job.Trigger
	var runs []*job.Run
	var holding []int64
	for _, e := range edits {
		if e.was != nil {
			oldJob := cmp.Or(r.oldJobs[e.job.ID], e.job)
			runs = append(runs, e.was.Settle(oldJob, r.now)...)
			if e.was.LastSlot.After(r.now) && oldJob.Lead > 0 {
				holding = append(holding, e.was.ID)
			}
			if pause := cmp.Or(e.was.Pause, oldJob.Pause); pause != nil && e.is != nil && e.is.Pause == nil && e.job.Pause == nil {
				r.notePassed(e.is, pause)
			}
		}
		switch {
		case e.is == nil:
			deleted = append(deleted, e.was)
			continue
		case e.was == nil:
			e.is.JobID, created = e.job.ID, append(created, e.is)
		default:
			changed = append(changed, e.is)
		}
		e.is.Plan(e.job, e.was, r.now)
	}
	if err := r.tx.SaveRuns(runs); err != nil {
		return err
	}
	if len(holding) > 0 {
		held := store.RunFilter{Lanes: holding, Since: r.now.Add(time.Millisecond)}
		if _, err := cancelLive(r.tx, held, "its definition was changed by "+r.by+" while it was held for its time", job.CauseSlot); err != nil {
			return err
		}
	}
	if err := r.tx.DeleteTriggers(deleted); err != nil {
		return err
	}
	return r.tx.SaveTriggers(created, changed)
}

// notePassed adds the slots of a pause that has ended to the gap that a backfill would fill.
func (r *revision) notePassed(t *job.Trigger, pause *job.Pause) {
	if t.Schedule == nil {
		return
	}
	slots, _ := t.Schedule.Span(pause.At, r.now)
	if slots == 0 {
		return
	}
	first, _ := t.Schedule.Next(pause.At)
	gap := cmp.Or(r.outcome.Passed, &resource.Gap{From: first, To: r.now.Truncate(time.Second).Add(time.Second)})
	if gap.Slots += slots; first.Before(gap.From) {
		gap.From = first
	}
	r.outcome.Passed = gap
}

// saveCalendars comes after the triggers, which had to be read with the old calendars.
func (r *revision) saveCalendars() error {
	for _, e := range r.calendars {
		if e.is != nil {
			if err := r.tx.SaveCalendar(e.is); err != nil {
				return err
			}
			continue
		}
		name := e.was.Definition.Name
		users, err := r.tx.FindTriggers(store.TriggerFilter{Calendar: name, Limit: 1})
		if err != nil {
			return err
		}
		if len(users) > 0 {
			return conflict("calendar %s cannot be deleted: trigger %s uses it", name, users[0].Name)
		}
		if err := r.tx.DeleteCalendar(name); err != nil {
			return err
		}
	}
	return nil
}

type cancellation struct {
	runs   store.RunFilter
	reason string
}

func (r *revision) cancel(runs store.RunFilter, reason string) {
	r.cancels = append(r.cancels, cancellation{runs, reason})
}

func (r *revision) cancelRuns() error {
	for _, e := range r.jobs {
		if e.is.Deleted {
			r.cancel(store.RunFilter{Jobs: []int64{e.is.ID}}, "its job was deleted by "+r.by)
		}
	}
	for _, c := range r.cancels {
		n, err := cancelLive(r.tx, c.runs, c.reason)
		if err != nil {
			return err
		}
		r.outcome.Cancelled += n
	}
	return nil
}

// cancelLive cancels the live runs that match, of the given causes or of any, and counts them.
func cancelLive(tx *store.Tx, filter store.RunFilter, reason string, causes ...job.Cause) (count int, err error) {
	filter.States = schemas.LiveStates
	ids, err := tx.FindRunIDs(filter)
	if err != nil {
		return 0, err
	}
	err = tx.ChangeRuns(ids, store.Live, func(r *job.Run) bool {
		if len(causes) > 0 && !slices.Contains(causes, r.Cause) || !r.Cancel(reason, tx.Now()) {
			return false
		}
		count++
		return true
	})
	return count, err
}
