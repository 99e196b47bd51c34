package job

import (
	"cmp"
	"strings"
	"time"
)

// MaxLead is the longest that a worker holds a task for its time.
const MaxLead = time.Minute

const whileHeld = " while it was held for its time"

// Withdraw cancels a run that t made ahead of its time, because a definition
// has changed. The run no longer counts, and its period passes to the next.
func (t *Trigger) Withdraw(r *Run, by string, now time.Time) bool {
	sent := !r.SentAt.IsZero()
	if !r.Cancel("its definition was changed by "+by+whileHeld, now) {
		return false
	}
	if t.Runs = max(t.Runs-1, 0); sent && r.PreviousAt.Before(t.LastRun) {
		t.LastRun = r.PreviousAt
	}
	return true
}

// Withdrawn reports whether Withdraw cancelled the run.
func (r *Run) Withdrawn() bool { return strings.HasSuffix(cmp.Or(r.Cancelling, r.Reason), whileHeld) }

// StandIns makes runs for the coming slots that a planned trigger's cursor has
// already passed, so that an edit within the lead costs no slot. Withdrawn runs
// keep the slots' ids, so these get others. kept holds the slots whose runs stand.
func (t *Trigger) StandIns(j *Job, kept map[ID]bool, now time.Time) (runs []*Run) {
	if t.Pause != nil || j.Pause != nil || t.Trouble(j) != "" || t.Schedule.AfterFinish() {
		return nil
	}
	passed := t.LastSlot
	for slot, ok := t.Schedule.Next(now); ok && !slot.After(passed) && slot.Sub(now) <= MaxLead && !t.exhausted(); slot, ok = t.Schedule.Next(slot) {
		if !kept[SlotID(t.ID, slot)] {
			r := t.run(j, slot, CauseSlot, now)
			r.ID = newID(slot, manualFamily, NewNumber())
			if r.Flow != (ID{}) {
				r.Flow = r.ID
			}
			runs = append(runs, r)
		}
	}
	t.LastSlot = passed
	t.advance(j, passed)
	return runs
}
