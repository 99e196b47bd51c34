package check

import (
	"time"

	"github.com/belfry/belfry/schemas"
)

func everyPartOnce(c *checker, j *Job, s *story) {
	if j.Parts == 0 || s.State != schemas.Succeeded {
		return
	}
	began, done := map[int]time.Time{}, map[int]time.Time{}
	for _, call := range s.calls {
		if call.Part > j.Parts {
			c.note(PartAmiss, "%s ran a part %d of %d", s, call.Part, j.Parts)
		}
		if began[call.Part].IsZero() {
			began[call.Part] = call.Start
		}
		if first := done[call.Part]; call.Succeeded() && (first.IsZero() || call.End.Before(first)) {
			done[call.Part] = call.End
		}
	}
	for part := 1; part <= j.Parts; part++ {
		switch effects := c.Record.Effects[schemas.Copy{RunID: s.ID, Part: part}.MessageID()]; {
		case done[part].IsZero():
			c.note(PartAmiss, "%s succeeded without its part %d", s, part)
		case j.Effect && effects != 1:
			c.note(NotOnce, "part %d of %s has %d effects", part, s, effects)
		case j.Reduces && part < j.Parts && !began[j.Parts].IsZero() && began[j.Parts].Before(done[part]):
			c.note(OutOfTurn, "%s reduced before its part %d was done", s, part)
		}
	}
}

func afterItsParents(c *checker, j *Job, s *story) {
	for _, name := range j.After {
		parent := c.bySlot[slotOf{trigger{name, s.Trigger}, s.Slot.UnixNano()}]
		if len(s.calls) > 0 && (parent == nil || parent.State != schemas.Succeeded || s.calls[0].Start.Before(parent.firstSuccess())) {
			c.note(OutOfTurn, "%s began before %s had succeeded", s, name)
		}
	}
}
