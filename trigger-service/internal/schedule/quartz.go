package schedule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// namedDates is a choice of days in a month, with its reading, such as "the last Friday".
type namedDates struct {
	dates dates
	words string
}

func withSpecials(plain dates, specials []namedDates) dates {
	for _, special := range specials {
		plain = anyOf(plain, special.dates)
	}
	return plain
}

// takeSpecials splits a day field into the items that read understands and the rest.
func takeSpecials(text string, read func(string) (namedDates, bool)) (rest string, specials []namedDates) {
	entries := strings.Split(text, ",")
	if slices.Contains(entries, "") {
		return text, nil // Left whole, to be refused.
	}
	var plain []string
	for _, entry := range entries {
		if special, ok := read(strings.ToUpper(entry)); ok {
			specials = append(specials, special)
		} else {
			plain = append(plain, entry)
		}
	}
	return strings.Join(plain, ","), specials
}

// specialDay reads L, L-3, 15W, LW and L-3W.
func specialDay(text string) (namedDates, bool) {
	text, nearest := strings.CutSuffix(text, "W")
	backText, countsBack := strings.CutPrefix(text, "L-")
	n, isNumber := parseNumber(backText)
	var pick namedDates
	switch {
	case text == "L" && nearest:
		return namedDates{nearestWeekday(beforeMonthEnd(0)), "the last weekday"}, true
	case text == "L":
		pick = namedDates{beforeMonthEnd(0), "the last day"}
	case countsBack && isNumber && n <= 30:
		pick = namedDates{beforeMonthEnd(n), fmt.Sprintf("the day %d %s before the end", n, plural(n, "day"))}
	case nearest && isNumber && n >= 1 && n <= 31:
		pick = namedDates{numbered(only(n)), "the " + humanize.Ordinal(n)}
	default:
		return pick, false
	}
	if nearest {
		pick = namedDates{nearestWeekday(pick.dates), "the weekday nearest " + pick.words}
	}
	return pick, true
}

// specialWeekday reads 6L and 6#3, with numbers or names, and L, which alone means Saturday.
func specialWeekday(text string) (namedDates, bool) {
	if text == "L" {
		return namedDates{onWeekdays(only(6)), "each Saturday"}, true
	}
	name, ok := strings.CutSuffix(text, "L")
	position := fromEnd
	if !ok {
		var number string
		name, number, _ = strings.Cut(text, "#")
		position, ok = parseNumber(number)
		ok = ok && position >= 1 && position <= 5
	}
	weekday, err := quartzWeekday.value(name)
	if !ok || err != nil {
		return namedDates{}, false
	}
	return nthWeekday(position, weekday-1), true
}

func nthWeekday(position, weekday int) namedDates {
	return namedDates{nthOf(position, onWeekdays(only(weekday))), "the " + positionWords(position) + " " + weekdayName(weekday)}
}

func (e *expression) readYears(text string) error {
	if text == "*" {
		return nil
	}
	items, err := yearField.items(text)
	for _, it := range items {
		if it.last > yearField.max {
			return fmt.Errorf("year %.60q runs backwards; put the earlier year first", text)
		}
		for year := it.first; year <= it.last; year += it.step {
			e.years = append(e.years, year)
		}
	}
	slices.Sort(e.years)
	e.years = slices.Compact(e.years)
	return err
}
