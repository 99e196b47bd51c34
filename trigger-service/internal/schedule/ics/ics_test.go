package ics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/schedule/ics"
)

// file builds a calendar from events whose lines are separated by "|".
func file(events ...string) string {
	lines := []string{"BEGIN:VCALENDAR", "VERSION:2.0"}
	for _, event := range events {
		lines = append(lines, "BEGIN:VEVENT", event, "END:VEVENT")
	}
	return strings.ReplaceAll(strings.Join(lines, "|")+"|END:VCALENDAR|", "|", "\r\n")
}

func read(text string) (definition.Calendar, error) {
	return ics.Read(strings.NewReader(text), time.Date(2027, 6, 1, 0, 0, 0, 0, time.UTC))
}

func TestEventsBecomeHolidays(t *testing.T) {
	const day = "DTSTART;VALUE=DATE:20271224|"
	for name, c := range map[string]struct{ events, want []string }{
		"one day":            {[]string{day + "DTEND;VALUE=DATE:20271225|SUMMARY:Eve"}, []string{"2027-12-24 Eve"}},
		"no end":             {[]string{day + "SUMMARY:Eve"}, []string{"2027-12-24 Eve"}},
		"exclusive end":      {[]string{day + "DTEND;VALUE=DATE:20271227"}, []string{"2027-12-24..2027-12-26"}},
		"duration":           {[]string{day + "DURATION:P1W"}, []string{"2027-12-24..2027-12-30"}},
		"midnight to 23:59":  {[]string{"DTSTART;TZID=Asia/Tokyo:20271224T000000|DTEND;TZID=Asia/Tokyo:20271225T235959"}, []string{"2027-12-24..2027-12-25"}},
		"folded and escaped": {[]string{day + `SUMMARY:Eve\, of| fice\nshut` + "\x1b"}, []string{"2027-12-24 Eve, office shut"}},
		"cancelled":          {[]string{day + "SUMMARY:On", "DTSTART:20270101|STATUS:CANCELLED"}, []string{"2027-12-24 On"}},
		"extra dates":        {[]string{day + "RDATE;VALUE=DATE:20281222,20291221"}, []string{"2027-12-24", "2028-12-22", "2029-12-21"}},
		"rule with exception": {
			[]string{"DTSTART:20271125|RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=3|EXDATE;VALUE=DATE:20281123"},
			[]string{"2027-11-25", "2029-11-22"},
		},
		"one of a series moved, one cancelled": {
			[]string{
				day + "UID:a|RRULE:FREQ=YEARLY;UNTIL=20291224",
				"UID:a|RECURRENCE-ID;VALUE=DATE:20281224|DTSTART:20281222",
				"UID:a|RECURRENCE-ID;VALUE=DATE:20291224|DTSTART:20291224|STATUS:CANCELLED",
			},
			[]string{"2027-12-24", "2028-12-22"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cal, err := read(file(c.events...))
			require.NoError(t, err)
			assert.Equal(t, c.want, cal.Holidays)
			_, problems := schedule.CompileCalendar(cal)
			assert.Empty(t, problems)
		})
	}
}

func TestEndlessRuleCoversLastYearAndTenAhead(t *testing.T) {
	cal, err := read(file("DTSTART;VALUE=DATE:16010501|RRULE:FREQ=YEARLY"))
	require.NoError(t, err)
	require.Len(t, cal.Holidays, 12)
	assert.Equal(t, "2026-05-01", cal.Holidays[0])
	assert.Equal(t, "2037-05-01", cal.Holidays[11])
}

func TestMakeUpDaysAreWorkdays(t *testing.T) {
	cal, err := read(file("DTSTART:20270206|SUMMARY:春节", "DTSTART:20270214|SUMMARY:春节 补班", "DTSTART:20270220|CATEGORIES:Office,Workday"))
	require.NoError(t, err)
	assert.Equal(t, []string{"2027-02-06 春节"}, cal.Holidays)
	assert.Equal(t, []string{"2027-02-14 春节 补班", "2027-02-20"}, cal.Workdays)
}

func TestHowTheFileWasSavedDoesNotMatter(t *testing.T) {
	text := file("DTSTART:20271003|SUMMARY:Einheit")
	for _, saved := range []string{"\uFEFF" + text, strings.ReplaceAll(text, "\r", ""), strings.TrimSpace(text), "\n" + text + "\n\n"} {
		cal, err := read(saved)
		require.NoError(t, err)
		assert.Equal(t, []string{"2027-10-03 Einheit"}, cal.Holidays)
	}
}

func TestBadFilesAreRefusedWithTheReason(t *testing.T) {
	for want, text := range map[string]string{
		"well-formed iCalendar":  "date,name\n2027-12-25,Christmas\n",
		"cut short":              strings.TrimSuffix(file("DTSTART:20271225"), "END:VCALENDAR\r\n"),
		"lists no days":          file(),
		"larger than 8 MiB":      strings.Repeat("x", 9<<20),
		`event "Party": DTSTART`: file("DTSTART:20271217T180000Z|SUMMARY:Party"),
		"is not a date":          file("DTSTART:20270230"),
		"ends before it starts":  file("DTSTART:20271225|DTEND:20271224"),
		"is not whole days":      file("DTSTART:20271225|DURATION:PT4H"),
		"repeat in whole days":   file("DTSTART:20271225|RRULE:FREQ=SECONDLY"),
		"RRULE":                  file("DTSTART:20271225|RRULE:FREQ=OFTEN"),
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want)
	}
}
