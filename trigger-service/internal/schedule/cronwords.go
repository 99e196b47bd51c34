package schedule

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	everyDay     set = 1<<32 - 2
	everyMonth   set = 1<<13 - 2
	everyWeekday set = 1<<7 - 1

	maxTimesSpelledOut = 6
)

// words reads the expression aloud from the values it matches, so that every spelling reads the same.
func (e *expression) words() string {
	times, fixed := e.timeWords()
	on := e.dateWords()
	if fixed && !strings.HasPrefix(on, "on ") {
		times = "every day " + times
	}
	return tidy(times + " " + on)
}

// timeWords also reports whether it spelled out a few fixed times.
func (e *expression) timeWords() (string, bool) {
	seconds, minutes, hours := e.seconds.members(), e.minutes.members(), e.hours.members()
	hourStep, minuteStep, secondStep := evenStep(hours, 24), evenStep(minutes, 60), evenStep(seconds, 60)
	if len(hours)*len(minutes)*len(seconds) <= maxTimesSpelledOut {
		return "at " + clockWords(e.clock()), true
	}

	var words string
	onTheMinute := e.seconds == only(0)
	switch {
	case minuteStep == 1 && secondStep > 0:
		return every(secondStep, "second") + hourWords(hours, 0, 59), false
	case minuteStep > 0:
		words = every(minuteStep, "minute") + hourWords(hours, 0, minutes[len(minutes)-1])
	case hourStep > 0:
		words = every(hourStep, "hour") + pastTheHour(minutes)
	case len(minutes) == 1 && len(runs(hours)) == len(hours):
		words = "at " + clockWords(newClock(hours, minutes, []int{0}))
	case len(minutes) == 1:
		words = "every hour" + hourWords(hours, minutes[0], minutes[0])
	default:
		words = "every hour" + pastTheHour(minutes) + "," + hourWords(hours, minutes[0], minutes[len(minutes)-1])
	}
	switch {
	case onTheMinute:
		return words, false
	case secondStep > 0:
		return words + ", " + every(secondStep, "second") + " of that minute", false
	}
	return words + ", at " + plural(len(seconds), "second") + " " + list(seconds, strconv.Itoa), false
}

// evenStep returns n if the values are 0, n, 2n and so on, evenly round a field, or else 0.
func evenStep(values []int, size int) int {
	step := size / len(values)
	for i, value := range values {
		if value != i*step {
			return 0
		}
	}
	if len(values) == 1 || step*len(values) != size {
		return 0
	}
	return step
}

func clockWords(c *clock) string {
	times := make([]string, c.before(secondsPerDay))
	for i := range times {
		times[i] = timeOfDay(c.nth(int64(i)))
	}
	return join(times, "and")
}

func pastTheHour(minutes []int) string {
	if len(minutes) == 1 && minutes[0] == 0 {
		return ""
	}
	return " at " + list(minutes, func(minute int) string { return fmt.Sprintf(":%02d", minute) })
}

// hourWords gives " from 09:00 to 17:45", or nothing for the whole day.
func hourWords(hours []int, firstMinute, lastMinute int) string {
	if len(hours) == 24 {
		return ""
	}
	return " " + join(each(runs(hours), func(run []int) string {
		from, to := fmt.Sprintf("%02d:%02d", run[0], firstMinute), fmt.Sprintf("%02d:%02d", run[len(run)-1], lastMinute)
		if from == to {
			return "at " + from
		}
		return "from " + from + " to " + to
	}), "and")
}

func (e *expression) dateWords() string {
	named := func(special namedDates) string { return special.words }
	ofMonth := append(each(e.specialDays, named), each(e.specialWeekdays, named)...)
	if e.days != 0 && e.days != everyDay {
		ofMonth = append([]string{"the " + list(e.days.members(), humanize.Ordinal)}, ofMonth...)
	}
	var weekdays string
	if e.weekdays != everyWeekday {
		weekdays = weekdayWords(e.weekdays)
	}
	if e.eitherDay && (e.days == everyDay || e.weekdays == everyWeekday) {
		ofMonth, weekdays = nil, ""
	}
	months, inMonths := "every month", ""
	if e.months != everyMonth {
		months = list(e.months.members(), monthName)
		inMonths = " in " + months
	}

	days := "on " + join(ofMonth, "and") + " of " + months
	switch {
	case len(ofMonth) == 0 && weekdays == "":
		days = strings.TrimSpace(inMonths)
	case len(ofMonth) == 0:
		days = "on " + weekdays + inMonths
	case weekdays == "":
	case e.eitherDay || len(e.specialWeekdays) > 0:
		days += ", and also on " + weekdays + inMonths
	default:
		days += ", but only on " + weekdays
	}
	return days + yearWords(e.years)
}

func yearWords(years []int) string {
	if years == nil {
		return ""
	}
	words := ranges(years, " to ", strconv.Itoa)
	if n := len(years); len(words) > maxTimesSpelledOut {
		step, even := years[1]-years[0], true
		for i, year := range years {
			even = even && year == years[0]+i*step
		}
		if even {
			return fmt.Sprintf(" %s from %d to %d", every(step, "year"), years[0], years[n-1])
		}
	}
	return " in " + join(words, "and")
}
