package service

import (
	"cmp"
	"context"
	"time"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// furthest is how far ahead a run may be started.
const furthest = 100 * 365 * 24 * time.Hour

// StartRun starts a job by hand, now or later. It works on a paused job too.
func (c *Caller) StartRun(ctx context.Context, jobName string, request resource.Start) (resource.Run, error) {
	return change(ctx, c, changeOwn, func(tx *store.Tx) (shown resource.Run, err error) {
		j, start, err := c.readStart(tx, jobName, request)
		if err != nil {
			return shown, err
		}
		if start.Key != "" {
			if id, found, err := tx.RunKeyed(j.ID, start.Owner, start.Key); err != nil {
				return shown, err
			} else if found {
				return c.showID(tx, id)
			}
		}
		if start.Owner != "" {
			if err := limitManual(tx, j, start.Owner); err != nil {
				// A request with the same key may have got in first.
				if _, found, _ := tx.RunKeyed(j.ID, start.Owner, start.Key); found {
					return shown, store.ErrOvertaken
				}
				return shown, err
			}
		}
		r := job.Manual(j, start, tx.Now())
		shown = showRun(r, j)
		shown.Payload = r.Payload
		return shown, tx.SaveRuns([]*job.Run{r})
	})
}

func (c *Caller) readStart(tx *store.Tx, jobName string, request resource.Start) (j *job.Job, start job.Start, err error) {
	owner, reachable := c.owner(request.Owner)
	start = job.Start{By: c.token.Name, Key: request.Key, Owner: owner}
	if request.Trigger != "" {
		j, start.Trigger, err = c.trigger(tx, resource.TriggerRef{Job: jobName, Name: request.Trigger, Owner: request.Owner}, store.Share, store.NoLock)
	} else if j, err = c.job(tx, jobName, store.Share); err == nil && owner == "" {
		var triggers []*job.Trigger
		if triggers, err = tx.FindTriggers(store.TriggerFilter{Jobs: []int64{j.ID}, Owner: &owner, Limit: 2}); len(triggers) == 1 {
			start.Sole = triggers[0]
		}
	}
	if err != nil {
		return nil, start, err
	}
	if !reachable {
		return nil, start, forbidden("an owner's token can start only that owner's runs")
	}

	zone, base := time.UTC, j.Definition.Payload
	if t := start.Trigger; t != nil {
		if base = job.Overlay(base, t.Payload); t.Schedule != nil {
			zone = t.Schedule.Location()
		}
	}
	payload, problems := job.CheckOverlay(base, request.Payload)
	problems = append(append(problems, job.CheckLabel("key", request.Key)...), job.CheckLabel("owner", owner)...)
	start.Payload = payload
	field := "at"
	switch {
	case request.At != "" && request.Delay != "":
		problems.Addf("delay", "cannot be given together with at")
	case request.At != "":
		start.At, err = schedule.ParseTime(request.At, zone)
	case request.Delay != "":
		var delay time.Duration
		delay, err = schedule.ParseDuration(request.Delay)
		field, start.At = "delay", tx.Now().Add(delay)
	}
	if err != nil {
		problems.Addf(field, "%v", err)
	} else if start.At.Sub(tx.Now()) > furthest {
		problems.Addf(field, "is more than 100 years away")
	}
	return j, start, invalid(problems)
}

func (c *Caller) showID(tx *store.Tx, id job.ID) (resource.Run, error) {
	r, j, err := c.run(tx, id.String())
	if err != nil {
		return resource.Run{}, err
	}
	return showWholeRun(tx, r, j)
}

// CancelRun cancels a live run, its parts and its dependents. One that has ended is returned as it is.
func (c *Caller) CancelRun(ctx context.Context, id string) (resource.Run, error) {
	return change(ctx, c, changeOwn, func(tx *store.Tx) (resource.Run, error) { return c.cancel(tx, id) })
}

// CancelKeyed is CancelRun for the run that was started with a key.
func (c *Caller) CancelKeyed(ctx context.Context, jobName string, key resource.RunKey) (resource.Run, error) {
	return change(ctx, c, changeOwn, func(tx *store.Tx) (resource.Run, error) {
		j, err := c.jobEver(tx, jobName, store.NoLock)
		if err != nil {
			return resource.Run{}, err
		}
		owner, reachable := c.owner(key.Owner)
		id, found, err := tx.RunKeyed(j.ID, owner, key.Key)
		if err != nil || !found || !reachable {
			return resource.Run{}, cmp.Or(err, notFound("job %s has no run with the key %.200q", j.Name, key.Key))
		}
		return c.cancel(tx, id.String())
	})
}

func (c *Caller) cancel(tx *store.Tx, id string) (resource.Run, error) {
	r, j, err := c.run(tx, id)
	if err != nil {
		return resource.Run{}, err
	}
	reason := "cancelled by " + c.token.Name
	changed, err := holdFlow(tx, r, reason)
	if err != nil {
		return resource.Run{}, err
	}
	ids, err := c.withDependents(tx, r, j, (*job.Flow).After)
	if err != nil {
		return resource.Run{}, err
	}
	err = tx.ChangeRuns(ids, store.Live, func(locked *job.Run) bool {
		cancelled := locked.Cancel(reason, tx.Now())
		changed = changed || cancelled
		return cancelled
	})
	if err == nil && changed {
		err = c.auditRun(tx, "cancel", r, j)
	}
	if err != nil {
		return resource.Run{}, err
	}
	return c.showID(tx, r.ID)
}

func (c *Caller) auditRun(tx *store.Tx, action string, r *job.Run, j *job.Job) error {
	return tx.Audit(store.AuditEntry{Actor: c.token.Name, Action: action, Job: j.Name, Owner: r.Owner, Object: "run " + r.ID.String()})
}

// RetryRun gives a failed, cancelled or expired run a fresh set of attempts, under
// the same id. It does the same for the runs that come after it in its flow.
func (c *Caller) RetryRun(ctx context.Context, id string) (resource.Run, error) {
	var dead []store.DeadLetter
	shown, err := change(ctx, c, changeOwn, func(tx *store.Tx) (shown resource.Run, err error) {
		r, j, err := c.run(tx, id)
		if err != nil {
			return shown, err
		}
		if c.token.Owner != "" {
			if err := limitManual(tx, j, r.Owner); err != nil {
				return shown, err
			}
		}
		if r.ID.Part() > 0 {
			return shown, conflict("%s is a part; retrying its run, %s, redoes only the parts that did not succeed", r.ID, r.ID.Whole())
		}
		released, err := holdFlow(tx, r, "")
		if err != nil {
			return shown, err
		}
		ids, err := c.withDependents(tx, r, j, (*job.Flow).RetriedWith)
		if err != nil {
			return shown, err
		}
		if dead, err = tx.DeadLetters(store.DeadFilter{IDs: ids}); err != nil {
			return shown, err
		}
		retried, err := c.retry(tx, ids)
		switch {
		case err != nil:
			return shown, err
		case j.Deleted:
			return shown, conflict("run %s cannot be retried: its job has been deleted", r.ID)
		case retried == 0 && r.Withheld:
			return shown, conflict("run %s never started (%s); retrying its parent, or run %s, releases it", r.ID, r.Reason, r.Flow)
		case retried == 0 && !released:
			return shown, conflict("run %s is %s; only a failed, cancelled or expired run can be retried", r.ID, r.State)
		}
		if err := c.auditRun(tx, "retry", r, j); err != nil {
			return shown, err
		}
		return c.showID(tx, r.ID)
	})
	if err != nil {
		return shown, err
	}
	c.tidyDeadCopies(ctx, dead)
	return shown, nil
}

func (c *Caller) retry(tx *store.Tx, ids []job.ID) (count int, err error) {
	runs, err := tx.RunSummaries(ids)
	if err != nil {
		return 0, err
	}
	jobs, err := tx.Jobs(each(runs, func(r *job.Run) int64 { return r.Lane.Job }), store.Share)
	if err != nil {
		return 0, err
	}
	err = tx.ChangeRuns(ids, []store.Shelf{store.Finished}, func(r *job.Run) bool {
		if j := jobs[r.Lane.Job]; j == nil || j.Deleted || !r.Retry(j, c.token.Name, tx.Now()) {
			return false
		}
		count++
		return true
	})
	return count, err
}
