// Package ics reads the days off in an iCalendar file.
package ics

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

const (
	maxFileSize = 8 << 20
	// Repeating events are listed from the start of last year to the end of the tenth year from now.
	yearsBack, yearsAhead = 1, 10
)

// Read returns the holidays and make-up working days of a file. The calendar has no name and no weekend.
func Read(r io.Reader, now time.Time) (definition.Calendar, error) {
	file, err := parse(r)
	if err != nil {
		return definition.Calendar{}, err
	}
	var events []event
	replaced := map[string][]string{} // By UID, the dates of a series that another event moves or cancels.
	for _, e := range file.Events() {
		e := event{e}
		events = append(events, e)
		replaced[e.Id()] = append(replaced[e.Id()], e.values(ical.ComponentPropertyRecurrenceId)...)
	}
	from := time.Date(now.Year()-yearsBack, time.January, 1, 0, 0, 0, 0, time.UTC)
	through := time.Date(now.Year()+yearsAhead, time.December, 31, 0, 0, 0, 0, time.UTC)

	var cal definition.Calendar
	for _, e := range events {
		entries, err := e.entries(from, through, replaced[e.Id()])
		if err != nil {
			return definition.Calendar{}, fmt.Errorf("event %.60q: %w", cmp.Or(e.label(), e.Id()), err)
		}
		list := &cal.Holidays
		if e.isWorkday() {
			list = &cal.Workdays
		}
		if *list = append(*list, entries...); len(*list) > schedule.MaxCalendarDays {
			return definition.Calendar{}, fmt.Errorf("the file lists more than %d days", schedule.MaxCalendarDays)
		}
	}
	if len(cal.Holidays)+len(cal.Workdays) == 0 {
		return cal, errors.New("the file lists no days")
	}
	slices.Sort(cal.Holidays)
	slices.Sort(cal.Workdays)
	cal.Holidays, cal.Workdays = slices.Compact(cal.Holidays), slices.Compact(cal.Workdays)
	return cal, nil
}

func parse(r io.Reader) (*ical.Calendar, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)
	}
	text = bytes.TrimSpace(text)
	file, err := ical.ParseCalendarWithOptions(bytes.NewReader(text), ical.WithUnknownPropertyHandler(ical.AcceptUnknownPropertyHandler))
	switch {
	case err != nil:
		return nil, fmt.Errorf("not a well-formed iCalendar file (one property a line, no trailing blanks): %w", err)
	case !strings.HasSuffix(string(text), "END:VCALENDAR"):
		// The parser accepts a download that stopped between two events.
		return nil, errors.New("the file is empty or cut short: it does not end with END:VCALENDAR")
	}
	return file, nil
}
