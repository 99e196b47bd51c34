package schedule

import "time"

// dates picks day numbers from a month. Numbers that the month does not have are ignored.
// The calendar, which may be nil, says what a business day is.
type dates func(m month, cal *Calendar) set

// fromEnd stands for "last" where a position in the month is expected.
const fromEnd = -1

// next returns the first date picked in [from, limit], or else a day past limit.
func (pick dates) next(from, limit day, cal *Calendar) day {
	for from <= limit {
		m := monthOf(from)
		if ahead := (pick(m, cal) & m.all()) >> (from - m.first + 1); ahead != 0 {
			return from + day(ahead.least())
		}
		from = m.day(m.length + 1)
	}
	return from
}

func (pick dates) has(d day, cal *Calendar) bool { return pick.next(d, d, cal) == d }

func anyOf(picks ...dates) dates {
	return func(m month, cal *Calendar) (days set) {
		for _, pick := range picks {
			days |= pick(m, cal)
		}
		return days
	}
}

func both(a, b dates) dates {
	return func(m month, cal *Calendar) set { return a(m, cal) & b(m, cal) }
}

// during keeps the dates of the months that pass a test.
func (pick dates) during(test func(month) bool) dates {
	return func(m month, cal *Calendar) set {
		if !test(m) {
			return 0
		}
		return pick(m, cal)
	}
}

// daysWhere picks the days that pass a test.
func daysWhere(test func(day, *Calendar) bool) dates {
	return func(m month, cal *Calendar) (days set) {
		for n := 1; n <= m.length; n++ {
			if test(m.day(n), cal) {
				days |= only(n)
			}
		}
		return days
	}
}

var businessDays = daysWhere(func(d day, cal *Calendar) bool { return cal.works(d) })

func numbered(days set) dates { return func(month, *Calendar) set { return days } }

// dayOrMonthEnd picks day n, or the last day of a shorter month.
func dayOrMonthEnd(n int) dates {
	return func(m month, _ *Calendar) set { return only(min(n, m.length)) }
}

func beforeMonthEnd(days int) dates {
	return func(m month, _ *Calendar) set { return only(m.length - days) }
}

func onWeekdays(weekdays set) dates {
	const everySeventh = 1<<1 | 1<<8 | 1<<15 | 1<<22 | 1<<29
	return func(m month, _ *Calendar) set {
		firstWeek := (weekdays | weekdays<<7) >> m.first.weekday() & (1<<7 - 1)
		return firstWeek * everySeventh
	}
}

// nthOf picks one of a month's dates by its position, from 1, or fromEnd.
func nthOf(position int, pick dates) dates {
	return func(m month, cal *Calendar) set {
		days := pick(m, cal) & m.all()
		for i := 1; i != position && days != 0; i++ {
			rest := days & (days - 1)
			if rest == 0 && position == fromEnd {
				break
			}
			days = rest
		}
		return only(days.least())
	}
}

// nearestWeekday moves one picked day to the nearest Monday to Friday of the same month.
func nearestWeekday(pick dates) dates {
	return func(m month, cal *Calendar) set {
		n := pick(m, cal).least()
		if !m.all().has(n) {
			return 0
		}
		switch weekday := m.day(n).weekday(); {
		case weekday == time.Saturday && n == 1:
			n += 2
		case weekday == time.Saturday:
			n--
		case weekday == time.Sunday && n == m.length:
			n -= 2
		case weekday == time.Sunday:
			n++
		}
		return only(n)
	}
}
