package schedule

import "slices"

// walk passes the slots in [from, to) to visit, in order, in batches that are never empty, until visit
// returns false. Its cost grows with the days that have slots, not with the slots.
func (s *Schedule) walk(from, to int64, visit func(batch) bool) {
	from, to = max(from, s.start, 0), min(to, s.end)
	switch {
	case from >= to:
	case !s.onWallClock() && s.hours == nil && s.calendar == nil:
		if b := between(s.pattern, s.anchor, from, to); b.size() > 0 {
			visit(b)
		}
	case !s.onWallClock() && s.moves():
		s.walkMoved(from, to, visit)
	default:
		for from < to {
			e := s.zone.eraAt(from)
			if !s.walkEra(e, from, min(to, e.end), visit) {
				return
			}
			from = e.end
		}
	}
}

// walkEra walks a range with one offset, so daylight saving matters only at its edges.
func (s *Schedule) walkEra(e era, from, to int64, visit func(batch) bool) bool {
	if from == e.start && s.gap == gapRun && s.hours.contain(from+e.offset) {
		if _, lost := s.lostInGap(e); lost {
			if !visit(single(from)) {
				return false
			}
			from++ // A slot that was due at this instant anyway merges with it.
		}
	}
	switch s.repeat {
	case repeatFirst:
		from = max(from, e.secondPassEnd())
	case repeatLast:
		to = min(to, e.firstPassStart())
	}
	last := dayOf(to - 1 + e.offset)
	for d := s.nextDay(dayOf(from+e.offset), last, e); d <= last; d = s.nextDay(d+1, last, e) {
		midnight := d.midnight() - e.offset
		for _, open := range s.hours.spans() {
			b := between(s.pattern, s.origin(midnight), max(from, midnight+open.from), min(to, midnight+open.to))
			if b.size() > 0 && !visit(b) {
				return false
			}
		}
	}
	return true
}

// origin is where the pattern starts for the day that begins at midnight.
func (s *Schedule) origin(midnight int64) int64 {
	if s.onWallClock() {
		return midnight
	}
	return s.anchor
}

// lostInGap returns the first wall time that would fire, had the clocks not jumped over it into an era.
func (s *Schedule) lostInGap(e era) (int64, bool) {
	from, to := e.start+e.before, e.start+e.offset
	for d := dayOf(from); d.midnight() < to; d++ {
		if b := between(s.pattern, d.midnight(), from, to); b.size() > 0 && s.nextDay(d, d, e) == d {
			return b.slot(0), true
		}
	}
	return 0, false
}

// nextDay returns the first day in [from, limit] with slots once the calendar has had its say, or else a
// day past limit.
func (s *Schedule) nextDay(from, limit day, e era) day {
	cal := s.calendar
	switch {
	case cal == nil:
		return s.nextBareDay(from, limit, e)
	case !s.moves():
		d := s.nextBareDay(from, limit, e)
		for d <= limit && !cal.works(d) {
			d = s.nextBareDay(d+1, limit, e)
		}
		return d
	case s.def.OnHoliday == holidayNext:
		return s.landing(s.nextBareDay(cal.onOrBefore(from-1)+1, limit, e))
	default:
		return s.landing(s.nextBareDay(cal.onOrAfter(from), cal.onOrAfter(limit+1), e))
	}
}

func (s *Schedule) nextBareDay(from, limit day, e era) day {
	if s.onWallClock() {
		return s.dates.next(from, limit, s.calendar)
	}
	next := s.anchor + s.pattern.nth(s.pattern.before(from.midnight()-e.offset-s.anchor))
	return dayOf(next + e.offset)
}

// moves reports whether a slot on a day off goes to another day. An after_finish schedule only waits.
func (s *Schedule) moves() bool {
	return !s.AfterFinish() && (s.def.OnHoliday == holidayPrevious || s.def.OnHoliday == holidayNext)
}

// landing returns the working day to which the slots of d move.
func (s *Schedule) landing(d day) day {
	if s.def.OnHoliday == holidayNext {
		return s.calendar.onOrAfter(d)
	}
	return s.calendar.onOrBefore(d)
}

// moved returns where the slot at t lands: at the same time of day on a working day.
func (s *Schedule) moved(t int64) (int64, day) {
	wall := s.zone.wall(t)
	d := s.landing(dayOf(wall))
	if d == dayOf(wall) {
		return t, d
	}
	return instantOf(d.midnight()+mod(wall, secondsPerDay), s.zone.location), d
}

// walkMoved walks a real-time schedule whose slots move off holidays. They are at least a day apart, so it
// takes them one by one, and sorts those that land on the same day.
func (s *Schedule) walkMoved(from, to int64, visit func(batch) bool) {
	// A local date is within a day of the UTC one.
	i := s.pattern.before(s.calendar.onOrBefore(dayOf(from)-2).midnight() - s.anchor)
	t, d := s.moved(s.anchor + s.pattern.nth(i))
	for d <= dayOf(to)+1 {
		var landed []int64
		for today := d; d == today; t, d = s.moved(s.anchor + s.pattern.nth(i)) {
			landed = append(landed, t)
			i++
		}
		slices.Sort(landed)
		for _, slot := range slices.Compact(landed) {
			if from <= slot && slot < to && s.hours.contain(s.zone.wall(slot)) && !visit(single(slot)) {
				return
			}
		}
	}
}
