package alert

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

var predicates = map[schemas.Occasion]string{
	schemas.OnFailed: "failed", schemas.OnRecovered: "recovered", schemas.OnSkipped: "skipped",
	schemas.OnExpired: "expired", schemas.OnLate: "ran late", schemas.OnNoWorker: "had no worker",
}

// Compose makes an alert's message. Its summary holds no text but Belfry's own and the names of jobs.
func Compose(a *Alert, totals []schemas.AlertTotal, items []schemas.AlertItem) schemas.Alert {
	slices.SortFunc(totals, func(x, y schemas.AlertTotal) int {
		return slices.Index(schemas.Occasions, x.On) - slices.Index(schemas.Occasions, y.On)
	})
	clauses := make([]string, len(totals))
	for i, total := range totals {
		who := humanize.Comma(int64(total.Jobs)) + " " + english.PluralWord(total.Jobs, "job", "")
		if k := slices.IndexFunc(items, func(item schemas.AlertItem) bool { return item.On == total.On }); k >= 0 && total.Jobs == 1 {
			who = items[k].Job
		}
		clauses[i] = clause(who, total.On, total.Count, total.Jobs)
	}
	return schemas.Alert{Schema: schemas.Version, ID: a.MessageID(), Summary: strings.Join(clauses, "; "), Totals: totals, Items: items}
}

// Trial is the message that tests a channel.
func Trial(channel string, now time.Time) schemas.Alert {
	return schemas.Alert{Schema: schemas.Version, ID: fmt.Sprintf("test_%d", now.UnixMicro()), Summary: "a test of channel " + channel}
}

func clause(who string, on schemas.Occasion, count int64, jobs int) string {
	if count == int64(jobs) {
		return who + " " + predicates[on]
	}
	return who + " " + predicates[on] + " " + humanize.Comma(count) + " times"
}

func headline(m schemas.Alert) string { return "Belfry: " + m.Summary }

// details spells out the latest items, up to most.
func details(m schemas.Alert, most int) string {
	var text strings.Builder
	items := m.Items[max(len(m.Items)-most, 0):]
	for _, item := range items {
		fmt.Fprintf(&text, "%s, at %s", clause(item.Job, item.On, item.Count, 1), item.LastAt.UTC().Format("2006-01-02 15:04:05 UTC"))
		if item.Trigger != "" {
			fmt.Fprintf(&text, " (trigger %s)", item.Trigger)
		}
		text.WriteString("\n")
		if item.Reason != "" {
			fmt.Fprintf(&text, "  %s\n", oneLine(item.Reason))
		}
		if item.RunID != "" {
			fmt.Fprintf(&text, "  belfry run show %s\n", item.RunID)
		}
	}
	more := -len(items)
	for _, total := range m.Totals {
		more += total.Jobs
	}
	if more > 0 {
		fmt.Fprintf(&text, "and %s more\n", humanize.Comma(int64(more)))
	}
	return text.String()
}

const maxLine = 200

// oneLine keeps others' text from posing as lines of Belfry's own.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	return wire.Clip(strings.Join(words, " "), maxLine)
}
