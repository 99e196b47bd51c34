package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// field is the grammar of one position of a cron expression.
type field struct {
	name     string
	min, max int
	allowed  string
	// named reads a name, giving its distance from min.
	named func(string) (int, bool)
}

var (
	secondField   = field{"second", 0, 59, "0-59", nil}
	minuteField   = field{"minute", 0, 59, "0-59", nil}
	hourField     = field{"hour", 0, 23, "0-23", nil}
	dayField      = field{"day of month", 1, 31, "1-31", nil}
	yearField     = field{"year", 1970, 2199, "1970-2199", nil}
	unixWeekday   = field{"day of week", 0, 6, "0-7 or SUN-SAT", parseWeekday}
	quartzDay     = field{"day of month", 1, 31, "1-31, L, L-3, 15W or LW", nil}
	quartzWeekday = field{"day of week", 1, 7, "1-7 (1 is Sunday), SUN-SAT, FRIL or FRI#3", parseWeekday}
	monthField    = field{"month", 1, 12, "1-12 or JAN-DEC", func(word string) (int, bool) {
		n, ok := parseMonth(word)
		return n - 1, ok
	}}
)

func (f field) size() int { return f.max - f.min + 1 }

func (f field) refuse(text string) error {
	return fmt.Errorf("%s %.60q is not allowed; use %s", f.name, text, f.allowed)
}

func (f field) value(word string) (int, error) {
	n, ok := parseNumber(word)
	if !ok && f.named != nil {
		n, ok = f.named(word)
		n += f.min
	}
	// Where Sunday is 0, it is also 7.
	if sunday := n == 7 && f.max == 6; !ok || n < f.min || n > f.max && !sunday {
		return 0, f.refuse(word)
	}
	return n, nil
}

// item is one entry of a field's list. Its last value passes the field's max if it wraps.
type item struct{ first, last, step int }

func (f field) item(text string) (item, error) {
	bounds, stepText, stepped := strings.Cut(text, "/")
	it := item{f.min, f.max, 1}
	if stepped {
		var ok bool
		if it.step, ok = parseNumber(stepText); !ok || it.step < 1 || it.step > f.size() {
			return it, fmt.Errorf("the step in %s %.60q must be from 1 to %d; for a longer interval use every", f.name, text, f.size())
		}
	}
	if bounds == "*" {
		return it, nil
	}
	firstText, lastText, isRange := strings.Cut(bounds, "-")
	if firstText == "" || isRange && lastText == "" {
		return it, f.refuse(text)
	}
	var err, lastErr error
	it.first, err = f.value(firstText)
	switch {
	case isRange:
		if it.last, lastErr = f.value(lastText); it.last < it.first {
			it.last += f.size()
		}
	case !stepped || it.first > f.max:
		it.last = it.first
	}
	return it, cmp.Or(err, lastErr)
}

func (f field) items(text string) ([]item, error) {
	entries := strings.Split(text, ",")
	if slices.Contains(entries, "") {
		return nil, fmt.Errorf("%s %.60q has an empty list item", f.name, text)
	}
	var items []item
	for _, entry := range entries {
		it, err := f.item(entry)
		if err != nil {
			return nil, err
		}
		items = append(items, it)
	}
	return items, nil
}

// plain rewrites a field for robfig/cron, whose numbering for it starts at base. That library reads no
// range that wraps and no Sunday but 0, and lets through mistakes such as */90 and "1,,2".
func (f field) plain(text string, base int) (string, error) {
	items, err := f.items(text)
	var entries []string
	for _, it := range items {
		first, last := it.first-f.min, it.last-f.min
		for first <= last {
			end := min(last, f.size()-1)
			if first <= end {
				entries = append(entries, strconv.Itoa(base+first)+"-"+strconv.Itoa(base+end)+"/"+strconv.Itoa(it.step))
				first += ((end-first)/it.step + 1) * it.step
			}
			first, last = first-f.size(), last-f.size()
		}
	}
	return strings.Join(entries, ","), err
}
