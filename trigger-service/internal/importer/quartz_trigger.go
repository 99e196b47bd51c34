package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// quartzTrigger is a row of TRIGGERS, joined with the row of its type's table.
type quartzTrigger struct {
	Row
	*builder
	place string
}

const repeatForever = -1

var fixedUnits = map[string]time.Duration{"MILLISECOND": time.Millisecond, "SECOND": time.Second, "MINUTE": time.Minute, "HOUR": time.Hour}

func (q quartzTrigger) definition() (t definition.Trigger, err error) {
	t.Misfire, t.MisfireAfter = q.misfire(), "1m"
	switch kind := q.Row["trigger_type"]; kind {
	case "CRON":
		t.Schedule = q.window(quartzCron(q.Row["cron_expression"], q.zone("time_zone_id")))
	case "SIMPLE":
		t.Schedule = q.simple()
	case "CAL_INT":
		t.Schedule, err = q.calendarInterval()
	case "DAILY_I":
		t.Schedule, err = q.dailyInterval()
		if count := q.number("long_prop_1"); count != repeatForever {
			t.MaxRuns = int(max(count+1-q.number("int_prop_2"), 1))
		}
	default:
		err = fmt.Errorf("a trigger of type %s is a serialised Java object", kind)
	}
	return t, err
}

func (q quartzTrigger) zone(column string) string { return cmp.Or(javaZone(q.Row[column]), q.Zone) }

// misfire reads MISFIRE_INSTR, whose numbers mean other things for a simple trigger.
func (q quartzTrigger) misfire() string {
	instruction, simple := q.number("misfire_instr"), q.Row["trigger_type"] == "SIMPLE"
	switch {
	case instruction == -1:
		return "all"
	case !simple && instruction == 2, simple && instruction >= 4, simple && instruction == 0 && q.number("repeat_count") == repeatForever:
		return "skip"
	}
	return "once"
}

var bareStep = regexp.MustCompile(`(^|[\s,])/`)

// quartzCron reads an expression as Quartz does: it passes over a time that the
// clocks skip, and takes the second of two that they repeat.
func quartzCron(text, zone string) definition.Schedule {
	text = strings.Join(strings.Fields(bareStep.ReplaceAllString(text, "$1*/")), " ")
	return definition.Schedule{Cron: text, Dialect: "quartz", Timezone: zone, DST: &definition.DST{Gap: "skip", Repeat: "last"}}
}

// window bounds a wall-clock schedule. Quartz may still fire it at its end time.
func (q quartzTrigger) window(s definition.Schedule) definition.Schedule {
	if start := q.instant("start_time"); start.After(q.Now) {
		s.Start = timestamp(start.Truncate(time.Second))
	}
	if end := q.instant("end_time"); !end.IsZero() {
		s.End = timestamp(end.Truncate(time.Second).Add(time.Second))
	}
	return s
}

// simple ends a counted trigger by the clock, so that what Quartz fires after the import still counts.
func (q quartzTrigger) simple() definition.Schedule {
	start, count := q.instant("start_time"), q.number("repeat_count")
	if count == 0 {
		return definition.Schedule{At: timestamp(start), Timezone: q.Zone}
	}
	interval, end := q.number("repeat_interval"), q.instant("end_time")
	// Programs pass the largest int to mean for ever.
	if span := float64(count) * float64(interval); count != repeatForever && span < farOff {
		if last := time.UnixMilli(start.UnixMilli() + count*interval + 1); end.IsZero() || last.Before(end) {
			end = last
		}
	}
	return q.every(time.Duration(interval)*time.Millisecond, end)
}

// farOff is a thousand years, in milliseconds.
const farOff = 1000 * 365 * 24 * 60 * 60 * 1000

// every fires from the trigger's start until just before end. Slots are whole seconds, so both move up alike.
func (q quartzTrigger) every(interval time.Duration, end time.Time) definition.Schedule {
	start := q.instant("start_time")
	first := start.Add(time.Second - 1).Truncate(time.Second)
	s := definition.Schedule{Every: schedule.FormatDuration(interval), Timezone: q.Zone, Start: timestamp(first)}
	if !end.IsZero() {
		s.End = timestamp(end.Add(first.Sub(start)).Add(time.Second - 1).Truncate(time.Second))
	}
	return s
}

