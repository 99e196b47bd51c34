package job

import (
	"fmt"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// This file and report.go are the state machine, and parts.go adds the runs that have parts.
//
//	waiting -> pending -> queued -> running -> succeeded | failed
//	              ^                  |   ^
//	              |                  v   |
//	           (lost)               retrying

const (
	// PublishLease is how long a pending run belongs to the node that is publishing it.
	PublishLease = 3 * time.Second
	// nudgeLease is how long a new waiting run is left to the node that made it.
	nudgeLease = 2 * time.Second
	// outOfReach is how far off a retry must be for no worker to be holding it.
	outOfReach = 3 * time.Second
	maxLosses  = 10
)

const expiredReason = "not started within expire_after"

func (r *Run) wait(j *Job, due, now time.Time) {
	r.State, r.DueAt, r.CheckAt, r.Attempt = schemas.Waiting, due, due, 0
	if !due.After(now) {
		r.CheckAt = now.Add(nudgeLease)
	}
	if j.ExpireAfter > 0 {
		r.ExpiresAt = latest(due, r.ScheduledAt()).Add(j.ExpireAfter)
		if r.ExpiresAt.Before(r.CheckAt) {
			r.CheckAt = r.ExpiresAt
		}
	}
}

// Expire ends a run that had not started by its deadline, as known at the time heard.
func (r *Run) Expire(heard, now time.Time) bool {
	if r.ExpiresAt.IsZero() || heard.Before(r.ExpiresAt) || r.State.Final() {
		return false
	}
	r.end(schemas.Expired, expiredReason, now)
	return true
}

// Checked notes that a waiting run was looked at, and has to wait for its lane or its deadline.
func (r *Run) Checked(now time.Time) {
	if !r.Expire(now, now) {
		r.CheckAt = r.ExpiresAt
	}
}

// Skip ends a waiting run that overlap does not let through.
func (r *Run) Skip(reason string, now time.Time) { r.end(schemas.Skipped, reason, now) }

// Dispatch lets a waiting run go to the broker. If it is a slot of t, it covers
// the period since the last one that went, so that skipped slots leave no gap.
func (r *Run) Dispatch(j *Job, t *Trigger, now time.Time) {
	if r.Expire(now, now) {
		return
	}
	if t != nil && (r.Cause == CauseSlot || r.Cause == CauseCatchUp) && r.ScheduledAt().After(t.LastRun) {
		r.PreviousAt, t.LastRun = t.LastRun, r.ScheduledAt()
	}
	r.Attempt, r.Reason, r.SentAt = 1, "", now
	if r.Split == nil && r.ID.Part() == 0 {
		r.Split = j.split()
	}
	if r.Split == nil {
		r.send(j, now)
		return
	}
	r.Queue, r.StartedAt = j.Queue, now
	r.preside()
}

func (r *Run) send(j *Job, now time.Time) {
	r.State, r.Queue, r.CheckAt = schemas.Pending, j.Queue, now.Add(PublishLease)
	if r.Unrouted(j) {
		r.Attend = true
		return
	}
	if r.Sends++; r.Target != "" {
		r.Queue = schemas.OwnQueue(j.Queue, r.Target)
	}
}

// Republish takes over a pending run whose lease has ended. The epoch stays,
// because the first copy may be in the queue and is as good as the second.
func (r *Run) Republish(j *Job, now time.Time) {
	if r.Cancelling != "" {
		r.end(schemas.Cancelled, r.Cancelling, now)
	} else if !r.Expire(now, now) {
		r.send(j, now)
	}
}

// Answered takes the broker's last word on a pending run: a refusal, or the
// confirm that ends a run with no results. The pauses after refusals grow,
// since a full tap refuses a task that the work queue has taken.
func (r *Run) Answered(refusal error, now time.Time) bool {
	switch {
	case r.State != schemas.Pending:
		return false
	case refusal == nil:
		r.end(schemas.Delivered, "", now)
	default:
		r.CheckAt = now.Add(min(time.Second<<min(r.Refusals, 10), 5*time.Minute))
		r.Refusals++
		r.Reason = wire.Clip("RabbitMQ did not take it: "+refusal.Error(), schemas.MaxError)
	}
	return true
}

// Lapse gives up on the worker of a running run. The broker brings back a task
// that was not acked; one that was taken over is dispatched again.
func (r *Run) Lapse(j *Job, now time.Time) {
	if r.Split != nil {
		// It has no worker, and was only postponed.
		r.preside()
		return
	}
	reason := fmt.Sprintf("lost: worker %s went silent", r.Worker)
	r.Lost = &Attempt{Run: r.ID, Epoch: r.Epoch, Hop: r.Hop, Number: r.Attempt, Worker: r.Worker, StartedAt: r.StartedAt, FinishedAt: now, Error: reason}
	if r.TakenOver {
		r.Crashes++
		r.redispatch(j, reason, now)
	} else {
		r.State, r.Reason, r.CheckAt, r.Worker = schemas.Queued, reason, now, ""
	}
}

// Vanished replaces a task that has left its queue with no report. If that keeps
// happening, something is consuming it in silence, and must not be fed for ever.
func (r *Run) Vanished(j *Job, now time.Time) {
	if r.Losses++; r.Losses >= maxLosses && r.Cancelling == "" {
		r.end(schemas.Failed, fmt.Sprintf("its task left the queue %d times with no report; if its consumer never reports, set results: false", maxLosses), now)
		return
	}
	r.redispatch(j, "its task vanished from the queue and was sent again", now)
}

// redispatch supersedes any earlier copy that turns up.
func (r *Run) redispatch(j *Job, reason string, now time.Time) {
	if r.Epoch++; r.ID.Part() == 0 {
		r.Target = ""
	}
	r.Hop, r.Worker, r.TakenOver, r.Reason, r.SentAt = 0, "", false, reason, now
	r.Republish(j, now)
}

// Cancel ends a live run at once if no worker can be holding it. Otherwise the
// run stays live until a worker acknowledges the cancel or its task is found gone.
func (r *Run) Cancel(reason string, now time.Time) bool {
	switch {
	case r.State == schemas.Waiting || r.State == schemas.Retrying && r.CheckAt.Sub(now) > outOfReach:
		r.end(schemas.Cancelled, reason, now)
	case r.State.Final() || r.Cancelling != "":
		return false
	default:
		if r.Cancelling = reason; r.Split != nil {
			r.Split.Swept, r.Attend = 0, true
		}
	}
	return true
}

// Abandon is Cancel without waiting for a worker, for a run that is about to be deleted.
func (r *Run) Abandon(reason string, now time.Time) bool {
	r.end(schemas.Cancelled, reason, now)
	return true
}

func (r *Run) retriable() bool {
	return !r.Withheld && (r.State == schemas.Failed || r.State == schemas.Cancelled || r.State == schemas.Expired)
}

// Retry gives a failed, cancelled or expired run a fresh set of attempts under the same id.
func (r *Run) Retry(j *Job, by string, now time.Time) bool {
	if !r.retriable() {
		return false
	}
	r.By, r.Epoch, r.Hop, r.Crashes, r.Losses, r.Remaps, r.Refusals = by, r.Epoch+1, 0, 0, 0, 0, 0
	r.StartedAt, r.FinishedAt, r.EndedAt, r.Worker, r.Reason, r.Output = time.Time{}, time.Time{}, time.Time{}, "", "", nil
	if r.ID.Part() == 0 {
		r.Target = ""
	}
	if r.Split != nil {
		r.Split.Redoing, r.Split.Swept = r.Split.Made > 0, 0
	}
	r.wait(j, latest(now, r.ScheduledAt()), now)
	r.ExpiresAt = time.Time{}
	return true
}
