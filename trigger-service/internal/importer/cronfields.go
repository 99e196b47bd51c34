package importer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// cronField is one of the five fields that crontab and Kubernetes share.
type cronField struct {
	first, last int
	names       []string
}

const dayField, weekdayField = 2, 4

var cronFields = []cronField{
	{first: 0, last: 59},
	{first: 0, last: 23},
	{first: 1, last: 31},
	{first: 1, last: 12, names: strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	{first: 0, last: 6, names: strings.Fields("sun mon tue wed thu fri sat")},
}

func (f cronField) value(word string) (int, bool) {
	if i := slices.Index(f.names, strings.ToLower(word[:min(len(word), 3)])); i >= 0 {
		return f.first + i, true
	}
	n, err := strconv.Atoi(word)
	return n, err == nil
}

// rewriteItems replaces each item of each field's list.
func rewriteItems(fields []string, rewrite func(cronField, string) string) {
	for i, f := range cronFields {
		items := strings.Split(fields[i], ",")
		for n, item := range items {
			items[n] = rewrite(f, item)
		}
		fields[i] = strings.Join(items, ",")
	}
}

// unixCron settles where Belfry reads five fields otherwise than their source.
// It would wrap a range that runs backwards, and refuse a step wider than its
// field, which in the source gives the first value alone.
func unixCron(fields []string) (text string, err error) {
	rewriteItems(fields, func(f cronField, item string) string {
		bounds, stepText, _ := strings.Cut(item, "/")
		fromText, toText, _ := strings.Cut(bounds, "-")
		from, fromOK := f.value(fromText)
		to, toOK := f.value(toText)
		if endsOnSunday := f.last == 6 && to == 0; fromOK && toOK && from > to && !endsOnSunday {
			err = fmt.Errorf("the range %s runs backwards, which cron does not read as wrapping round; split it in two", bounds)
		}
		if step, _ := strconv.Atoi(stepText); step > f.last-f.first+1 {
			return fmt.Sprint(bounds, "/", f.last-f.first+1)
		}
		return item
	})
	return strings.Join(fields, " "), err
}
