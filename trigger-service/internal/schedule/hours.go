package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const maxHourRanges = 24

// span is the seconds of a day in [from, to).
type span struct{ from, to int64 }

// hours is the times of day when slots count, in order and apart. Nil is the whole day.
type hours []span

var wholeDay = hours{{0, secondsPerDay}}

func (h hours) spans() []span {
	if h == nil {
		return wholeDay
	}
	return h
}

func (h hours) contain(wall int64) bool {
	second := mod(wall, secondsPerDay)
	return slices.ContainsFunc(h.spans(), func(s span) bool { return s.from <= second && second < s.to })
}

func parseHours(text string) (hours, error) {
	if strings.Count(text, ",") >= maxHourRanges {
		return nil, fmt.Errorf("has more than %d ranges", maxHourRanges)
	}
	var spans hours
	for item := range strings.SplitSeq(text, ",") {
		s, err := parseSpan(tidy(item))
		if err != nil {
			return nil, err
		}
		if s.from < s.to {
			spans = append(spans, s)
		} else {
			spans = append(spans, span{s.from, secondsPerDay}, span{0, s.to})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		if last := &merged[len(merged)-1]; s.from <= last.to {
			last.to = max(last.to, s.to)
		} else {
			merged = append(merged, s)
		}
	}
	return merged, nil
}

func parseSpan(text string) (span, error) {
	first, second, ok := strings.Cut(strings.ReplaceAll(text, "–", "-"), "-")
	if !ok {
		return span{}, fmt.Errorf("%.60q is not a range of times, such as 09:00-17:00", text)
	}
	from, err := parseMinuteOfDay(first)
	to := 24 * 60
	if err == nil && tidy(second) != "24:00" {
		to, err = parseMinuteOfDay(second)
	}
	if err == nil && from == to {
		err = fmt.Errorf("%q starts when it ends; leave hours out to allow the whole day", text)
	}
	return span{int64(from) * 60, int64(to) * 60}, err
}

func parseMinuteOfDay(text string) (int, error) {
	for _, layout := range []string{"15:04", "15:04:05", "3:04pm", "3:04 pm", "3pm", "3 pm"} {
		if t, err := time.Parse(layout, keyword(text)); err == nil && t.Second() == 0 {
			return t.Hour()*60 + t.Minute(), nil
		}
	}
	return 0, fmt.Errorf("%.60q is not a time of day in whole minutes, from 00:00 to 23:59", tidy(text))
}
