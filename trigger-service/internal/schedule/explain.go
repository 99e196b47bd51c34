package schedule

import (
	"fmt"
	"strings"
	"time"
)

// Describe reads the schedule in plain language, with its zone, window and calendar.
func (s *Schedule) Describe() string {
	parts := []string{strings.ToUpper(s.words[:1]) + s.words[1:] + " (" + s.def.Timezone + ")"}
	add := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(s.hours != nil, "only during %s", s.def.Hours)
	add(s.def.Start != "", "starting %s", s.zone.format(s.start))
	add(s.def.End != "", "until %s", s.zone.format(s.end))
	add(s.def.Calendar != "" && !s.moves(), "except on days off in calendar %s", s.def.Calendar)
	add(s.moves(), "moved to the %s working day from days off in calendar %s", s.def.OnHoliday, s.def.Calendar)
	if dst := s.def.DST; dst != nil {
		add(dst.Gap == gapRun, "running a time that a clock change removes right after the change")
		add(dst.Gap == gapSkip, "skipping a time that a clock change removes")
		add(dst.Repeat == repeatBoth, "running a repeated time twice")
		add(dst.Repeat == repeatFirst || dst.Repeat == repeatLast, "running a repeated time on its %s pass only", dst.Repeat)
	}
	add(s.jitter > 0, "delayed by up to %s", durationWords(s.jitter))
	return strings.Join(parts, ", ")
}

// Excludes reports whether the bare expression would fire at t, but a window, the calendar or a
// daylight-saving rule removed or moved that slot.
func (s *Schedule) Excludes(t time.Time) bool {
	_, wanted := s.wanted(t.Unix())
	return wanted && !s.isSlot(t.Unix())
}

// WhyNot returns a clause that says why t is not a slot, or "" if it is one. It ignores fractions of a second.
func (s *Schedule) WhyNot(at time.Time) string {
	t := at.Unix()
	if s.isSlot(t) {
		return ""
	}
	e := s.zone.eraAt(t)
	wall, wanted := s.wanted(t)
	dayOff := wanted && s.calendar != nil && !s.calendar.works(dayOf(wall))
	if dayOff && s.moves() {
		if to, _ := s.moved(t); s.isSlot(to) {
			return s.movedBecause(to, s.whyOff(dayOf(wall)))
		}
	}
	switch {
	case s.def.Start != "" && t < s.start:
		return "it is before the trigger's start, " + s.zone.format(s.start)
	case s.def.End != "" && t >= s.end:
		return "the trigger ended at " + s.zone.format(s.end)
	case dayOff:
		return s.whyOff(dayOf(wall))
	case !s.hours.contain(t + e.offset):
		return "it is outside the trigger's hours, " + s.def.Hours
	case !wanted:
	case wall != t+e.offset:
		why := timeOfDay(wall) + " did not exist that day, as the clocks went forward"
		if s.gap == gapRun && s.isSlot(e.start) {
			return s.movedBecause(e.start, why)
		}
		return why
	case s.repeat == repeatFirst && t < e.secondPassEnd(), s.repeat == repeatLast && t >= e.firstPassStart():
		return fmt.Sprintf("%s came twice that day, as the clocks went back, and the trigger fires on the %s pass only", timeOfDay(wall), s.repeat)
	case s.calendar != nil:
		return "by calendar " + s.def.Calendar + ", that business day falls on another date"
	}
	return "the schedule has no slot then"
}

// wanted reports whether the bare expression asks for t, and under which wall time. A time that the clocks
// jumped over is asked for both at the jump and when it would have come without the jump.
func (s *Schedule) wanted(t int64) (wall int64, ok bool) {
	e := s.zone.eraAt(t)
	if !s.onWallClock() {
		return t + e.offset, between(s.pattern, s.anchor, t, t+1).size() > 0
	}
	matches := func(wall int64) bool {
		d := dayOf(wall)
		// A business day is wanted on the date it would have without the calendar, too.
		return between(s.pattern, d.midnight(), wall, wall+1).size() > 0 && (s.dates.has(d, s.calendar) || s.dates.has(d, nil))
	}
	switch {
	case matches(t + e.offset):
		return t + e.offset, true
	case t == e.start:
		return s.lostInGap(e)
	}
	return t + e.before, t < e.start+e.offset-e.before && matches(t+e.before)
}

func (s *Schedule) movedBecause(to int64, why string) string {
	return "the slot moved to " + s.zone.format(to) + " because " + why
}

func (s *Schedule) whyOff(d day) string {
	kind := fmt.Sprintf("a weekend day (%s)", d.weekday())
	if label, holiday := s.calendar.holidays[d]; label != "" {
		kind = "a holiday (" + label + ")"
	} else if holiday {
		kind = "a holiday"
	}
	return fmt.Sprintf("%s is %s in calendar %s", d, kind, s.def.Calendar)
}
