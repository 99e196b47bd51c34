package job

import (
	"time"

	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// Allowance is how much of a job's owner_limits one owner has used lately.
type Allowance struct {
	LastManual time.Time
	// BookedUntil runs ahead of now by the share of min_interval that recent new schedules have used.
	BookedUntil time.Time
}

// StartByHand uses the allowance for a manual run, or says how long to wait.
func (a *Allowance) StartByHand(p *Policy, now time.Time) (wait time.Duration) {
	if wait = a.LastManual.Add(p.MinOwnerInterval).Sub(now); wait <= 0 {
		a.LastManual = now
	}
	return wait
}

// Reschedule uses the allowance for a new schedule that fires within
// min_interval, or says how long to wait. Without it, an owner could fire at any
// rate by setting a trigger to the next second again and again.
func (a *Allowance) Reschedule(p *Policy, now time.Time) (wait time.Duration) {
	// There is room to correct each trigger a few times.
	const editsPerTrigger = 10
	booked := latest(a.BookedUntil, now).Add(p.MinOwnerInterval / time.Duration(editsPerTrigger*p.MaxOwnerTriggers))
	if wait = booked.Sub(now) - p.MinOwnerInterval; wait <= 0 {
		a.BookedUntil = booked
	}
	return wait
}

// MinGap is the least time between two slots. Where clocks change, a daily slot
// comes an hour early once a year, and that does not count.
func (t *Timing) MinGap(now time.Time) time.Duration {
	def := t.Schedule.Definition()
	def.Timezone, def.Calendar, def.OnHoliday, def.End = "UTC", "", "", ""
	if steady, problems := schedule.Compile(def, nil); len(problems) == 0 {
		return steady.MinGap(now)
	}
	return t.Schedule.MinGap(now)
}
