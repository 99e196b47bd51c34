package schedule

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

type unit struct {
	length       time.Duration
	symbol, name string
}

var units = []unit{
	{24 * time.Hour, "d", "day"}, {time.Hour, "h", "hour"}, {time.Minute, "m", "minute"}, {time.Second, "s", "second"},
	{time.Millisecond, "ms", "millisecond"}, {time.Microsecond, "us", "microsecond"}, {time.Nanosecond, "ns", "nanosecond"},
}

var (
	bareNumber   = regexp.MustCompile(`^\d*\.?\d+$`)
	durationForm = regexp.MustCompile(`^(\d*\.?\d+ ?[a-zµ]+ ?)+$`)
	unitSymbols  = strings.NewReplacer(" ", "",
		"weeks", "w", "week", "w", "days", "d", "day", "d", "hours", "h", "hour", "h", "hrs", "h", "hr", "h",
		"minutes", "m", "minute", "m", "mins", "m", "min", "m", "milliseconds", "ms", "millisecond", "ms",
		"seconds", "s", "second", "s", "secs", "s", "sec", "s")
)

// ParseDuration reads a duration as people type it: 90s, 1h30m, 1h 30m, 7d, 500ms or 5 minutes.
// A day is 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	text = tidy(text)
	switch {
	case bareNumber.MatchString(text):
		return 0, fmt.Errorf("%.20q has no unit; write %.20[1]ss for seconds or %.20[1]sm for minutes", text)
	case strings.HasPrefix(text, "-"):
		return 0, fmt.Errorf("%.60q is negative; a duration is 0s or more", text)
	case durationForm.MatchString(text):
		if d, err := str2duration.ParseDuration(unitSymbols.Replace(text)); err == nil {
			return d, nil
		}
	}
	return 0, fmt.Errorf("%.60q is not a duration such as 90s, 1h30m or 7d (units ms, s, m, h, d and w; at most 292 years)", text)
}

// FormatDuration writes a duration in the short form that ParseDuration reads, such as 1h30m or 7d.
func FormatDuration(d time.Duration) string {
	text := strings.Join(inUnits(d.Abs(), func(n int, u unit) string { return fmt.Sprint(n, u.symbol) }), "")
	if d < 0 {
		return "-" + text
	}
	return cmp.Or(text, "0s")
}

func durationWords(d time.Duration) string {
	return strings.Join(inUnits(d, func(n int, u unit) string { return fmt.Sprint(n, " ", plural(n, u.name)) }), " ")
}

func inUnits(d time.Duration, write func(n int, u unit) string) (parts []string) {
	for _, u := range units {
		if d >= u.length {
			parts = append(parts, write(int(d/u.length), u))
			d %= u.length
		}
	}
	return parts
}

var (
	yearLast     = regexp.MustCompile(`^\d\d?[/.-]\d\d?[/.-]\d\d(\d\d)?\b`)
	timeSpelling = strings.NewReplacer("/", "-", " UTC", "Z", " +", "+", " -", "-", " Z", "Z", " ", "T")
	wallLayouts  = []string{"2006-1-2T15:04:05", "2006-1-2T15:04", "2006-1-2"}
	zonedLayouts = []string{"2006-1-2T15:04:05Z07:00", "2006-1-2T15:04Z07:00", "2006-1-2T15:04:05Z0700", "2006-1-2T15:04:05Z07"}
)

// ParseTime reads RFC 3339, 2027-03-01 09:00, 2027-03-01T09:00:00 or a date alone, and returns it in UTC.
// A time with no offset is in loc: on its first pass if a clock change repeats it, and at the end of the
// gap if one removes it.
func ParseTime(text string, loc *time.Location) (time.Time, error) {
	text = tidy(text)
	if yearLast.MatchString(text) {
		return time.Time{}, fmt.Errorf("%.60q is ambiguous, as some put the day first and some the month; write year-month-day, such as 2027-03-01", text)
	}
	spelled := timeSpelling.Replace(strings.ToUpper(text))
	t, ok := parseAny(zonedLayouts, spelled)
	year := t.Year()
	if !ok {
		if t, ok = parseAny(wallLayouts, spelled); !ok {
			return time.Time{}, fmt.Errorf("%.60q is not a valid time such as 2027-03-01 09:00, 2027-03-01 or 2027-03-01T09:00:00+01:00", text)
		}
		year, t = t.Year(), time.Unix(instantOf(t.Unix(), loc), int64(t.Nanosecond()))
	}
	if year < 1970 || t.Unix() >= endOfTime {
		return time.Time{}, fmt.Errorf("%.60q is outside the years 1970 to 9999", text)
	}
	return t.UTC(), nil
}

func parseAny(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
