// Package verdict decides what becomes of a task: what to publish and what to
// report. It does no I/O and reads no clock.
package verdict

import (
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// Verdict is carried out in order: the next copy or the dead letter, the report, the ack.
type Verdict struct {
	// Report has no State if there is nothing to say. A failed task is dead-lettered.
	Report schemas.Report
	// Next is the copy that comes back after Delay, if any.
	Next  *schemas.Task
	Delay time.Duration
	// Abandon leaves the task to the broker or a node, which will deliver it again.
	Abandon bool
}

// Drop acks a copy that no longer counts.
var Drop = Verdict{}

// Moment is all that a decision knows of the clock and of chance.
type Moment struct {
	Now time.Time
	// Chance is at least 0 and less than 1.
	Chance float64
}

// upTo picks a share of d.
func (m Moment) upTo(d time.Duration) time.Duration { return time.Duration(m.Chance * float64(d)) }

func end(task *schemas.Task, state schemas.State, reason string, m Moment) Verdict {
	return Verdict{Report: schemas.Report{
		Copy: task.Copy, State: state, Attempt: task.Attempt,
		FinishedAt: m.Now.UTC(), Error: wire.Clip(reason, schemas.MaxError),
	}}
}

// again sends the task round once more, as the same attempt.
func again(task *schemas.Task, delay time.Duration, reason string, m Moment) Verdict {
	// Rounding up keeps the report from promising the task too soon.
	delay = (max(delay, 0) + time.Millisecond - 1).Truncate(time.Millisecond)
	next := *task
	next.Hop++
	next.NotBefore = time.Time{}
	if delay > schemas.MaxDelay {
		next.NotBefore = m.Now.Add(delay).UTC()
	}
	v := end(task, schemas.Retrying, reason, m)
	if delay == 0 {
		v.Report.State = schemas.Queued
	}
	v.Next, v.Delay = &next, delay
	v.Report.NextAttempt, v.Report.DelayMS = next.Attempt, delay.Milliseconds()
	return v
}

// doubled is first, doubled n times, and at most limit.
func doubled(first time.Duration, n int, limit time.Duration) time.Duration {
	for ; n > 0 && 0 < first && first < limit; n-- {
		first *= 2
	}
	return min(first, limit)
}
