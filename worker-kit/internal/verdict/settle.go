package verdict

import (
	"cmp"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
)

// Interrupt is a reason to end a task from outside. A later one in this list overrides an earlier.
type Interrupt int

const (
	// None lets the task run its course.
	None Interrupt = iota
	// HandBack gives the task to another worker, with no attempt used.
	HandBack
	// Lost means that the channel or the lease is gone, so someone else brings the task back.
	Lost
	// Cancel is a user's.
	Cancel
	// Stop is for a copy that a later one has superseded.
	Stop
)

// Interrupted decides on a task that is ended before its handler could finish.
func Interrupted(task *schemas.Task, why Interrupt, m Moment) Verdict {
	switch why {
	case Stop:
		return Drop
	case Cancel:
		return end(task, schemas.Cancelled, "", m)
	case Lost:
		return Verdict{Abandon: true}
	default:
		return again(task, 0, "", m)
	}
}

// Settle decides on a task whose handler has started.
func Settle(task *schemas.Task, out attempt.Outcome, why Interrupt, m Moment) Verdict {
	var v Verdict
	switch {
	case why == Stop:
		return Drop
	case out.Kind == attempt.Succeeded:
		v = end(task, schemas.Succeeded, "", m)
		v.Report.Output, v.Report.Mapped = out.Output, out.Mapped
	case why != None:
		v = Interrupted(task, why, m)
	case out.Kind == attempt.Snoozed:
		v = again(task, min(out.Delay, attempt.Forever), "", m)
	case out.Kind == attempt.GaveUp || task.Attempt >= task.Retry.Attempts:
		v = end(task, schemas.Failed, out.Text, m)
	default:
		v = again(task, backoff(task, m), out.Text, m)
		v.Next.Attempt++
		v.Report.NextAttempt++
	}
	if v.Report.State != "" {
		v.Report.StartedAt, v.Report.FinishedAt = out.StartedAt.UTC(), out.FinishedAt.UTC()
	}
	if v.Next != nil {
		// These concern only a run that has yet to start.
		v.Next.ExpiresAt, v.Next.HoldMS, v.Next.Deferrals = time.Time{}, 0, 0
	}
	return v
}

// backoff adds up to a tenth, so that tasks which failed together return apart.
func backoff(task *schemas.Task, m Moment) time.Duration {
	limit := cmp.Or(attempt.Millis(task.Retry.MaxBackoffMS), attempt.Forever)
	delay := doubled(attempt.Millis(task.Retry.BackoffMS), task.Attempt-1, limit)
	return delay + m.upTo(delay/10)
}
