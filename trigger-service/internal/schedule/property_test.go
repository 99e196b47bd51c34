package schedule_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// tick is the resolution of the reference. Every generated time and every zone offset is a multiple of it.
const tick = 15 * time.Minute

// model is a random schedule, as a definition and as the plain facts from which the reference works.
type model struct {
	def      definition.Schedule
	calendar definition.Calendar
	zone     *time.Location

	matches     func(wall time.Time) bool // For cron.
	gap, repeat string
	every       time.Duration
	start, end  time.Time
	open, shut  int // Minutes of the day; equal if there are no hours.
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomField returns a cron field and the test for its values.
func randomField(r *rand.Rand, least, size int) (string, func(int) bool) {
	a, b, step := r.IntN(size), r.IntN(size), 1+r.IntN(3)
	switch r.IntN(4) {
	case 0:
		return "*", func(int) bool { return true }
	case 1:
		return fmt.Sprint("*/", step), func(n int) bool { return (n-least)%step == 0 }
	case 2:
		a %= 4 // The hours in which clocks change.
		return fmt.Sprint(least+a, ",", least+b), func(n int) bool { return n == least+a || n == least+b }
	}
	return fmt.Sprint(least+a, "-", least+b, "/", step), func(n int) bool {
		distance := (n - least - a + size) % size
		return distance <= (b-a+size)%size && distance%step == 0
	}
}

func (m *model) randomCron(r *rand.Rand) {
	minute := pick(r, "0", "30", "15,45", "*/15")
	hour, hourOK := randomField(r, 0, 24)
	day, dayOK := randomField(r, 1, 31)
	weekday, weekdayOK := randomField(r, 0, 7)
	m.def.Cron = strings.Join([]string{minute, hour, day, "*", weekday}, " ")
	m.matches = func(wall time.Time) bool {
		onDay := dayOK(wall.Day()) && weekdayOK(int(wall.Weekday()))
		if day[0] != '*' && weekday[0] != '*' {
			onDay = dayOK(wall.Day()) || weekdayOK(int(wall.Weekday()))
		}
		return onDay && hourOK(wall.Hour()) && (minute == "*/15" || slices.Contains(strings.Split(minute, ","), fmt.Sprint(wall.Minute())))
	}
	allHours := true
	for h := range 24 {
		allHours = allHours && hourOK(h)
	}
	m.gap, m.repeat = "run", "first"
	if minute[0] == '*' || hour[0] == '*' || allHours {
		m.gap, m.repeat = "skip", "both"
	}
	m.def.DST = &definition.DST{Gap: pick(r, "", "", "run", "skip"), Repeat: pick(r, "", "", "first", "last", "both")}
	m.gap, m.repeat = cmp.Or(m.def.DST.Gap, m.gap), cmp.Or(m.def.DST.Repeat, m.repeat)
}

// randomModel returns a schedule and a time a few days before one of its zone's clock changes.
func randomModel(r *rand.Rand) (m model, from time.Time) {
	m.def.Timezone = pick(r, "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Africa/Cairo", "America/Havana",
		"America/Santiago", "America/Nuuk", "Pacific/Chatham", "Antarctica/Troll", "Asia/Kathmandu", "UTC")
	m.zone, _ = schedule.LoadZone(m.def.Timezone)
	from = time.Date(pick(r, 2024, 2027, 2040, 2499, 2500, 7000), time.Month(1+r.IntN(12)), 1, 0, 0, 0, 0, time.UTC)
	if _, change := from.In(m.zone).ZoneBounds(); change.After(from) && change.Year() <= from.Year()+1 && m.def.Timezone != "Asia/Kathmandu" {
		from = change.UTC()
	}
	ticks := func(days int) time.Duration { return time.Duration(r.IntN(days*96)) * tick }
	from = from.Add(-ticks(4))

	m.start, m.end = time.Unix(0, 0), from.AddDate(1, 0, 0)
	if r.IntN(3) == 0 {
		m.start, m.end = from.Add(ticks(3)-48*time.Hour), from.Add(48*time.Hour+ticks(6))
		m.def.Start, m.def.End = m.start.Format(time.RFC3339), m.end.Format(time.RFC3339)
	}
	if m.every = pick(r, 0, 0, 0, 0, tick+ticks(1)/8/tick*tick, 24*time.Hour+ticks(2)); m.every > 0 {
		m.def.Every = m.every.String()
	} else {
		m.randomCron(r)
	}
	if r.IntN(3) == 0 {
		m.open = r.IntN(1440)
		m.shut = (m.open + 1 + r.IntN(1439)) % 1440
		m.def.Hours = fmt.Sprintf("%02d:%02d-%02d:%02d", m.open/60, m.open%60, m.shut/60, m.shut%60)
	}
	if r.IntN(2) == 0 {
		date := func() string { return from.Add(ticks(8)).Format(time.DateOnly) }
		m.calendar = definition.Calendar{Weekend: []string{pick(r, "none", "sat", "sun")}, Holidays: []string{date(), date(), date()}, Workdays: []string{date()}}
		m.def.Calendar, m.def.OnHoliday = "c", "skip"
		if m.every == 0 || m.every >= 24*time.Hour {
			m.def.OnHoliday = pick(r, "skip", "previous", "next")
		}
	}
	return m, from
}

// wall returns the local time at t, as a time in no zone.
func (m *model) wall(t time.Time) time.Time {
	_, offset := t.In(m.zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// land applies the calendar to a local time.
func (m *model) land(wall time.Time) (time.Time, bool) {
	for m.def.Calendar != "" {
		date, weekday := wall.Format(time.DateOnly), strings.ToLower(wall.Weekday().String()[:3])
		if slices.Contains(m.calendar.Workdays, date) || !slices.Contains(m.calendar.Holidays, date) && weekday != m.calendar.Weekend[0] {
			break
		}
		if m.def.OnHoliday == "skip" {
			return wall, false
		}
		wall = wall.AddDate(0, 0, map[string]int{"previous": -1, "next": 1}[m.def.OnHoliday])
	}
	return wall, true
}

// slots is the naive reference: it tries every tick in and around (after, through].
func (m *model) slots(after, through time.Time) (slots []time.Time) {
	var ticks []time.Time
	passes := map[time.Time][]time.Time{} // The instants that show each local time.
	for t := after.AddDate(0, 0, -6); t.Before(through.AddDate(0, 0, 6)); t = t.Add(tick) {
		ticks, passes[m.wall(t)] = append(ticks, t), append(passes[m.wall(t)], t)
	}
	fire := func(wall time.Time, gap, repeat string) {
		for limit := wall.Add(3 * time.Hour); passes[wall] == nil && gap == "run" && wall.Before(limit); {
			wall = wall.Add(tick)
		}
		for i, t := range passes[wall] {
			if repeat == "both" || repeat == "first" && i == 0 || repeat == "last" && i == len(passes[wall])-1 {
				slots = append(slots, t)
			}
		}
	}
	for _, t := range ticks {
		switch {
		case m.every == 0 && m.matches(t): // Here the tick stands for a local time, which may not exist.
			if wall, ok := m.land(t); ok {
				fire(wall, m.gap, m.repeat)
			}
		case m.every > 0 && !t.Before(m.start) && (t.Unix()-m.start.Unix())%int64(m.every.Seconds()) == 0:
			if wall, ok := m.land(m.wall(t)); wall != m.wall(t) {
				fire(wall, "run", "first")
			} else if ok {
				slots = append(slots, t)
			}
		}
	}
	slices.SortFunc(slots, time.Time.Compare)
	return slices.DeleteFunc(slices.Compact(slots), func(t time.Time) bool {
		minute := m.wall(t).Hour()*60 + m.wall(t).Minute()
		shut := m.open != m.shut && (minute-m.open+1440)%1440 >= (m.shut-m.open+1440)%1440
		return shut || !t.After(after) || t.After(through) || t.Before(m.start) || !t.Before(m.end)
	})
}

func TestRandomSchedulesMatchANaiveReference(t *testing.T) {
	elsewhere := time.FixedZone("", 8*3600)
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		m, after := randomModel(r)
		through := after.AddDate(0, 0, 6)
		want := m.slots(after, through)
		about := fmt.Sprintf("seed %d: %+v %+v %+v after %s", seed, m.def, m.def.DST, m.calendar, after)

		cal, problems := schedule.CompileCalendar(m.calendar)
		require.Empty(t, problems, about)
		s, problems := schedule.Compile(m.def, cal)
		if problems != nil {
			require.ErrorContains(t, problems, "never fires", about)
			require.Empty(t, want, about)
			continue
		}

		got := slices.DeleteFunc(upcoming(s, after.In(elsewhere), len(want)+1), through.Before)
		require.True(t, slices.Equal(want, got), "%s\nwant %v\ngot  %v", about, want, got)

		count, last := s.Span(after, through)
		require.EqualValues(t, len(want), count, about)
		require.True(t, count == 0 && last.IsZero() || last.Equal(want[count-1]), about)
		n := r.IntN(len(want) + 3)
		require.True(t, slices.Equal(want[max(0, len(want)-n):], s.Latest(after, through, n)), about)

		for probe := after.Add(tick); probe.Before(through); probe = probe.Add(tick * time.Duration(1+r.IntN(8))) {
			_, isSlot := slices.BinarySearchFunc(want, probe, time.Time.Compare)
			why := s.WhyNot(probe)
			require.True(t, isSlot == (why == ""), "%s at %s: %s", about, probe, why)
			require.False(t, s.Excludes(probe) && (isSlot || why == "the schedule has no slot then"), "%s at %s", about, probe)
		}
	}
}
