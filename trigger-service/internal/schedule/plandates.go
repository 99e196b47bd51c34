package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belfry/belfry/schemas/definition"
)

// planDates is the days of a plan, or of one item of its "on".
type planDates struct {
	namedDates
	cron cronDates
}

// planDates reads a plan of whole days. An interval counts from the day, week, month or year of the
// schedule's start, or else of 1970-01-01.
func (c *compiler) planDates(plan definition.Plan) planDates {
	var first day
	if c.def.Start != "" {
		first = dayOf(c.zone.wall(c.start))
	}
	firstMonth, n := monthOf(first), plan.Interval

	var on planDates
	switch plan.Every {
	case "weekday":
		return planDates{namedDates{onWeekdays(mondayToFriday), "every weekday"}, cronDates{"*", "*", "1-5"}}
	case "business_day":
		on = planDates{namedDates{businessDays, "every business day"}, cronDates{"*", "*", "1-5"}}
		if c.def.Calendar != "" {
			on.cron = cronDates{}
		}
		return on
	case "day":
		on.dates = daysWhere(func(d day, _ *Calendar) bool { return (d-first)%day(n) == 0 })
		on.cron = cronDates{"*", "*", "*"}
	case "week":
		var weekdays set
		for _, some := range readEach(c, "plan.on", plan.On, parseWeekdays) {
			weekdays |= some
		}
		monday := first - day(mod(first.weekday()-time.Monday, 7))
		on.dates = both(onWeekdays(weekdays), daysWhere(func(d day, _ *Calendar) bool { return mod(d-monday, day(7*n)) < 7 }))
		on.words, on.cron = " on "+weekdayWords(weekdays), cronDates{"*", "*", cronList(weekdays.members())}
	case "month":
		on = combine(readEach(c, "plan.on", plan.On, c.parseDayOfMonth))
		on.dates = on.dates.during(func(m month) bool {
			return ((m.year-firstMonth.year)*12+int(m.name-firstMonth.name))%n == 0
		})
		if n > 1 && 12%n == 0 && on.cron != (cronDates{}) {
			on.cron.months = fmt.Sprintf("%d-12/%d", int(firstMonth.name-1)%n+1, n)
		}
	case "year":
		on = combine(readEach(c, "plan.on", plan.On, c.parseDayOfYear))
		on.dates = on.dates.during(func(m month) bool { return (m.year-firstMonth.year)%n == 0 })
	}
	if n > 1 && (plan.Every != "month" || 12%n != 0) {
		on.cron = cronDates{}
	}
	on.words = every(n, plan.Every) + on.words
	return on
}

// combine joins the items of "on". Cron can list plain day numbers in the same months, or the same day in
// several months, but nothing else.
func combine(items []planDates) planDates {
	var (
		picks []dates
		words []string
		cron  cronDates
	)
	for i, item := range items {
		if slices.Contains(words, item.words) {
			continue
		}
		picks, words = append(picks, item.dates), append(words, item.words)
		switch next := item.cron; {
		case i == 0:
			cron = next
		case cron.weekdays == "*" && next.weekdays == "*" && cron.months == next.months:
			cron.days += "," + next.days
		case cron.days != "" && cron.days == next.days && cron.weekdays == next.weekdays && next.months != "*":
			cron.months += "," + next.months
		default:
			cron = cronDates{}
		}
	}
	return planDates{namedDates{anyOf(picks...), " on " + join(words, "and")}, cron}
}

// parseDayOfMonth reads 15, 15th, last day, second tue or last business day.
func (c *compiler) parseDayOfMonth(text string) (planDates, error) {
	word, noun, _ := strings.Cut(strings.ReplaceAll(strings.TrimPrefix(text, "the "), "_", " "), " ")
	n, ok := parsePosition(word)
	weekday, isWeekday := parseWeekday(noun)
	switch {
	case !ok || n > 31:
	case noun == "" || noun == "day":
		return numberedDay(n), nil
	case noun == "business day" && n <= 23:
		on := planDates{namedDates: namedDates{nthOf(n, businessDays), "the " + positionWords(n) + " business day"}}
		if days, ok := map[int]string{1: "1W", fromEnd: "LW"}[n]; ok && c.def.Calendar == "" {
			on.cron = cronDates{days, "*", "?"}
		}
		return on, nil
	case isWeekday && n <= 5:
		suffix := fmt.Sprint("#", n)
		if n == fromEnd {
			suffix = "L"
		}
		return planDates{nthWeekday(n, weekday), cronDates{"?", "*", strings.ToUpper(weekdayName(weekday)[:3]) + suffix}}, nil
	}
	return planDates{}, fmt.Errorf(`%.60q is not a day of the month; use 1 to 31, "last day", "first mon" to "fifth sun", "last fri", "1st business day" to "23rd business day", or "last business day"`, text)
}

func numberedDay(n int) planDates {
	if n == fromEnd || n == 31 {
		return planDates{namedDates{beforeMonthEnd(0), "the last day"}, cronDates{"L", "*", "?"}}
	}
	on := planDates{namedDates{dayOrMonthEnd(n), "the " + humanize.Ordinal(n)}, cronDates{strconv.Itoa(n), "*", "*"}}
	if n > 28 {
		on.words, on.cron = on.words+" (or the last day of February)", cronDates{}
	}
	return on
}

// parseDayOfYear reads mar 1, 1 mar, or any day of the month followed by "of" and a month.
func (c *compiler) parseDayOfYear(text string) (planDates, error) {
	wrong := fmt.Errorf(`%.60q is not a day of the year, such as "mar 1", "fourth thu of nov" or "last business day of dec"`, text)
	words := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return word == "of" })
	var name int
	i := slices.IndexFunc(words, func(word string) (ok bool) {
		name, ok = parseMonth(word)
		return ok
	})
	if i < 0 {
		return planDates{}, wrong
	}
	dayText := strings.Join(slices.Delete(words, i, i+1), " ")
	on, err := c.parseDayOfMonth(dayText)
	if err != nil {
		return on, wrong
	}
	on.words += " of " + monthName(name)
	if n, ok := parsePosition(dayText); ok && n != fromEnd {
		const leapYear = 2000
		switch date := time.Date(leapYear, time.Month(name), n, 0, 0, 0, 0, time.UTC); {
		case date.Day() != n:
			return on, fmt.Errorf("%q does not exist: %s has no day %d", text, monthName(name), n)
		case date.Month() == time.February && n == 29:
			on.words, on.cron = "the last day of February", cronDates{"L", "*", "?"}
		default:
			on.words, on.cron = date.Format("2 January"), cronDates{strconv.Itoa(n), "*", "*"}
		}
	}
	on.dates = on.dates.during(func(m month) bool { return int(m.name) == name })
	if on.cron != (cronDates{}) {
		on.cron.months = strconv.Itoa(name)
	}
	return on, nil
}
