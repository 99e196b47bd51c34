package verdict

import (
	"fmt"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
)

const (
	// Tasks that crashed together come back apart, somewhere within this time.
	crashSpread = 2 * time.Second
	// A task with no handler is offered round for about half an hour, which covers a deployment.
	maxUnhandled      = 60
	maxUnhandledDelay = 30 * time.Second
	// A last chance is put off this many times for neighbours that will not finish.
	maxCrowded = 5
)

// Arrival is what a worker knows about a task that it has just received.
type Arrival struct {
	// Cancelled says that a user has cancelled the run.
	Cancelled bool
	// Crashed says that another worker vanished while it held this copy.
	Crashed bool
	// Started says that this process began the copy, and then lost its channel.
	Started bool
	// Handled says that the job has a handler on this queue, for the task's step if it has one.
	Handled bool
}

// Admit reports whether the task may start, and if not, what becomes of it.
func Admit(task *schemas.Task, a Arrival, m Moment) (v Verdict, start bool) {
	crashes := task.Crashes
	if a.Crashed {
		crashes++
	}
	switch {
	case a.Cancelled:
		return end(task, schemas.Cancelled, "", m), false
	case task.NotBefore.After(m.Now):
		return again(task, min(task.NotBefore.Sub(m.Now), attempt.Forever), "", m), false
	case crashes >= crashLimit(task):
		return end(task, schemas.Failed, fmt.Sprintf("the worker was lost %d times while it held this task, which may be what kills it", crashes), m), false
	case a.Crashed:
		v = again(task, schemas.DelayUnit+m.upTo(crashSpread), "the worker was lost while it held this task", m)
		v.Next.Crashes = crashes
		return v, false
	case !task.ExpiresAt.IsZero() && m.Now.After(task.ExpiresAt) && task.Attempt == 1 && crashes == 0 && !a.Started:
		return end(task, schemas.Expired, "", m), false
	case !a.Handled && task.Deferrals >= maxUnhandled && task.Step != "":
		return end(task, schemas.Failed, fmt.Sprintf("no worker on this queue has a map-reduce handler for the %q step of the job %q", task.Step, task.Job), m), false
	case !a.Handled && task.Deferrals >= maxUnhandled:
		return end(task, schemas.Failed, fmt.Sprintf("no worker on this queue has a handler for the job %q", task.Job), m), false
	case !a.Handled:
		return putOff(task, doubled(schemas.DelayUnit, task.Deferrals, maxUnhandledDelay), m), false
	}
	return Verdict{}, true
}

// crashLimit is how many times a task may start and take its worker with it.
// It is at least two, since the first crash may have been a neighbour's doing.
func crashLimit(task *schemas.Task) int { return max(task.Retry.Attempts, 2) }

// LastChance reports whether one more crash would dead-letter the task, which must then run alone.
func LastChance(task *schemas.Task) bool { return task.Crashes == crashLimit(task)-1 }

// Crowded decides on a last chance whose neighbours were still running after it
// had waited for them. In the end it starts beside them rather than never.
func Crowded(task *schemas.Task, waited time.Duration, m Moment) (v Verdict, start bool) {
	if task.Deferrals >= maxCrowded {
		return Verdict{}, true
	}
	return putOff(task, doubled(waited, task.Deferrals, attempt.Forever), m), false
}

// Blocked puts off a task whose run is still at work here under an earlier copy.
func Blocked(task *schemas.Task, waited time.Duration, m Moment) Verdict {
	return again(task, waited, "", m)
}

func putOff(task *schemas.Task, delay time.Duration, m Moment) Verdict {
	v := again(task, delay, "", m)
	v.Next.Deferrals++
	return v
}

// Hold is how long after its receipt a task that was sent early may start.
func Hold(task *schemas.Task, received time.Time) time.Duration {
	return min(max(task.ScheduledAt.Sub(received), 0), attempt.Millis(task.HoldMS))
}

// Unreadable dead-letters a message that Decode refused.
func Unreadable(task *schemas.Task, err error, m Moment) Verdict {
	task.RunID = wire.Clip(task.RunID, maxRunID)
	return end(task, schemas.Failed, err.Error(), m)
}
