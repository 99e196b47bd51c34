package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

func tidy(text string) string    { return strings.Join(strings.Fields(text), " ") }
func keyword(text string) string { return strings.ToLower(tidy(text)) }

func join(words []string, conjunction string) string { return english.WordSeries(words, conjunction) }

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// every gives "every week" or "every 2 weeks".
func every(n int, noun string) string {
	if n == 1 {
		return "every " + noun
	}
	return fmt.Sprintf("every %d %ss", n, noun)
}

func didYouMean(word string, candidates []string) string {
	if nearest, ok := suggest.Nearest(word, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// timeOfDay writes a wall time as 09:00, with seconds only if it has any.
func timeOfDay(wall int64) string {
	return strings.TrimSuffix(utcTime(wall).Format(time.TimeOnly), ":00")
}

func each[T any](items []T, write func(T) string) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = write(item)
	}
	return words
}

// runs splits sorted numbers into runs of consecutive ones.
func runs(numbers []int) (all [][]int) {
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		all, numbers = append(all, numbers[:n]), numbers[n:]
	}
	return all
}

// ranges names sorted numbers, shortening three or more in a row to the first, a link and the last.
func ranges(numbers []int, link string, name func(int) string) (words []string) {
	for _, run := range runs(numbers) {
		if len(run) < 3 {
			words = append(words, each(run, name)...)
		} else {
			words = append(words, name(run[0])+link+name(run[len(run)-1]))
		}
	}
	return words
}

// list gives "1, 3 and 5 to 9".
func list(numbers []int, name func(int) string) string {
	return join(ranges(numbers, " to ", name), "and")
}

// cronList gives "1,3,5-9".
func cronList(numbers []int) string { return strings.Join(ranges(numbers, "-", strconv.Itoa), ",") }

func weekdayName(n int) string { return time.Weekday(n % 7).String() }
func monthName(n int) string   { return time.Month(n).String() }

// weekdayWords lists weekdays from Monday.
func weekdayWords(weekdays set) string { return list(sundayLast(weekdays), weekdayName) }

func sundayLast(weekdays set) []int { return (weekdays&^1 | weekdays&1<<7).members() }

var positionNames = []string{"first", "second", "third", "fourth", "fifth"}

func positionWords(n int) string {
	switch {
	case n == fromEnd:
		return "last"
	case n <= len(positionNames):
		return positionNames[n-1]
	default:
		return humanize.Ordinal(n)
	}
}

// parsePosition reads first, 1st, 1 or last.
func parsePosition(word string) (int, bool) {
	if word == "last" {
		return fromEnd, true
	}
	if i := slices.Index(positionNames, word); i >= 0 {
		return i + 1, true
	}
	n, ok := parseNumber(strings.TrimRight(word, "stndrh"))
	return n, ok && n >= 1 && (word == strconv.Itoa(n) || word == humanize.Ordinal(n) || word == fmt.Sprintf("%02d", n))
}

// parseNumber reads digits alone, with no sign.
func parseNumber(word string) (int, bool) {
	n, err := strconv.ParseUint(word, 10, 31)
	return int(n), err == nil
}

func parseWeekday(word string) (int, bool) { return parseName(word, 0, 6, weekdayName) }
func parseMonth(word string) (int, bool)   { return parseName(word, 1, 12, monthName) }

// parseName finds a name from its first three letters or more, in any case.
func parseName(word string, first, last int, name func(int) string) (int, bool) {
	for n := first; n <= last && len(word) >= 3; n++ {
		if full := name(n); len(word) <= len(full) && strings.EqualFold(word, full[:len(word)]) {
			return n, true
		}
	}
	return 0, false
}

// parseWeekdays reads a weekday or a range of them, such as mon-fri.
func parseWeekdays(text string) (set, error) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	from, fromOK := parseWeekday(tidy(first))
	to, toOK := parseWeekday(tidy(last))
	if !fromOK || !toOK {
		return 0, fmt.Errorf("%.60q is not a day of the week (mon to sun) or a range such as mon-fri", text)
	}
	weekdays := only(to)
	for d := from; d != to; d = (d + 1) % 7 {
		weekdays |= only(d)
	}
	return weekdays, nil
}
