package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/robfig/cron/v3"
)

const (
	dialectUnix    = "unix"
	dialectSeconds = "seconds"
	dialectQuartz  = "quartz"

	maxCronLength = 1000
)

var (
	macros = map[string]string{
		"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
		"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
	}
	layouts = map[string]string{
		dialectUnix:    "5 (minute, hour, day of month, month, day of week)",
		dialectSeconds: "6 (second, minute, hour, day of month, month, day of week)",
		dialectQuartz:  "6 or 7 (second, minute, hour, day of month, month, day of week, year)",
	}
	plainParser = cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)
)

// expression is a parsed cron expression.
type expression struct {
	dialect                                         string
	seconds, minutes, hours, days, months, weekdays set
	years                                           []int // Nil for every year.

	specialDays, specialWeekdays []namedDates // Quartz's L, W and #.

	eitherDay     bool // A date need match only one of the two day fields.
	roundTheClock bool // The minute or hour field starts with *.
}

// parseCron reads an expression, working out the dialect if none is given.
func parseCron(text, dialect string) (*expression, error) {
	if len(text) > maxCronLength {
		return nil, fmt.Errorf("is longer than %d characters", maxCronLength)
	}
	if strings.HasPrefix(text, "@") {
		return parseMacro(text, dialect)
	}
	if strings.Contains(text, "=") {
		return nil, fmt.Errorf("%.60q must be one zone prefix and an expression, such as CRON_TZ=Europe/Berlin 0 2 * * *", text)
	}
	fields := strings.Fields(text)
	switch {
	case dialect != "":
		return parseFields(fields, dialect)
	case len(fields) == 5:
		return parseFields(fields, dialectUnix)
	case len(fields) == 6:
		return parseSixFields(fields)
	case len(fields) == 7:
		return parseFields(fields, dialectQuartz)
	}
	return nil, fmt.Errorf("%.60q has %d %s; cron takes %s, 6 with seconds first, or 7 with a year last",
		text, len(fields), plural(len(fields), "field"), layouts[dialectUnix])
}

func parseMacro(text, dialect string) (*expression, error) {
	meaning, ok := macros[strings.ToLower(text)]
	if !ok {
		names := slices.Sorted(maps.Keys(macros))
		return nil, fmt.Errorf("%.60q is not one of %s or @every with a duration%s", text, strings.Join(names, ", "), didYouMean(text, names))
	}
	e, err := parseFields(strings.Fields(meaning), dialectUnix)
	if err == nil {
		e.dialect = cmp.Or(dialect, dialectUnix)
	}
	return e, err
}

// parseSixFields accepts an expression that only one dialect takes, or that both read alike.
func parseSixFields(fields []string) (*expression, error) {
	seconds, secondsErr := parseFields(fields, dialectSeconds)
	quartz, quartzErr := parseFields(fields, dialectQuartz)
	looksQuartz := fields[3] == "?" || fields[5] == "?"
	switch {
	case secondsErr != nil && quartzErr != nil && !looksQuartz:
		return nil, secondsErr
	case secondsErr != nil:
		return quartz, quartzErr
	case quartzErr != nil:
		return seconds, nil
	case seconds.weekdays != quartz.weekdays:
		return nil, fmt.Errorf("%q has two readings; set dialect to seconds for %q, or to quartz for %q",
			strings.Join(fields, " "), seconds.words(), quartz.words())
	case looksQuartz:
		return quartz, nil
	}
	return seconds, nil
}

func parseFields(fields []string, dialect string) (*expression, error) {
	e := &expression{dialect: dialect}
	switch n := len(fields); {
	case dialect == dialectUnix && n == 5:
		fields = append([]string{"0"}, fields...)
	case dialect != dialectUnix && n == 6:
		fields = slices.Clone(fields)
	case dialect == dialectQuartz && n == 7:
		if err := e.readYears(fields[6]); err != nil {
			return nil, err
		}
		fields = slices.Clone(fields[:6])
	default:
		return nil, fmt.Errorf("%.60q has %d %s; the %s dialect takes %s", strings.Join(fields, " "), n, plural(n, "field"), dialect, layouts[dialect])
	}

	days, weekdays := &fields[3], &fields[5]
	for _, text := range []*string{days, weekdays} {
		if *text == "?" {
			*text = "*"
		}
	}
	starred := func(text string) bool { return strings.HasPrefix(text, "*") }
	e.roundTheClock = starred(fields[1]) || starred(fields[2])
	e.eitherDay = !starred(*days) && !starred(*weekdays)

	grammar := []field{secondField, minuteField, hourField, dayField, monthField, unixWeekday}
	if dialect == dialectQuartz {
		if *days != "*" && *weekdays != "*" {
			return nil, errors.New("the quartz dialect cannot restrict both the day of month and the day of week; put ? in one")
		}
		grammar[3], grammar[5] = quartzDay, quartzWeekday
		*days, e.specialDays = takeSpecials(*days, specialDay)
		*weekdays, e.specialWeekdays = takeSpecials(*weekdays, specialWeekday)
	}
	return e, e.readPlain(fields, grammar)
}

// readPlain fills in the sets of the six fields. A day field is empty if all its items were special.
func (e *expression) readPlain(fields []string, grammar []field) error {
	plain := make([]string, len(fields))
	for i, base := range []int{0, 0, 0, 1, 1, 0} {
		var err error
		if plain[i], err = grammar[i].plain(cmp.Or(fields[i], "*"), base); err != nil {
			return err
		}
	}
	parsed, err := plainParser.Parse(strings.Join(plain, " "))
	if err != nil {
		return err
	}
	spec := parsed.(*cron.SpecSchedule)
	e.seconds, e.minutes, e.hours, e.months = set(spec.Second), set(spec.Minute), set(spec.Hour), set(spec.Month)
	if fields[3] != "" {
		e.days = set(spec.Dom)
	}
	if fields[5] != "" {
		e.weekdays = set(spec.Dow)
	}
	return nil
}

func (e *expression) recurrence() recurrence {
	days, weekdays := withSpecials(numbered(e.days), e.specialDays), withSpecials(onWeekdays(e.weekdays), e.specialWeekdays)
	on := both(days, weekdays)
	if e.eitherDay {
		on = anyOf(days, weekdays)
	}
	on = on.during(func(m month) bool {
		return e.months.has(int(m.name)) && (e.years == nil || slices.Contains(e.years, m.year))
	})
	r := onWallClock(on, e.clock(), e.roundTheClock)
	r.words = e.words()
	return r
}

func (e *expression) clock() *clock {
	return newClock(e.hours.members(), e.minutes.members(), e.seconds.members())
}
