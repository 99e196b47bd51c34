package service

import (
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

// cancelLive cancels the live runs that match, and counts them.
func cancelLive(tx *store.Tx, filter store.RunFilter, reason string) (count int, err error) {
	filter.States = schemas.LiveStates
	ids, err := tx.FindRunIDs(filter)
	if err != nil {
		return 0, err
	}
	err = tx.ChangeRuns(ids, store.Live, func(r *job.Run) bool {
		if !r.Cancel(reason, tx.Now()) {
			return false
		}
		count++
		return true
	})
	return count, err
}
