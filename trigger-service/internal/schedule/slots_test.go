package schedule_test

import (
	"math"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpanCountsYearsOfSeconds(t *testing.T) {
	const workingDays = 261 - 3 // The weekdays of 2027, less three holidays.
	for _, kind := range []string{`every: 1s`, `cron: "* * * * * *"`} {
		s := compile(t, kind+`, timezone: Europe/Berlin`)
		count, _ := s.Span(at(t, s, "2027-01-01"), at(t, s, "2037-01-01"))
		assert.EqualValues(t, 3653*86400, count)

		s = compile(t, kind+`, timezone: Europe/Berlin, hours: "09:00-17:00", calendar: de, on_holiday: skip`)
		from, to := at(t, s, "2027-01-01"), at(t, s, "2028-01-01")
		count, last := s.Span(from, to)
		assert.EqualValues(t, workingDays*8*3600, count)
		assert.Equal(t, at(t, s, "2027-12-30 16:59:59"), last)
		assert.Equal(t, []time.Time{last.Add(-time.Second), last}, s.Latest(from, to, 2))
	}
}

func TestAfterFinish(t *testing.T) {
	s := compile(t, `after_finish: 5m, hours: "09:00-17:00", calendar: de, on_holiday: next, end: "2027-12-29"`)
	require.True(t, s.AfterFinish())
	for end, want := range map[string]string{
		"2027-12-23 10:00":         "2027-12-23 10:05",
		"2027-12-23 10:00:00.0001": "2027-12-23 10:05:00.001",
		"2027-12-23 08:54:59.5":    "2027-12-23 09:00",
		"2027-12-23 16:55":         "2027-12-28 09:00",
	} {
		got, _ := s.Following(at(t, s, end))
		assert.Equal(t, at(t, s, want), got, end)
	}
	_, ok := s.Following(at(t, s, "2027-12-28 16:58"))
	assert.False(t, ok, "past its end")

	from, to := at(t, s, "2027-01-01"), at(t, s, "2027-02-01")
	count, _ := s.Span(from, to)
	assert.Zero(t, count)
	assert.Empty(t, s.Latest(from, to, 3))
}

func TestJitterIsRepeatableSpreadAndShortOfTheNextSlot(t *testing.T) {
	slot := time.Unix(1800000000, 0)
	assert.Zero(t, compile(t, `every: 1m`).Jitter(1, slot))
	for def, limit := range map[string]time.Duration{
		`every: 1m, jitter: 10s`:        10 * time.Second,
		`every: 1m, jitter: 1h`:         time.Minute,
		`after_finish: 1s, jitter: 30s`: 30 * time.Second,
	} {
		s := compile(t, def)
		bySeed, bySlot := map[time.Duration]bool{}, map[time.Duration]bool{}
		for i := range 300 {
			delay := s.Jitter(uint64(i), slot)
			require.Equal(t, delay, s.Jitter(uint64(i), slot))
			require.True(t, delay >= 0 && delay < limit && delay%time.Millisecond == 0, delay)
			bySeed[delay*10/limit], bySlot[s.Jitter(1, slot.Add(time.Duration(i)*time.Minute))*10/limit] = true, true
		}
		assert.Len(t, bySeed, 10, "every tenth of the range is used")
		assert.Len(t, bySlot, 10)
	}
}

func TestMinGap(t *testing.T) {
	for def, want := range map[string]time.Duration{
		`cron: "0,1 0 1 1 *"`:                        time.Minute,
		`cron: "0 0,23 1,31 * *"`:                    time.Hour,
		`cron: "0 0 29 2 MON"`:                       24 * time.Hour,
		`cron: "@monthly"`:                           28 * 24 * time.Hour,
		`cron: "0 9 * * *", timezone: Europe/Berlin`: 23 * time.Hour,
		`cron: "0 8,9,15 * * *", hours: 09:00-17:00`: 6 * time.Hour,
		`every: 90s`:                                 90 * time.Second,
		`after_finish: 5m`:                           5 * time.Minute,
		`at: "2030-01-01"`:                           math.MaxInt64,
	} {
		assert.Equal(t, want, compile(t, def).MinGap(time.Unix(1800000000, 0)), def)
	}
}

func BenchmarkNext(b *testing.B) {
	for _, zone := range []string{"UTC", "Europe/Berlin"} {
		for name, expr := range map[string]string{
			"5 minutes": "*/5 * * * *", "daily": "0 2 * * *", "office": "0 9-17 * * 1-5", "monthly": "0 0 1 * *", "yearly": "0 0 1 1 *",
		} {
			ours := compile(b, `cron: "`+expr+`", timezone: `+zone)
			theirs, err := cron.ParseStandard(expr)
			require.NoError(b, err)
			run := func(library string, next func(time.Time)) {
				b.Run(zone+"/"+name+"/"+library, func(b *testing.B) {
					for i := int64(0); b.Loop(); i++ {
						next(time.Unix(1800000000+i*7919%(365*86400), 0).In(ours.Location()))
					}
				})
			}
			run("belfry", func(t time.Time) { ours.Next(t) })
			run("robfig", func(t time.Time) { theirs.Next(t) })
		}
	}
}

func BenchmarkSpanOfTenYears(b *testing.B) {
	s := compile(b, `cron: "* * * * * *", timezone: Europe/Berlin, hours: "09:00-17:00", calendar: de, on_holiday: skip`)
	from, to := at(b, s, "2027-01-01"), at(b, s, "2037-01-01")
	for b.Loop() {
		s.Span(from, to)
	}
}
