package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas/definition"
)

// compiler fills in a schedule and collects what is wrong with its definition.
type compiler struct {
	*Schedule
	problems definition.Problems
}

// Compile checks a definition and prepares it for use. cal is the calendar that def names, or nil.
// It refuses a schedule that can never fire, but not one whose slots are all in the past.
func Compile(def definition.Schedule, cal *Calendar) (*Schedule, definition.Problems) {
	c := compiler{Schedule: &Schedule{def: tidied(def), end: endOfTime}}
	if c.def.Calendar != "" {
		c.calendar = cal
	}
	kind := c.kind()
	c.movePrefixes()
	c.readZone()
	c.readWindow()
	if kind != "" {
		c.readRecurrence()
	}
	c.readDST()
	c.readHolidayRule()
	if c.def.Jitter != "" {
		var err error
		c.jitter, err = ParseDuration(c.def.Jitter)
		c.check("jitter", err)
	}
	if len(c.problems) == 0 {
		c.refuseNeverFiring(kind)
	}
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	return c.Schedule, nil
}

func tidied(def definition.Schedule) definition.Schedule {
	def = clone(def)
	for _, text := range []*string{
		&def.Cron, &def.Every, &def.At, &def.AfterFinish, &def.Timezone,
		&def.Start, &def.End, &def.Hours, &def.Calendar, &def.Jitter,
	} {
		*text = tidy(*text)
	}
	def.Dialect, def.OnHoliday = keyword(def.Dialect), keyword(def.OnHoliday)
	if def.DST != nil {
		*def.DST = definition.DST{Gap: keyword(def.DST.Gap), Repeat: keyword(def.DST.Repeat)}
		if *def.DST == (definition.DST{}) {
			def.DST = nil
		}
	}
	if def.Plan != nil {
		tidyPlan(def.Plan)
	}
	return def
}

// check notes err, if any, and reports whether all is well.
func (c *compiler) check(field string, err error) bool {
	if err != nil {
		c.problems.Addf(field, "%v", err)
	}
	return err == nil
}

// kind names the one field that says when to fire, or is empty if there is not exactly one.
func (c *compiler) kind() string {
	kinds := []string{"cron", "every", "at", "plan", "after_finish"}
	var given []string
	for i, set := range []bool{c.def.Cron != "", c.def.Every != "", c.def.At != "", c.def.Plan != nil, c.def.AfterFinish != ""} {
		if set {
			given = append(given, kinds[i])
		}
	}
	switch len(given) {
	case 0:
		c.problems.Addf("", "needs a schedule: one of %s", join(kinds, "or"))
	case 1:
		if c.def.Dialect != "" && given[0] != "cron" {
			c.problems.Addf("dialect", "applies only to cron, not to %s", given[0])
		}
		return given[0]
	default:
		c.problems.Addf(given[1], "%s cannot be combined; keep one, or make a trigger for each", join(given, "and"))
	}
	return ""
}

// movePrefixes moves what a cron expression says about its zone or a fixed interval to the proper fields.
func (c *compiler) movePrefixes() {
	first, rest, _ := strings.Cut(c.def.Cron, " ")
	if key, name, _ := strings.Cut(first, "="); rest != "" && name != "" && (key == "CRON_TZ" || key == "TZ") {
		_, err := loadZone(name)
		if err == nil && c.def.Timezone != "" && c.def.Timezone != name {
			err = fmt.Errorf("%s disagrees with timezone %.60q; keep one", first, c.def.Timezone)
		}
		if c.check("cron", err) {
			c.def.Timezone = name
		}
		c.def.Cron = rest
	}
	if interval, ok := strings.CutPrefix(c.def.Cron, "@every "); ok {
		c.def.Cron, c.def.Dialect, c.def.Every = "", "", interval
	}
}

func (c *compiler) readZone() {
	c.def.Timezone = cmp.Or(c.def.Timezone, "UTC")
	var err error
	if c.zone, err = loadZone(c.def.Timezone); !c.check("timezone", err) {
		c.zone = utc // Only so that the other fields can be checked.
	}
}

func (c *compiler) readWindow() {
	if c.def.Start != "" {
		c.start = c.instant("start", c.def.Start, c.start)
	}
	if c.def.End != "" {
		if c.end = c.instant("end", c.def.End, c.end); c.end <= c.start {
			c.problems.Addf("end", "%q is not after the start, %s", c.def.End, c.zone.format(c.start))
		}
	}
	if c.def.Hours != "" {
		var err error
		c.hours, err = parseHours(c.def.Hours)
		c.check("hours", err)
	}
}

// instant reads a time, rounding up so that nothing fires early.
func (c *compiler) instant(field, text string, ifWrong int64) int64 {
	t, err := ParseTime(text, c.zone.location)
	if !c.check(field, err) {
		return ifWrong
	}
	return t.Add(time.Second - 1).Unix()
}

