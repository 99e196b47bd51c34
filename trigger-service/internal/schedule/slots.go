package schedule

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Next returns the first slot strictly after a time: a whole second, in UTC.
// For an after_finish schedule that is the first second its window, hours and calendar allow.
func (s *Schedule) Next(after time.Time) (time.Time, bool) {
	slot, ok := s.firstFrom(after.Unix() + 1)
	if !ok {
		return time.Time{}, false
	}
	return utcTime(slot), true
}

func (s *Schedule) firstFrom(from int64) (slot int64, ok bool) {
	s.walk(from, s.horizon(from), func(b batch) bool {
		slot, ok = b.slot(0), true
		return false
	})
	return slot, ok
}

// horizon bounds a search: dates that do not come up in a whole cycle never do.
func (s *Schedule) horizon(from int64) int64 { return max(from, s.start, s.anchor) + gregorianCycle }

func (s *Schedule) isSlot(t int64) (found bool) {
	s.walk(t, t+1, func(batch) bool {
		found = true
		return false
	})
	return found
}

// Following returns the slot of an after_finish schedule that follows a run that ended at end: the delay
// later, rounded up to a millisecond, or else the next moment that the window, hours and calendar allow.
func (s *Schedule) Following(end time.Time) (time.Time, bool) {
	due := end.Add(s.delay).Add(time.Millisecond - 1).Truncate(time.Millisecond).UTC()
	if s.AfterFinish() && s.isSlot(due.Unix()) {
		return due, true
	}
	return s.Next(due)
}

// Span counts the slots in (after, through] and returns the last, or the zero time if there are none.
func (s *Schedule) Span(after, through time.Time) (count int64, last time.Time) {
	s.walkGrid(after, through, func(b batch) {
		count, last = count+b.size(), utcTime(b.last())
	})
	return count, last
}

// Latest returns the last n slots in (after, through], oldest first.
func (s *Schedule) Latest(after, through time.Time, n int) []time.Time {
	var (
		batches []batch
		held    int64
	)
	s.walkGrid(after, through, func(b batch) {
		batches, held = append(batches, b), held+b.size()
		for len(batches) > 0 && held-batches[0].size() >= int64(n) {
			batches, held = batches[1:], held-batches[0].size()
		}
	})
	var slots []time.Time
	for _, b := range slices.Backward(batches) {
		for i := b.size() - 1; i >= 0 && len(slots) < n; i-- {
			slots = append(slots, utcTime(b.slot(i)))
		}
	}
	slices.Reverse(slots)
	return slots
}

// walkGrid visits the slots in (after, through]. An after_finish schedule has none that are known ahead.
func (s *Schedule) walkGrid(after, through time.Time, visit func(batch)) {
	if s.AfterFinish() {
		return
	}
	s.walk(after.Unix()+1, through.Unix()+1, func(b batch) bool {
		visit(b)
		return true
	})
}

// Jitter returns how long to delay the run of a slot: whole milliseconds, less than the schedule's jitter
// and short of the next slot. The same seed and slot always give the same delay.
func (s *Schedule) Jitter(seed uint64, slot time.Time) time.Duration {
	if s.jitter == 0 {
		return 0
	}
	limit := s.jitter
	if next, ok := s.Next(slot); ok && !s.AfterFinish() {
		limit = min(limit, next.Sub(slot))
	}
	choices := uint64(max(1, limit.Milliseconds()))
	return time.Duration(rand.NewPCG(seed, uint64(slot.UnixMilli())).Uint64()%choices) * time.Millisecond
}

// MinGap returns the shortest real time between two slots, over the 28 years of slots that follow from:
// long enough for every arrangement of weekdays and leap years. A clock change counts, so a daily slot
// can be 23 hours from the next. It is the delay for after_finish, and the longest Duration if fewer than
// two slots are left.
func (s *Schedule) MinGap(from time.Time) time.Duration {
	if s.AfterFinish() {
		return s.delay
	}
	const (
		solarCycle = 28 * 366 * secondsPerDay
		longest    = int64(math.MaxInt64 / time.Second)
	)
	var (
		gap, first, previous = longest, int64(endOfTime), int64(-endOfTime)
		measured             = map[[2]int64]bool{} // Most days are the same part of the pattern.
	)
	s.walk(from.Unix(), s.horizon(from.Unix()), func(b batch) bool {
		if part := [2]int64{b.lo, b.hi}; !measured[part] {
			gap, measured[part] = min(gap, b.minGap()), true
		}
		gap, first, previous = min(gap, b.slot(0)-previous), min(first, b.slot(0)), b.last()
		return gap > 1 && (gap == longest || previous < first+solarCycle)
	})
	if gap == longest {
		return math.MaxInt64
	}
	return time.Duration(gap) * time.Second
}
