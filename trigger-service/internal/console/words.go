package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// clock is a time in the reader's zone, with as much of the date as differs from today's.
func (v *visit) clock(t time.Time) string {
	t, now := t.In(v.zone), v.now.In(v.zone)
	switch {
	case t.Year() != now.Year():
		return strings.TrimSuffix(t.Format("2 Jan 2006, 15:04:05"), ":00")
	case t.YearDay() != now.YearDay():
		return strings.TrimSuffix(t.Format("Mon 2 Jan, 15:04:05"), ":00")
	}
	return t.Format(time.TimeOnly)
}

// inZone is a time on a schedule's own clock, or nothing if that is the reader's too.
func (v *visit) inZone(t time.Time, name string) string {
	zone, err := schedule.LoadZone(name)
	if err != nil {
		return ""
	}
	there, here := t.In(zone), t.In(v.zone)
	switch {
	case there.Format(time.DateTime) == here.Format(time.DateTime):
		return ""
	case there.Day() != here.Day():
		return there.Format("Mon 15:04 ") + zone.String()
	}
	return there.Format("15:04 ") + zone.String()
}

func (v *visit) relative(t time.Time) string {
	switch ago := v.now.Sub(t); {
	case ago.Abs() < time.Second:
		return "now"
	case ago > 0:
		return roughly(ago) + " ago"
	default:
		return "in " + roughly(-ago)
	}
}

// roughly gives a duration in its largest unit.
func roughly(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return plural(int(d.Hours()/24), "day")
}

// length gives a duration to about three digits.
func length(d time.Duration) string {
	switch {
	case 0 < d && d < time.Millisecond:
		return "<1 ms"
	case d.Abs() < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d.Abs() < time.Minute:
		return humanize.FtoaWithDigits(d.Seconds(), 1) + " s"
	case d.Abs() < time.Hour:
		return humanize.FtoaWithDigits(d.Minutes(), 1) + " min"
	}
	return humanize.FtoaWithDigits(d.Hours(), 1) + " h"
}

func number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

func plural[N int | int64](n N, thing string) string {
	return number(n) + " " + english.PluralWord(int(n), thing, "")
}

// upTo is plural for a count that stops at a limit.
func upTo(n, limit int, thing string) string {
	if n >= limit {
		return number(limit) + "+ " + thing + "s"
	}
	return plural(n, thing)
}

// sentence turns a message, which the command line would print after a colon, into a sentence.
func sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}

// maxIndented keeps deeply nested JSON, which indenting would swell, as it is.
const maxIndented = 4 << 10

func indented(value json.RawMessage) string {
	var out bytes.Buffer
	if len(value) > maxIndented || json.Indent(&out, value, "", "  ") != nil {
		return string(value)
	}
	return out.String()
}

// dotted joins the words that are not empty.
func dotted(words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " · ")
}