func (c *compiler) readRecurrence() {
	switch {
	case c.def.Cron != "":
		expr, err := parseCron(c.def.Cron, c.def.Dialect)
		if c.oneOf("dialect", c.def.Dialect, dialectUnix, dialectSeconds, dialectQuartz) && c.check("cron", err) {
			c.recurrence, c.def.Dialect = expr.recurrence(), expr.dialect
			c.cron = c.def.Cron
		}
	case c.def.Plan != nil:
		c.readPlan(*c.def.Plan)
	case c.def.Every != "":
		interval, err := ParseDuration(c.def.Every)
		if err == nil && (interval < time.Second || interval%time.Second != 0) {
			err = fmt.Errorf("%q must be a whole number of seconds, at least 1s", c.def.Every)
		}
		if c.check("every", err) {
			c.fireEvery(interval)
		}
	case c.def.At != "":
		at := c.instant("at", c.def.At, 0)
		c.recurrence = recurrence{pattern: once, anchor: at, words: "once, at " + c.zone.format(at)}
	default:
		delay, err := ParseDuration(c.def.AfterFinish)
		if err == nil && delay == 0 {
			err = errors.New("must be longer than 0s")
		}
		if c.check("after_finish", err) {
			c.recurrence = recurrence{pattern: stride(1), delay: delay, words: durationWords(delay) + " after each run ends"}
		}
	}
}

func (c *compiler) fireEvery(interval time.Duration) {
	words := durationWords(interval)
	if strings.Count(words, " ") == 1 {
		words = strings.TrimPrefix(words, "1 ")
	}
	c.recurrence = recurrence{pattern: stride(interval / time.Second), anchor: c.start, words: "every " + words}
}

func (c *compiler) readDST() {
	dst := c.def.DST
	if dst == nil {
		return
	}
	c.oneOf("dst.gap", dst.Gap, gapRun, gapSkip)
	c.oneOf("dst.repeat", dst.Repeat, repeatFirst, repeatLast, repeatBoth)
	c.gap, c.repeat = cmp.Or(dst.Gap, c.gap), cmp.Or(dst.Repeat, c.repeat)
	if c.pattern != nil && !c.onWallClock() {
		c.problems.Addf("dst", "applies only to cron and to plans that follow the clock; this schedule runs in real time")
	}
}

func (c *compiler) readHolidayRule() {
	rule := c.def.OnHoliday
	interval, isInterval := c.pattern.(stride)
	switch {
	case !c.oneOf("on_holiday", rule, holidaySkip, holidayPrevious, holidayNext):
	case c.def.Calendar == "" && rule != "":
		c.problems.Addf("on_holiday", "needs a calendar to say which days are off")
	case c.def.Calendar != "" && rule == "":
		c.problems.Addf("on_holiday", "is required with a calendar: skip, previous or next")
	case c.AfterFinish() && rule == holidayPrevious:
		c.problems.Addf("on_holiday", `"previous" would put a run before the one it follows; use skip or next`)
	case c.moves() && isInterval && interval < secondsPerDay:
		c.problems.Addf("on_holiday", "%q cannot move the slots of an interval shorter than a day; use skip", rule)
	}
}

// oneOf checks a keyword, which may be absent.
func (c *compiler) oneOf(field, value string, allowed ...string) bool {
	if value == "" || slices.Contains(allowed, value) {
		return true
	}
	c.problems.Addf(field, "%.60q is not one of %s%s", value, join(allowed, "or"), didYouMean(value, allowed))
	return false
}

// refuseNeverFiring adds the restrictions one by one, to blame the first that leaves no slot.
func (c *compiler) refuseNeverFiring(kind string) {
	if c.everFires() {
		return
	}
	trial := Schedule{recurrence: c.recurrence, zone: c.zone, end: endOfTime}
	for _, step := range []struct {
		restrict      func()
		field, reason string
	}{
		{func() {}, kind, "no such date and time exists"},
		{func() { trial.hours = c.hours }, "hours", "every slot is outside " + c.def.Hours},
		{func() { trial.calendar, trial.def = c.calendar, c.def }, "calendar", "every slot falls on a day off"},
		{func() { trial.start = c.start }, "start", "every slot is before " + c.def.Start},
		{func() { trial.end = c.end }, "end", "no slot comes before " + c.def.End},
	} {
		if step.restrict(); !trial.everFires() {
			c.problems.Addf(step.field, "%q never fires: %s", cmp.Or(c.def.Cron, c.words), step.reason)
			return
		}
	}
}

func (s *Schedule) everFires() bool {
	_, ok := s.firstFrom(0)
	return ok
}
