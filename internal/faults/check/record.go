package check

import (
	"time"

	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/schemas"
)

// Record is all that is known of a trial once it has had time to settle.
type Record struct {
	// Jobs say what should have happened.
	Jobs []Job
	// Runs are what Belfry says happened, and Calls what the handlers say.
	Runs  []Run
	Calls []journal.Call
	// Effects counts the rows that each run or part wrote through package once, by its id.
	Effects map[string]int

	// Clock lists the jumps of the database's clock, in order.
	Clock []Jump
	// Blackouts are the times when the workers had only the broker.
	Blackouts []Blackout
}

// Job is a job whose triggers all have a slot at each multiple of Every since 1970.
type Job struct {
	Name     string
	Triggers []string
	Every    time.Duration
	// Spans are when it was not paused, in order.
	Spans []Span

	// Ends is the state in which each of its runs should end.
	Ends schemas.State
	// MaySkip allows misfires.
	MaySkip bool
	// InTurn says that a trigger's runs must not overlap.
	InTurn bool
	// Effect says that each run that succeeds has one.
	Effect bool
	// Parts is how many each run has, if that is fixed. The effect is then each part's.
	Parts int
	// Reduces says that the last part must wait for all the others.
	Reduces bool
	// After names the jobs whose runs it waits for. It has the triggers and spans of its flow's root.
	After []string
}

// Span is the time from the creation or resumption of a job to its pause, by the
// database's clock. Each change took effect between its request and its answer.
type Span struct{ Opening, Opened, Closing, Closed time.Time }

// Run is a run or a record of skipped slots.
type Run struct {
	ID, Job, Trigger string
	// A skip record stands for Slots slots, from Slot on.
	Slot      time.Time
	Slots     int
	State     schemas.State
	Reason    string
	CreatedAt time.Time
}

// Jump says that from At on, the database's clock was Offset ahead of the journal's.
type Jump struct {
	At     time.Time
	Offset time.Duration
}

// Blackout is a time with no node and no database.
type Blackout struct {
	Until time.Time
	// Dead holds the runs that were in a dead-letter queue by then.
	Dead map[string]bool
}

// latest is the most that the database's clock can have shown by a time in the journal.
func (r *Record) latest(at time.Time) time.Time {
	var most time.Time
	var offset time.Duration
	for _, jump := range r.Clock {
		if jump.At.After(at) {
			break
		}
		most, offset = later(most, jump.At.Add(offset)), jump.Offset
	}
	return later(most, at.Add(offset))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// surelyOpen reports whether the job must have been unpaused at a time.
func (j *Job) surelyOpen(at time.Time) bool {
	for _, s := range j.Spans {
		if at.After(s.Opened) && at.Before(s.Closing) {
			return true
		}
	}
	return false
}

// maybeOpen reports whether the job can have been unpaused at a time.
func (j *Job) maybeOpen(at time.Time) bool {
	for _, s := range j.Spans {
		if at.After(s.Opening.Add(-clockLag)) && !at.After(s.Closed) {
			return true
		}
	}
	return false
}

// clockLag is how far a node's idea of the database's clock may trail it: by one slow answer.
const clockLag = time.Second
