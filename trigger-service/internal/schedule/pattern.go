package schedule

import "slices"

// pattern is an increasing series of seconds from some origin. It can be counted and indexed without
// being listed, which is what makes a year of slots cheap.
type pattern interface {
	// before counts the members less than second.
	before(second int64) int64
	// nth returns a member, counting from 0.
	nth(i int64) int64
}

// stride is the pattern 0, n, 2n and so on.
type stride int64

// once is a stride whose second member is past the end of time.
const once = stride(1 << 40)

func (s stride) before(second int64) int64 { return (max(second, 0) + int64(s) - 1) / int64(s) }
func (s stride) nth(i int64) int64         { return i * int64(s) }

// clock is a pattern of times of day: the same seconds in each of some minutes. Both lists are sorted.
type clock struct {
	minutes []int16 // Since midnight.
	seconds []int16
}

func newClock(hours, minutes, seconds []int) *clock {
	c := &clock{minutes: make([]int16, 0, len(hours)*len(minutes))}
	for _, hour := range hours {
		for _, minute := range minutes {
			c.minutes = append(c.minutes, int16(hour*60+minute))
		}
	}
	for _, second := range seconds {
		c.seconds = append(c.seconds, int16(second))
	}
	return c
}

func (c *clock) before(second int64) int64 {
	second = min(max(second, 0), secondsPerDay)
	minutes, inMinute := slices.BinarySearch(c.minutes, int16(second/60))
	seconds := 0
	if inMinute {
		seconds, _ = slices.BinarySearch(c.seconds, int16(second%60))
	}
	return int64(minutes*len(c.seconds) + seconds)
}

func (c *clock) nth(i int64) int64 {
	perMinute := int64(len(c.seconds))
	return int64(c.minutes[i/perMinute])*60 + int64(c.seconds[i%perMinute])
}

func (c *clock) inEveryHour() bool {
	var seen set
	for _, minute := range c.minutes {
		seen |= 1 << (minute / 60)
	}
	return seen == 1<<24-1
}

// batch is a run of slots: the members of a pattern from index lo up to hi, laid out from origin.
type batch struct {
	pattern        pattern
	origin, lo, hi int64
}

// between returns the batch of the instants in [from, to). It may be empty.
func between(p pattern, origin, from, to int64) batch {
	lo := p.before(from - origin)
	return batch{p, origin, lo, max(lo, p.before(to-origin))}
}

func single(t int64) batch { return batch{stride(1), t, 0, 1} }

func (b batch) size() int64        { return b.hi - b.lo }
func (b batch) slot(i int64) int64 { return b.origin + b.pattern.nth(b.lo+i) }
func (b batch) last() int64        { return b.slot(b.size() - 1) }

// minGap returns the shortest distance between neighbours, or endOfTime for a lone slot.
func (b batch) minGap() int64 {
	size := b.size()
	if _, even := b.pattern.(stride); even {
		size = min(size, 2)
	}
	gap := int64(endOfTime)
	for i := int64(1); i < size && gap > 1; i++ {
		gap = min(gap, b.slot(i)-b.slot(i-1))
	}
	return gap
}
