package check

import (
	"slices"
	"time"

	"github.com/belfry/belfry/schemas"
)

// triggerRules see all the runs of a trigger, by slot.
var triggerRules = []func(c *checker, j *Job, trigger string, stories []*story){everySlotOnce, oneAtATime}

// runRules see one run.
var runRules = []func(*checker, *Job, *story){neverEarly, madeOnce, endsAsScripted, notWhilePaused, needsNoNode, effectOnce, everyPartOnce, afterItsParents}

func everySlotOnce(c *checker, j *Job, trigger string, stories []*story) {
	opened, closing := j.Spans[0].Opened, j.Spans[len(j.Spans)-1].Closing
	// next is the first slot that must be accounted for and has not been.
	next := time.Unix(0, 0).Add((time.Duration(opened.UnixNano())/j.Every + 1) * j.Every)
	missUntil := func(end time.Time) {
		for ; next.Before(end) && next.Before(closing.Add(-clockLag)); next = next.Add(j.Every) {
			c.note(Lost, "%s/%s has nothing for %s", j.Name, trigger, clock(next))
		}
	}
	var covered time.Time
	for i, s := range stories {
		if time.Duration(s.Slot.UnixNano())%j.Every != 0 {
			c.note(Stray, "%s is off the schedule", s)
			continue
		}
		if s.Slot.Before(covered) {
			c.note(Doubled, "%s and %s", stories[i-1], s)
		}
		missUntil(s.Slot)
		covered = later(covered, s.Slot.Add(time.Duration(s.slots())*j.Every))
		next = later(next, covered)
	}
	missUntil(closing)
}

// oneAtATime goes by each run's first call and first success, because a
// duplicate delivery may come at any time.
func oneAtATime(c *checker, j *Job, _ string, stories []*story) {
	if !j.InTurn {
		return
	}
	called := slices.DeleteFunc(slices.Clone(stories), func(s *story) bool { return len(s.calls) == 0 })
	slices.SortFunc(called, func(a, b *story) int { return a.calls[0].Start.Compare(b.calls[0].Start) })
	for i := 1; i < len(called); i++ {
		if called[i].calls[0].Start.Before(called[i-1].firstSuccess()) {
			c.note(Overlapped, "%s began before the end of %s", called[i], called[i-1])
		}
	}
}

func neverEarly(c *checker, _ *Job, s *story) {
	if len(s.calls) > 0 && c.latest(s.calls[0].Start).Before(s.Slot) {
		c.note(Early, "%s began at %s", s, clock(s.calls[0].Start))
	}
}

// madeOnce catches a slot that fired again after its run had ended. The second
// run has the same id and replaces the first, so only the journal can tell.
func madeOnce(c *checker, _ *Job, s *story) {
	if len(s.calls) > 0 && c.latest(s.calls[0].Start).Before(s.CreatedAt) {
		c.note(Doubled, "%s began at %s and was made again at %s", s, clock(s.calls[0].Start), clock(s.CreatedAt))
	}
}

func endsAsScripted(c *checker, j *Job, s *story) {
	switch {
	case !s.State.Final():
		c.note(Stuck, "%s", s)
	case s.State == schemas.Skipped:
		if len(s.calls) > 0 {
			c.note(Doubled, "%s both ran and was skipped", s)
		} else if s.Reason == "" || !j.MaySkip && s.skipsOpenSlot(j) {
			c.note(Lost, "%s had no cause to be skipped", s)
		}
	case s.State != j.Ends:
		c.note(Harmed, "%s should have %s", s, j.Ends)
	case s.State == schemas.Succeeded && s.firstSuccess().IsZero():
		c.note(NotRun, "%s", s)
	}
}

func (s *story) skipsOpenSlot(j *Job) bool {
	for i := range s.slots() {
		if slot := s.Slot.Add(time.Duration(i) * j.Every); j.surelyOpen(slot) && j.surelyOpen(slot.Add(clockLag)) {
			return true
		}
	}
	return false
}

func notWhilePaused(c *checker, j *Job, s *story) {
	if s.State != schemas.Skipped && (!j.maybeOpen(s.Slot) || j.After == nil && !j.maybeOpen(s.CreatedAt)) {
		c.note(Unpaused, "%s was made at %s", s, clock(s.CreatedAt))
	}
}

// needsNoNode wants each run that workers had begun by the end of a blackout to
// have had its last attempt, and its dead letter, by then too.
func needsNoNode(c *checker, j *Job, s *story) {
	for _, b := range c.Blackouts {
		if len(s.calls) == 0 || s.calls[0].Start.After(b.Until) {
			continue
		}
		if j.Ends == schemas.Failed && !b.Dead[s.ID] || j.Ends == schemas.Succeeded && s.firstSuccess().After(b.Until) {
			c.note(Stalled, "%s was unfinished at %s", s, clock(b.Until))
		}
	}
}

func effectOnce(c *checker, j *Job, s *story) {
	if n := c.Record.Effects[s.ID]; n > 1 || n == 0 && j.Effect && j.Parts == 0 && s.State == schemas.Succeeded {
		c.note(NotOnce, "%s has %d effects", s, n)
	}
}
