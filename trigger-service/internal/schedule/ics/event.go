package ics

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	ical "github.com/arran4/golang-ical"
	"github.com/teambition/rrule-go"

	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

var (
	wholeDays = regexp.MustCompile(`^\+?P(?:(\d{1,4})D|(\d{1,3})W|T24H)$`)
	// Chinese holiday calendars mark a make-up working day in its title.
	workdayTitle = regexp.MustCompile(`[补補]班|[(（]班[)）]`)
)

type event struct{ *ical.VEvent }

func (e event) value(name ical.ComponentProperty) string {
	if property := e.GetProperty(name); property != nil {
		return strings.TrimSpace(property.Value)
	}
	return ""
}

// values returns the items of a property that may be repeated and may hold a list.
func (e event) values(name ical.ComponentProperty) (items []string) {
	for _, property := range e.GetProperties(name) {
		for item := range strings.SplitSeq(property.Value, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

// label is the title, as one line of plain text that a calendar accepts.
func (e event) label() string {
	words := strings.FieldsFunc(e.value(ical.ComponentPropertySummary), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	label := []rune(strings.Join(words, " "))
	return strings.TrimSpace(string(label[:min(len(label), schedule.MaxLabelLength)]))
}

func (e event) isWorkday() bool {
	return workdayTitle.MatchString(e.label()) ||
		slices.ContainsFunc(e.values(ical.ComponentPropertyCategories), func(c string) bool { return strings.EqualFold(c, "workday") })
}

// entries lists the event's dates as a calendar writes them. Only a repeating event is cut to [from, through].
func (e event) entries(from, through time.Time, replaced []string) ([]string, error) {
	if strings.EqualFold(e.value(ical.ComponentPropertyStatus), "CANCELLED") {
		return nil, nil
	}
	start, days, err := e.extent()
	if err != nil {
		return nil, err
	}
	starts, err := e.repeats(start, from, through)
	extra, extraErr := parseDates(e.values(ical.ComponentPropertyRdate))
	if e.HasProperty(ical.ComponentPropertyRecurrenceId) {
		replaced = nil // This is the replacement.
	}
	excluded, excludedErr := parseDates(slices.Concat(e.values(ical.ComponentPropertyExdate), replaced))
	if err := cmp.Or(err, extraErr, excludedErr); err != nil {
		return nil, err
	}

	var entries []string
	for _, first := range slices.Concat(starts, extra) {
		if first.Year() < 1970 || slices.ContainsFunc(excluded, first.Equal) {
			continue
		}
		entry := first.Format(time.DateOnly)
		if days > 1 {
			entry += ".." + first.AddDate(0, 0, days-1).Format(time.DateOnly)
		}
		entries = append(entries, strings.TrimSpace(entry+" "+e.label()))
	}
	return entries, nil
}

// extent returns the event's first day and how many it lasts.
func (e event) extent() (start time.Time, days int, err error) {
	if start, err = parseDate(e.value(ical.ComponentPropertyDtStart)); err != nil {
		return start, 0, fmt.Errorf("DTSTART %w", err)
	}
	if text := e.value(ical.ComponentPropertyDtEnd); text != "" {
		// An end is exclusive, but some write the last moment of the last day.
		date, _, lastMoment := strings.Cut(text, "T2359")
		end, err := parseDate(date)
		switch {
		case err != nil:
			return start, 0, fmt.Errorf("DTEND %w", err)
		case end.Before(start):
			return start, 0, errors.New("it ends before it starts")
		case lastMoment:
			end = end.AddDate(0, 0, 1)
		}
		return start, int(end.Sub(start) / (24 * time.Hour)), nil
	}
	text := cmp.Or(e.value(ical.ComponentPropertyDuration), "P1D")
	match := wholeDays.FindStringSubmatch(text)
	if match == nil {
		return start, 0, fmt.Errorf("DURATION %.60q is not whole days, such as P2D", text)
	}
	days, _ = strconv.Atoi(match[1])
	weeks, _ := strconv.Atoi(match[2])
	return start, days + 7*weeks, nil
}

func (e event) repeats(start, from, through time.Time) ([]time.Time, error) {
	text := e.value(ical.ComponentPropertyRrule)
	if text == "" {
		return []time.Time{start}, nil
	}
	option, err := rrule.StrToROption(strings.TrimSuffix(text, ";"))
	if err != nil {
		return nil, fmt.Errorf("RRULE %.60q: %w", text, err)
	}
	if option.Freq > rrule.DAILY || len(option.Byhour)+len(option.Byminute)+len(option.Bysecond) > 0 {
		return nil, fmt.Errorf("RRULE %.60q does not repeat in whole days", text)
	}
	option.Dtstart = start
	if option.Until.IsZero() {
		option.Until = through // The library's own limit is 292 years from the start, and some files start in 1601.
	}
	rule, err := rrule.NewRRule(*option)
	if err != nil {
		return nil, fmt.Errorf("RRULE %.60q: %w", text, err)
	}
	return rule.Between(from, through, true), nil
}

// parseDate reads a date, or midnight on one. The library's own accessors would use the host's zone.
func parseDate(text string) (time.Time, error) {
	date, clock, timed := strings.Cut(strings.TrimSuffix(text, "Z"), "T")
	t, err := time.Parse("20060102", date)
	switch {
	case err != nil:
		return t, fmt.Errorf("%.60q is not a date such as 20271225", text)
	case timed && clock != "000000":
		return t, fmt.Errorf("%.60q has a time of day; a calendar holds whole days, so make the event all-day or remove it", text)
	}
	return t, nil
}

func parseDates(texts []string) ([]time.Time, error) {
	dates := make([]time.Time, len(texts))
	for i, text := range texts {
		var err error
		if dates[i], err = parseDate(text); err != nil {
			return nil, err
		}
	}
	return dates, nil
}
