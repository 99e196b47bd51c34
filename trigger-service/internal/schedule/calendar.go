package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/belfry/belfry/schemas/definition"
)

const (
	// MaxCalendarDays bounds a calendar's holidays, and likewise its make-up working days.
	MaxCalendarDays = 10_000
	// MaxLabelLength bounds the label of a date, in characters.
	MaxLabelLength = 200

	noWeekend             = "none"
	saturdayAndSunday set = 1<<time.Saturday | 1<<time.Sunday
)

// Calendar says which days are working days. It is immutable, so goroutines and schedules may share one.
type Calendar struct {
	def                definition.Calendar
	weekend            set
	holidays, workdays map[day]string // With their labels.
}

// CompileCalendar checks a calendar's days and prepares it for use.
func CompileCalendar(def definition.Calendar) (*Calendar, definition.Problems) {
	var problems definition.Problems
	if def.ICS != "" {
		problems.Addf("ics", "%.200q is a path, which only the command line can read; send its dates as holidays", def.ICS)
	}
	c := &Calendar{def: definition.Calendar{Name: tidy(def.Name), Description: strings.TrimSpace(def.Description)}}
	c.weekend, c.def.Weekend = readWeekend(def.Weekend, &problems)
	c.holidays, c.def.Holidays = readDates("holidays", def.Holidays, &problems)
	c.workdays, c.def.Workdays = readDates("workdays", def.Workdays, &problems)
	if len(problems) > 0 {
		return nil, problems
	}
	return c, nil
}

// Definition returns the normal form: the weekend spelled out, and dates sorted, without repeats.
func (c *Calendar) Definition() definition.Calendar {
	def := c.def
	def.Weekend, def.Holidays, def.Workdays = slices.Clone(def.Weekend), slices.Clone(def.Holidays), slices.Clone(def.Workdays)
	return def
}

// LastDate returns the last date that the calendar lists, as midnight UTC. After it only the weekend is off.
func (c *Calendar) LastDate() (time.Time, bool) {
	var last time.Time
	for _, listed := range []map[day]string{c.holidays, c.workdays} {
		for d := range listed {
			if d.time().After(last) {
				last = d.time()
			}
		}
	}
	return last, !last.IsZero()
}

// works reports whether d is a working day. With no calendar those are Monday to Friday.
func (c *Calendar) works(d day) bool {
	if c == nil {
		return mondayToFriday.has(int(d.weekday()))
	}
	_, workday := c.workdays[d]
	_, holiday := c.holidays[d]
	return workday || !holiday && !c.weekend.has(int(d.weekday()))
}

func (c *Calendar) onOrAfter(d day) day {
	for !c.works(d) {
		d++
	}
	return d
}

func (c *Calendar) onOrBefore(d day) day {
	for !c.works(d) {
		d--
	}
	return d
}

func readWeekend(items []string, problems *definition.Problems) (set, []string) {
	if len(items) == 1 && keyword(items[0]) == noWeekend {
		return 0, []string{noWeekend}
	}
	var weekend set
	if len(items) == 0 {
		weekend = saturdayAndSunday
	}
	for i, item := range items {
		some, err := parseWeekdays(item)
		if err != nil {
			problems.Addf(fmt.Sprintf("weekend[%d]", i), "%v; for no weekend, give %q alone", err, noWeekend)
		}
		weekend |= some
	}
	if weekend == everyWeekday {
		problems.Addf("weekend", "covers all seven days; leave at least one working day")
	}
	return weekend, each(sundayLast(weekend), func(n int) string { return strings.ToLower(weekdayName(n)[:3]) })
}

func readDates(field string, items []string, problems *definition.Problems) (map[day]string, []string) {
	var (
		labels = map[day]string{}
		normal []string
		seen   = map[dateRange]bool{}
		total  day
	)
	for i, item := range items {
		r, err := parseDateRange(tidy(item))
		if err != nil {
			problems.Addf(fmt.Sprintf("%s[%d]", field, i), "%v", err)
			total++
		} else if !seen[r] {
			seen[r], normal, total = true, append(normal, r.String()), total+r.last-r.first+1
		}
		if total > MaxCalendarDays {
			problems.Addf(field, "lists more than %d days", MaxCalendarDays)
			return nil, nil
		}
	}
	// Where entries overlap, the label must not depend on the order in which they were typed.
	for r := range seen {
		for d := r.first; d <= r.last; d++ {
			labels[d] = max(labels[d], r.label)
		}
	}
	return labels, sortedSet(normal)
}

// dateRange is one entry of holidays or workdays. It includes its last day.
type dateRange struct {
	first, last day
	label       string
}

var (
	dateRangeForm = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?: ?(?:\.\.|/|-|–|to) ?(\d{4}-\d\d-\d\d))?(?::? (.+))?$`)
	// A label such as "2027-12-26" or "to 12-26" is a second date gone wrong, and must not pass as text.
	strayDate = regexp.MustCompile(`^(\.\.|(to|-|–) ?\d|\d+[-/]\d+[-/]\d)`)
)

func parseDateRange(text string) (dateRange, error) {
	match := dateRangeForm.FindStringSubmatch(text)
	if match == nil || strayDate.MatchString(match[3]) {
		return dateRange{}, fmt.Errorf("%.60q is not a date such as 2027-12-25 or a range such as 2027-12-24..2027-12-26, with an optional label after it", text)
	}
	first, err := ParseTime(match[1], time.UTC)
	last := first
	if err == nil && match[2] != "" {
		last, err = ParseTime(match[2], time.UTC)
	}
	switch label := match[3]; {
	case err != nil:
		return dateRange{}, fmt.Errorf("%.60q has a date that does not exist or is before 1970", text)
	case last.Before(first):
		return dateRange{}, fmt.Errorf("%.60q ends before it starts", text)
	case utf8.RuneCountInString(label) > MaxLabelLength:
		return dateRange{}, fmt.Errorf("its label is longer than %d characters", MaxLabelLength)
	case !utf8.ValidString(label) || strings.ContainsFunc(label, unicode.IsControl):
		return dateRange{}, errors.New("its label must be plain UTF-8 text, with no control characters")
	default:
		return dateRange{dayOf(first.Unix()), dayOf(last.Unix()), label}, nil
	}
}

func (r dateRange) String() string {
	text := r.first.String()
	if r.last != r.first {
		text += ".." + r.last.String()
	}
	return strings.TrimSpace(text + " " + r.label)
}
