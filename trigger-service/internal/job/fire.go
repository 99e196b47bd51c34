package job

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// MaxCatchUp is how many missed slots misfire: all runs. Older ones are skipped.
const MaxCatchUp = 1000

// Fire accounts for a due trigger's next slot, or for all that it has missed,
// and moves its cursor on. The runs it returns are waiting or skipped.
func (t *Trigger) Fire(j *Job, now time.Time) []*Run {
	if t.State(j) != TriggerActive || j.Deleted {
		t.Parked, t.DueAt = wire.Clip(t.Trouble(j), schemas.MaxError), time.Time{}
		return nil
	}
	var runs []*Run
	if late := now.Sub(t.startOf(t.NextSlot)); late > t.MisfireAfter {
		runs = t.misfire(j, now)
	} else {
		runs = []*Run{t.run(j, t.NextSlot, CauseSlot, now)}
	}
	t.advance(j, t.LastSlot)
	return runs
}

// misfire settles the whole stretch from NextSlot to now in one step.
func (t *Trigger) misfire(j *Job, now time.Time) []*Run {
	first := t.NextSlot
	count, last := t.stretch(now)
	keep, cause := int64(1), CauseSlot
	switch t.Misfire {
	case MisfireAll:
		keep, cause = min(count, MaxCatchUp), CauseCatchUp
	case MisfireSkip:
		if now.Sub(t.startOf(last)) > t.MisfireAfter {
			keep = 0
		}
	}
	// One more than is kept, since the slot before the kept ones ends the skip record.
	slots := t.Schedule.Latest(first, now, int(keep)+1)
	if len(slots) <= int(keep) {
		slots = append([]time.Time{first}, slots...)
	}
	var runs []*Run
	if count > keep {
		reason := fmt.Sprintf("misfired: not claimed within %s (misfire: %s)", schedule.FormatDuration(t.MisfireAfter), t.Misfire)
		runs = append(runs, t.skip(j, slots[0], count-keep, reason, now))
		slots = slots[1:]
	}
	for _, slot := range slots {
		if t.exhausted() {
			break
		}
		runs = append(runs, t.run(j, slot, cause, now))
	}
	return runs
}

// stretch counts the slots from NextSlot through now, and gives the last.
func (t *Trigger) stretch(now time.Time) (int64, time.Time) {
	more, last := t.Schedule.Span(t.NextSlot, now)
	if more == 0 {
		last = t.NextSlot
	}
	return 1 + more, last
}

func (t *Trigger) run(j *Job, slot time.Time, cause Cause, now time.Time) *Run {
	t.LastSlot = slot
	if t.MaxRuns > 0 {
		t.Runs++
	}
	r := t.slotRun(j, slot, cause, now)
	r.Payload = Overlay(j.Definition.Payload, t.Payload)
	r.wait(j, t.claimTime(j, slot), now)
	return r
}

// skip makes one record for the count slots from NextSlot through last.
func (t *Trigger) skip(j *Job, last time.Time, count int64, reason string, now time.Time) *Run {
	t.LastSlot = last
	r := t.slotRun(j, t.NextSlot, CauseSlot, now)
	if count > 1 {
		r.Slots, r.LastSlot = count, last
	}
	r.end(schemas.Skipped, reason, now)
	return r
}

func (t *Trigger) slotRun(j *Job, slot time.Time, cause Cause, now time.Time) *Run {
	r := newRun(SlotID(t.ID, slot), j, t, cause, now)
	r.Chained = t.Schedule != nil && t.Schedule.AfterFinish()
	return r
}

// advance moves on after LastSlot has been accounted for.
func (t *Trigger) advance(j *Job, after time.Time) {
	t.NextSlot, t.Awaiting = time.Time{}, false
	switch {
	case t.exhausted():
	case t.Schedule.AfterFinish():
		t.Awaiting = true
	default:
		t.aim(t.Schedule.Next(after))
	}
	t.wake(j)
}

func (t *Trigger) aim(slot time.Time, found bool) {
	// An id cannot hold a later time.
	if !found || slot.UnixMilli() > maxMillis {
		slot = time.Time{}
	}
	t.NextSlot = slot
}

// wake sets DueAt from NextSlot, unless the trigger is to sleep.
func (t *Trigger) wake(j *Job) {
	t.Parked, t.DueAt = wire.Clip(t.Trouble(j), schemas.MaxError), time.Time{}
	if !t.NextSlot.IsZero() && t.State(j) == TriggerActive {
		t.DueAt = t.claimTime(j, t.NextSlot)
	}
}

func (t *Trigger) exhausted() bool { return t.MaxRuns > 0 && t.Runs >= t.MaxRuns }

func (t *Trigger) startOf(slot time.Time) time.Time {
	return slot.Add(t.Schedule.Jitter(uint64(t.ID), slot))
}

// claimTime is later than the slot by its jitter, or else earlier by the job's lead.
func (t *Trigger) claimTime(j *Job, slot time.Time) time.Time {
	if start := t.startOf(slot); start.After(slot) {
		return start
	}
	return slot.Add(-j.Lead)
}

// Follow gives an after_finish trigger its next slot, if ended is the run it awaits.
func (t *Trigger) Follow(j *Job, ended *Run) bool {
	if !t.Awaiting || t.Schedule == nil || ended.ID != SlotID(t.ID, t.LastSlot) {
		return false
	}
	t.Awaiting = false
	t.aim(t.Schedule.Following(latest(ended.EndedAt, t.LastSlot)))
	t.wake(j)
	return true
}

// Settle accounts for every slot up to now, as the definition stands. It comes
// before each change, so that the change neither loses a slot nor reaches back.
func (t *Trigger) Settle(j *Job, now time.Time) []*Run {
	var runs []*Run
	for !t.NextSlot.IsZero() && !t.NextSlot.After(now) {
		switch t.State(j) {
		case TriggerParked:
			runs = append(runs, t.skip(j, t.NextSlot, 1, "parked from this slot until it was edited: "+t.Trouble(j), now))
			t.NextSlot = time.Time{}
		case TriggerPaused:
			count, last := t.stretch(now)
			runs = append(runs, t.skip(j, last, count, cmp.Or(t.Pause, j.Pause).String(), now))
			t.advance(j, now)
		default:
			runs = append(runs, t.Fire(j, now)...)
		}
	}
	return runs
}

// Plan sets the cursor of a new trigger, or of a changed one from that of its settled past.
func (t *Trigger) Plan(j *Job, past *Trigger, now time.Time) {
	if past != nil {
		t.Cursor = past.Cursor
	}
	if t.Schedule == nil {
		t.wake(j)
		return
	}
	sameSlots := past != nil && past.SameSchedule(t.Timing)
	if !sameSlots {
		t.Runs = 0
	}
	switch waits := t.Schedule.AfterFinish(); {
	case t.exhausted():
		t.NextSlot, t.Awaiting = time.Time{}, false
	case waits && (t.Awaiting || sameSlots && !t.NextSlot.IsZero()):
		// Its next slot hangs on the last run, not on now.
	default:
		t.Awaiting = false
		t.aim(t.Schedule.Next(latest(now, t.LastSlot)))
	}
	t.wake(j)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
