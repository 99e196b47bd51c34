package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas/definition"
)

const (
	maxPlanInterval = 1000
	maxPlanItems    = 366

	mondayToFriday set = 0b0111110
)

var planUnits = []string{"minute", "hour", "day", "weekday", "business_day", "week", "month", "year"}

func tidyPlan(plan *definition.Plan) {
	plan.Every = strings.ReplaceAll(keyword(plan.Every), " ", "_")
	for _, items := range []*[]string{&plan.On, &plan.At} {
		if *items = each(*items, keyword); len(*items) == 0 {
			*items = nil
		}
	}
	if plan.Interval == 1 {
		plan.Interval = 0
	}
}

func (c *compiler) readPlan(plan definition.Plan) {
	known := len(c.problems)
	plan.Interval = cmp.Or(plan.Interval, 1)
	if c.checkPlan(plan); len(c.problems) > known {
		return
	}
	if plan.Every == "minute" || plan.Every == "hour" {
		c.readFrequentPlan(plan)
		return
	}
	on := c.planDates(plan)
	minutes := readEach(c, "plan.at", plan.At, parseMinuteOfDay)
	if len(c.problems) > known {
		return
	}
	at := newClock([]int{0}, sortedSet(minutes), []int{0})
	c.recurrence = onWallClock(on.dates, at, false)
	c.words, c.cron = on.words+" at "+clockWords(at), on.cron.at(at)
}

// checkPlan checks which fields a plan has. Their items are read later.
func (c *compiler) checkPlan(plan definition.Plan) {
	if plan.Every == "" {
		c.problems.Addf("plan.every", "is required: %s", join(planUnits, "or"))
		return
	}
	if !c.oneOf("plan.every", plan.Every, planUnits...) {
		return
	}
	switch {
	case plan.Interval < 1 || plan.Interval > maxPlanInterval:
		c.problems.Addf("plan.interval", "%d is not from 1 to %d", plan.Interval, maxPlanInterval)
	case plan.Interval > 1 && (plan.Every == "weekday" || plan.Every == "business_day"):
		c.problems.Addf("plan.interval", "does not apply to every: %s", plan.Every)
	}
	example, needsOn := map[string]string{"week": "[mon, thu]", "month": "[1, last fri]", "year": "[mar 1]"}[plan.Every]
	switch {
	case needsOn && plan.On == nil:
		c.problems.Addf("plan.on", "is required with every: %s, such as %s", plan.Every, example)
	case !needsOn && plan.On != nil:
		c.problems.Addf("plan.on", "applies only to every: week, month or year")
	case len(plan.On) > maxPlanItems:
		c.problems.Addf("plan.on", "has more than %d items", maxPlanItems)
	}
	switch {
	case plan.Every == "minute" && plan.At != nil:
		c.problems.Addf("plan.at", "does not apply to every: minute; use hours to limit the times of day")
	case plan.Every != "minute" && plan.Every != "hour" && plan.At == nil:
		c.problems.Addf("plan.at", `is required with every: %s, such as ["09:00"]`, plan.Every)
	case len(plan.At) > maxPlanItems:
		c.problems.Addf("plan.at", "has more than %d items", maxPlanItems)
	}
}

// readFrequentPlan reads every N minutes or hours. That keeps to the clock if N divides the hour or the
// day, and is otherwise a fixed interval.
func (c *compiler) readFrequentPlan(plan definition.Plan) {
	n := plan.Interval
	step := strings.TrimSuffix(fmt.Sprint("*/", n), "/1")
	minutes := sortedSet(readEach(c, "plan.at", plan.At, parseMinutePastHour))
	var text, words string
	switch {
	case plan.Every == "minute" && 60%n == 0:
		text = step + " * * * *"
	case plan.Every == "minute":
		c.fireEvery(time.Duration(n) * time.Minute)
		return
	case 24%n == 0:
		text = cmp.Or(cronList(minutes), "0") + " " + step + " * * *"
		if minutes != nil {
			words = pastTheHour(minutes)
		}
	case plan.At != nil:
		c.problems.Addf("plan.at", "needs an interval that divides 24 hours, not %d; use start to set the first slot", n)
		return
	default:
		c.fireEvery(time.Duration(n) * time.Hour)
		return
	}
	if expr, err := parseCron(text, dialectUnix); c.check("plan", err) {
		c.recurrence = expr.recurrence()
		c.words, c.cron = every(n, plan.Every)+words, text
	}
}

func parseMinutePastHour(text string) (int, error) {
	minute, ok := parseNumber(strings.TrimPrefix(text, ":"))
	if !ok || minute > 59 {
		return 0, fmt.Errorf("%.60q is not a minute past the hour, from :00 to :59", text)
	}
	return minute, nil
}

// readEach parses a list, noting each bad item under its index.
func readEach[T any](c *compiler, field string, items []string, parse func(string) (T, error)) (values []T) {
	for i, item := range items {
		if value, err := parse(item); c.check(fmt.Sprintf("%s[%d]", field, i), err) {
			values = append(values, value)
		}
	}
	return values
}

func sortedSet[T cmp.Ordered](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}

// cronDates is the date fields of a plan's cron equivalent. The zero value means that it has none.
type cronDates struct{ days, months, weekdays string }

// at completes the expression, if the times are the same minutes in each of some hours.
func (d cronDates) at(times *clock) string {
	var hours, minutes set
	for _, minute := range times.minutes {
		hours, minutes = hours|only(int(minute/60)), minutes|only(int(minute%60))
	}
	if d == (cronDates{}) || len(hours.members())*len(minutes.members()) != len(times.minutes) {
		return ""
	}
	fields := []string{cronList(minutes.members()), cronList(hours.members()), d.days, d.months, d.weekdays}
	if d.days == "?" || d.weekdays == "?" {
		return "0 " + strings.Join(fields, " ") + " *" // Seven fields can only be Quartz.
	}
	return strings.Join(fields, " ")
}