func (q quartzTrigger) calendarInterval() (s definition.Schedule, err error) {
	unit, interval := q.Row["str_prop_1"], q.number("int_prop_1")
	if length, fixed := fixedUnits[unit]; fixed {
		return q.every(length*time.Duration(interval), q.instant("end_time")), nil
	}
	s.Timezone = q.zone("str_prop_2")
	zone, err := schedule.LoadZone(s.Timezone)
	if err != nil {
		return s, err
	}
	next := cmp.Or(q.instant("next_fire_time"), q.instant("start_time")).In(zone)
	on := map[string][]string{"WEEK": {next.Format("Mon")}, "MONTH": {next.Format("2")}, "YEAR": {next.Format("Jan 2")}}
	s.Plan = &definition.Plan{Every: strings.ToLower(unit), Interval: int(interval), On: on[unit], At: []string{next.Format("15:04")}}
	s.Start, s.DST = timestamp(next.Truncate(time.Minute)), &definition.DST{Gap: "run", Repeat: "last"}
	if q.flag("bool_prop_2") {
		s.DST.Gap = "skip"
	}
	if end := q.instant("end_time"); !end.IsZero() {
		s.End = timestamp(end)
	}
	if unit == "MONTH" && next.Day() > 28 {
		q.note(q.place, "it stays on day %d, or the last of a shorter month; Quartz drifts to an earlier day for good", next.Day())
	}
	if next.Second() != 0 {
		return q.withSecond(s, next), nil
	}
	return s, nil
}

// withSecond moves a plan, which knows only minutes, to the second of next.
func (q quartzTrigger) withSecond(s definition.Schedule, next time.Time) definition.Schedule {
	compiled, problems := schedule.Compile(s, nil)
	if len(problems) > 0 {
		return s
	}
	cron, _ := compiled.CronEquivalent()
	if len(strings.Fields(cron)) != len(cronFields) {
		q.lose(q.place, "the seconds of its time; it fires at %s instead of %s", next.Format("15:04"), next.Format("15:04:05"))
		return s
	}
	s.Plan, s.Cron, s.Dialect = nil, fmt.Sprint(next.Second(), " ", cron), "seconds"
	return s
}

// dailyInterval lists the times of a day. They make a cron expression if they are
// the same in every hour and minute, and otherwise a plan.
func (q quartzTrigger) dailyInterval() (s definition.Schedule, err error) {
	step := int(fixedUnits[q.Row["str_prop_1"]].Seconds()) * int(q.number("int_prop_1"))
	from, to := [3]int{0, 0, 0}, [3]int{23, 59, 59}
	// Quartz leaves out the numbers of a bound that is not set.
	_, _ = fmt.Sscanf(q.Row["str_prop_3"], "%d,%d,%d,%d,%d,%d", &from[0], &from[1], &from[2], &to[0], &to[1], &to[2])
	if step <= 0 {
		return s, errors.New("its interval is not a number of seconds, minutes or hours")
	}
	hours, minutes, secs := numbers{}, numbers{}, numbers{}
	var times []string
	for at := secondOfDay(from); at <= min(secondOfDay(to), 24*3600-1); at += step {
		hours[at/3600], minutes[at/60%60], secs[at%60] = true, true, true
		times = append(times, fmt.Sprintf("%02d:%02d", at/3600, at/60%60))
	}
	var days []string
	for day := range strings.SplitSeq(cmp.Or(q.Row["str_prop_2"], "1,2,3,4,5,6,7"), ",") {
		if n, _ := strconv.Atoi(day); n >= 1 && n <= 7 {
			days = append(days, cronFields[weekdayField].names[n-1])
		}
	}
	s = quartzCron(fmt.Sprint(secs, " ", minutes, " ", hours, " ? * ", strings.Join(days, ",")), q.Zone)
	switch {
	case len(hours)*len(minutes)*len(secs) == len(times):
	case len(secs) == 1 && secs[0]:
		s.Cron, s.Dialect, s.Plan = "", "", &definition.Plan{Every: "week", On: days, At: times}
	default:
		err = errors.New("its times of day fit neither a cron expression nor a plan; write it with every and hours")
	}
	return q.window(s), err
}

func secondOfDay(hms [3]int) int { return hms[0]*3600 + hms[1]*60 + hms[2] }

// numbers is a set that prints as a field of a cron expression.
type numbers map[int]bool

func (n numbers) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(slices.Sorted(maps.Keys(n))), "[]"), " ", ",")
}
