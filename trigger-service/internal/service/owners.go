package service

import (
	"context"
	"net/http"
	"time"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// limitOwnedTrigger holds a trigger with a new schedule to its job's owner_limits.
func limitOwnedTrigger(tx *store.Tx, j *job.Job, t *job.Trigger, isNew bool) error {
	now := tx.Now()
	if gap := t.MinGap(now); gap < j.MinOwnerInterval {
		return wrong("", "this schedule fires as often as every %s, and the job allows an owner's trigger to fire at most every %s (owner_limits.min_interval)",
			schedule.FormatDuration(gap), schedule.FormatDuration(j.MinOwnerInterval))
	}
	allowance, err := tx.LockOwner(j.ID, t.Owner)
	if err != nil {
		return err
	}
	if isNew {
		count, err := tx.CountTriggers(store.TriggerFilter{Jobs: []int64{j.ID}, Owner: &t.Owner, Limit: j.MaxOwnerTriggers})
		if err != nil {
			return err
		}
		if count >= j.MaxOwnerTriggers {
			return conflict("the owner already has %d triggers on this job, which is the limit (owner_limits.max_triggers)", count)
		}
	}
	if t.NextSlot.Sub(now) >= j.MinOwnerInterval {
		return nil
	}
	if wait := allowance.Reschedule(&j.Policy, now); wait > 0 {
		return tooSoon("the owner has set too many schedules to fire at once", wait)
	}
	return tx.SaveAllowance(j.ID, t.Owner, allowance)
}

// limitManual holds a run that is started by hand for an owner to its job's owner_limits.
func limitManual(tx *store.Tx, j *job.Job, owner string) error {
	allowance, err := tx.LockOwner(j.ID, owner)
	if err != nil {
		return err
	}
	if wait := allowance.StartByHand(&j.Policy, tx.Now()); wait > 0 {
		return tooSoon("an owner may start this job by hand once every "+schedule.FormatDuration(j.MinOwnerInterval), wait)
	}
	return tx.SaveAllowance(j.ID, owner, allowance)
}

func tooSoon(why string, wait time.Duration) error {
	return refuse(http.StatusTooManyRequests, "%s (owner_limits.min_interval); try again in %s", why, schedule.FormatDuration(wait.Truncate(time.Second)+time.Second))
}

// EraseOwner takes one step of deleting an owner's triggers and history, in the jobs that the caller may reach.
func (c *Caller) EraseOwner(ctx context.Context, asked string) (resource.Erasure, error) {
	owner, reachable := c.owner(asked)
	if err := c.may(changeOwn); err != nil || !reachable {
		return resource.Erasure{Done: true}, err
	}
	if owner == "" {
		return resource.Erasure{}, wrong("owner", "is required")
	}
	read := c.store.Read(ctx)
	scope, err := c.scope(read, "")
	if err != nil {
		return resource.Erasure{}, err
	}
	runs := store.RunFilter{Owner: &owner, Limit: 5 * store.BatchSize}
	var names []string
	if scope != nil {
		runs.Jobs, names = jobIDs(scope), each(scope, func(j *job.Job) string { return j.Name })
	}
	dead, err := read.DeadLetters(store.DeadFilter{Jobs: runs.Jobs, Owner: owner})
	if err != nil {
		return resource.Erasure{}, err
	}
	if err := c.removeDeadCopies(ctx, dead); err != nil {
		return resource.Erasure{}, err
	}
	return change(ctx, c, changeOwn, func(tx *store.Tx) (step resource.Erasure, err error) {
		if step.Triggers, err = eraseTriggers(tx, store.TriggerFilter{Jobs: runs.Jobs, Owner: &owner, Limit: store.BatchSize}); err != nil {
			return step, err
		}
		ids, err := tx.FindRunIDs(runs)
		if err != nil {
			return step, err
		}
		if err := tx.ChangeRuns(ids, store.Live, func(r *job.Run) bool { return r.Abandon("its owner was erased", tx.Now()) }); err != nil {
			return step, err
		}
		step.Runs, step.Done = len(ids), step.Triggers < store.BatchSize && len(ids) < runs.Limit
		if err := tx.DeleteRuns(ids); err != nil || !step.Done {
			return step, err
		}
		return step, tx.EraseAudit(owner, names)
	})
}

func eraseTriggers(tx *store.Tx, filter store.TriggerFilter) (int, error) {
	triggers, err := tx.FindTriggers(filter)
	if err != nil {
		return 0, err
	}
	if _, err := tx.Jobs(each(triggers, func(t *job.Trigger) int64 { return t.JobID }), store.Share); err != nil {
		return 0, err
	}
	return len(triggers), tx.DeleteTriggers(triggers)
}
