package job

import (
	"time"

	"github.com/belfry/belfry/schemas"
)

// Activity sums up the runs that ended in some period.
type Activity struct {
	// Succeeded includes the delivered. Other is the cancelled, expired and skipped.
	Succeeded, Failed, Other int64
	// Timed counts the runs whose lateness is known. LateSum and LateMax are in milliseconds.
	Timed, LateSum, LateMax int64
}

// Activity is what an ended run adds to its period.
func (r *Run) Activity() (a Activity) {
	switch r.State {
	case schemas.Succeeded, schemas.Delivered:
		a.Succeeded = 1
	case schemas.Failed:
		a.Failed = 1
	default:
		a.Other = 1
	}
	// Only the latest attempt's start is kept, and a backfill is late on purpose.
	if r.Attempt == 1 && r.Epoch == 0 && !r.StartedAt.IsZero() && r.Cause != CauseBackfill {
		late := r.StartedAt.Sub(r.ScheduledAt())
		if !r.DueAt.IsZero() {
			late = min(late, r.StartedAt.Sub(r.DueAt))
		}
		a.Timed, a.LateSum = 1, max(late, 0).Milliseconds()
		a.LateMax = a.LateSum
	}
	return a
}

// Plus is the activity of two periods together.
func (a Activity) Plus(b Activity) Activity {
	return Activity{
		Succeeded: a.Succeeded + b.Succeeded, Failed: a.Failed + b.Failed, Other: a.Other + b.Other,
		Timed: a.Timed + b.Timed, LateSum: a.LateSum + b.LateSum, LateMax: max(a.LateMax, b.LateMax),
	}
}

// Runs is how many runs ended.
func (a Activity) Runs() int64 { return a.Succeeded + a.Failed + a.Other }

// Lateness is how late the runs started, on average and at worst.
func (a Activity) Lateness() (mean, worst time.Duration) {
	return time.Duration(a.LateSum/max(a.Timed, 1)) * time.Millisecond, time.Duration(a.LateMax) * time.Millisecond
}
