package schedule

import (
	"math/bits"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60
	// gregorianCycle is the 400 years after which dates and weekdays repeat.
	gregorianCycle = 146097 * secondsPerDay
	// endOfTime is the start of the year 10000.
	endOfTime = 253402300800
)

// day is a date in no zone, counted from 1970-01-01.
type day int64

func dayOf(wall int64) day { return day((wall - mod(wall, secondsPerDay)) / secondsPerDay) }

func (d day) midnight() int64       { return int64(d) * secondsPerDay }
func (d day) time() time.Time       { return utcTime(d.midnight()) }
func (d day) weekday() time.Weekday { return time.Weekday(mod(int64(d)+int64(time.Thursday), 7)) }
func (d day) String() string        { return d.time().Format(time.DateOnly) }

func utcTime(t int64) time.Time { return time.Unix(t, 0).UTC() }

// mod is the remainder that is never negative.
func mod[T ~int | ~int64](a, n T) T { return (a%n + n) % n }

// month is one month of one year.
type month struct {
	year   int
	name   time.Month
	first  day
	length int
}

func monthOf(d day) month {
	year, name, n := d.time().Date()
	first := d - day(n-1)
	// The day 31 days on is always early in the next month.
	return month{year, name, first, 32 - (first + 31).time().Day()}
}

// day returns the month's nth day, counting from 1.
func (m month) day(n int) day { return m.first + day(n-1) }

// all is the set of the month's day numbers.
func (m month) all() set { return 1<<(m.length+1) - 2 }

// set holds numbers from 0 to 63.
type set uint64

// only returns the set of n alone, which is empty if n is out of range.
func only(n int) set { return 1 << uint(n) }

func (s set) has(n int) bool { return s&only(n) != 0 }
func (s set) least() int     { return bits.TrailingZeros64(uint64(s)) }

func (s set) members() []int {
	list := make([]int, 0, bits.OnesCount64(uint64(s)))
	for ; s != 0; s &= s - 1 {
		list = append(list, s.least())
	}
	return list
}
