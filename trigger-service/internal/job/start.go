package job

import (
	"encoding/json"
	"time"
)

// Start is a request to run a job by hand.
type Start struct {
	By, Key, Owner string
	At             time.Time
	Payload        json.RawMessage
	// Trigger lends its name, payload and lane.
	Trigger *Trigger
	// Sole is the job's only trigger, if it has just one.
	Sole *Trigger
}

// Manual makes the waiting run for a start by hand. A time in the past runs now.
//
// With no trigger named, the run must still not overlap the job's schedule, so
// it joins the lane of a sole trigger. Failing that, a keyed run stands for a
// thing of its own, such as one order, and only unkeyed runs take turns.
func Manual(j *Job, s Start, now time.Time) *Run {
	at := now
	if !s.At.IsZero() {
		// Round up, since an id holds milliseconds and a run is never early.
		at = s.At.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	}
	r := newRun(newID(at, manualFamily, NewNumber()), j, s.Trigger, CauseManual, now)
	r.By, r.Key, r.Owner, r.Payload = s.By, s.Key, s.Owner, j.Definition.Payload
	switch {
	case s.Trigger != nil:
		r.Payload = Overlay(r.Payload, s.Trigger.Payload)
	case s.Sole != nil:
		r.Lane.ID = s.Sole.ID
	case s.Key == "" && s.Owner == "":
		r.Lane.ID = HandLane
	}
	r.Payload = Overlay(r.Payload, s.Payload)
	r.wait(j, latest(at, now), now)
	return r
}

// Backfill makes the waiting run that makes up for a past slot, which came after previous.
func Backfill(j *Job, t *Trigger, slot, previous time.Time, by string, now time.Time) *Run {
	r := newRun(BackfillID(t.ID, slot), j, t, CauseBackfill, now)
	r.By, r.PreviousAt, r.Payload = by, previous, Overlay(j.Definition.Payload, t.Payload)
	r.wait(j, now, now)
	// Its time passed long ago, and that is the point of it.
	r.ExpiresAt = time.Time{}
	return r
}
