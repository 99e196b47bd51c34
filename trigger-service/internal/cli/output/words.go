package output

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Relative is a time as "3m ago" or "in 2h". The zero time is empty.
func Relative(t time.Time) string {
	switch ahead := time.Until(t).Round(time.Second); {
	case t.IsZero():
		return ""
	case ahead == 0:
		return "now"
	case ahead > 0:
		return "in " + roughly(ahead)
	default:
		return roughly(ahead.Abs()) + " ago"
	}
}

func roughly(d time.Duration) string {
	const day, year = 24 * time.Hour, 8766 * time.Hour
	in := func(unit time.Duration, name string) string { return fmt.Sprint(int64(d.Round(unit)/unit), name) }
	switch {
	case d < 2*time.Minute:
		return in(time.Second, "s")
	case d < 2*time.Hour:
		return in(time.Minute, "m")
	case d < 2*day:
		return in(time.Hour, "h")
	case d < 2*year:
		return in(day, "d")
	}
	return in(year, "y")
}

// Moment is a time in full, in its own zone, followed by how far off it is. The zero time is empty.
func Moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format("Mon 2006-01-02 15:04:05 MST") + " (" + Relative(t) + ")"
}

// Took is the time from start to end, or empty unless both are known.
func Took(start, end time.Time) string {
	if start.IsZero() || end.Before(start) {
		return ""
	}
	return end.Sub(start).Round(time.Millisecond).String()
}

// Count is a number and its noun: "1 run", "2,000 runs".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Number is empty for zero, which tables and details then leave out.
func Number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// Bar is a progress bar and its numbers: "[#####...............] 250 of 1,000".
func Bar(done, total int64) string {
	const width = 20
	filled := int(min(max(float64(done)*width/float64(max(total, 1)), 0), width))
	return fmt.Sprintf("[%s%s] %s of %s", strings.Repeat("#", filled), strings.Repeat(".", width-filled), humanize.Comma(done), humanize.Comma(total))
}

// Because joins a state and its reason, if it has one.
func Because(state, reason string) string {
	if reason == "" {
		return state
	}
	return state + " (" + reason + ")"
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command writes words as a line that a POSIX shell reads back as those words.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
