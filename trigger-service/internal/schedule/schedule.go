// Package schedule decides when a trigger fires. It has no clock and does no I/O: a definition and its
// calendar alone decide the slots, on any host.
//
// Every kind of schedule compiles to one of two shapes. A wall-clock schedule (cron, most plans) is a set
// of dates and a set of times of day. A real-time schedule (every, at, after_finish) is an anchor and a
// stride. walk.go lays either shape over the zone, the window and the calendar, and every question about
// slots is answered from that one walk.
//
// Inside the package an instant is a count of seconds since the Unix epoch, and a wall time is an instant
// plus the zone's offset.
package schedule

import (
	"slices"
	"time"

	"github.com/belfry/belfry/schemas/definition"
)

// The values of dst.gap, dst.repeat and on_holiday.
const (
	gapRun          = "run"
	gapSkip         = "skip"
	repeatFirst     = "first"
	repeatLast      = "last"
	repeatBoth      = "both"
	holidaySkip     = "skip"
	holidayPrevious = "previous"
	holidayNext     = "next"
)

// Schedule is a compiled definition. It is immutable, so goroutines and triggers may share one.
type Schedule struct {
	def definition.Schedule
	recurrence
	zone       *zone
	start, end int64     // Slots fall in [start, end).
	hours      hours     // Nil for the whole day.
	calendar   *Calendar // Nil if every day counts.
	jitter     time.Duration
}

// recurrence is the bare expression, before any window or calendar.
type recurrence struct {
	pattern pattern

	// On the wall clock, the pattern starts afresh at midnight on each of these dates.
	dates       dates
	gap, repeat string

	// In real time, dates is nil and the pattern runs on from the anchor.
	anchor int64
	delay  time.Duration // For after_finish.

	words string // The plain-language reading.
	cron  string // The cron equivalent, if there is one.
}

func (r *recurrence) onWallClock() bool { return r.dates != nil }

// onWallClock makes a recurrence with the default daylight-saving rules: a schedule that runs round the
// clock follows real time, and any other fires once for each local time.
func onWallClock(on dates, at *clock, roundTheClock bool) recurrence {
	if roundTheClock || at.inEveryHour() {
		return recurrence{pattern: at, dates: on, gap: gapSkip, repeat: repeatBoth}
	}
	return recurrence{pattern: at, dates: on, gap: gapRun, repeat: repeatFirst}
}

// Definition returns the normal form, which is what gets stored. Compiling it gives the same schedule.
func (s *Schedule) Definition() definition.Schedule { return clone(s.def) }

// Location returns the schedule's zone.
func (s *Schedule) Location() *time.Location { return s.zone.location }

// AfterFinish reports whether each slot follows from the end of a run, and so comes from Following.
func (s *Schedule) AfterFinish() bool { return s.delay > 0 }

// CronEquivalent returns a cron expression with the same slots, given the same zone, window and calendar.
func (s *Schedule) CronEquivalent() (string, bool) { return s.cron, s.cron != "" }

func clone(def definition.Schedule) definition.Schedule {
	if def.Plan != nil {
		plan := *def.Plan
		plan.On, plan.At = slices.Clone(plan.On), slices.Clone(plan.At)
		def.Plan = &plan
	}
	if def.DST != nil {
		def.DST = new(*def.DST)
	}
	return def
}
