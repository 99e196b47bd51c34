package job

import (
	"cmp"
	"time"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

const maxPreview = 1000

// Preview reads a trigger in plain language and plans it as if it were saved.
func Preview(request resource.PreviewRequest, calendars Calendars, now time.Time) (resource.Preview, definition.Problems) {
	timing, problems := CompileTiming(request.Trigger, calendars)
	c := checker{problems}
	count := c.number("count", new(cmp.Or(request.Count, 5)), 0, 1, maxPreview)
	if len(c.Problems) > 0 {
		return resource.Preview{}, c.Problems
	}
	if request.After != "" {
		var err error
		if now, err = schedule.ParseTime(request.After, timing.Schedule.Location()); err != nil {
			c.Addf("after", "%v", err)
			return resource.Preview{}, c.Problems
		}
	}
	t := &Trigger{Timing: timing}
	t.Plan(&Job{}, nil, now)
	def := timing.Schedule.Definition()
	preview := resource.Preview{Description: timing.Schedule.Describe(), Next: t.Coming(count), Timezone: def.Timezone, Dialect: def.Dialect}
	preview.Cron, _ = timing.Schedule.CronEquivalent()
	return preview, t.CheckFuture()
}

// CheckFuture refuses a newly planned trigger that has no slot to come.
func (t *Trigger) CheckFuture() (problems definition.Problems) {
	if !t.NextSlot.IsZero() || t.Awaiting || t.exhausted() {
		return nil
	}
	switch def := t.Schedule.Definition(); {
	case def.At != "":
		problems.Addf("at", "%s (%s) has passed, so the trigger would never fire", def.At, def.Timezone)
	case def.End != "":
		problems.Addf("end", "no slot is left before %s (%s), so the trigger would never fire", def.End, def.Timezone)
	default:
		problems.Addf("cron", "%q has no slot in the future, so the trigger would never fire", def.Cron)
	}
	return problems
}

// Coming lists up to n slots from NextSlot on, as Fire would make them.
func (t *Trigger) Coming(n int) []time.Time {
	slots := []time.Time{}
	ahead, j := *t, &Job{}
	for ahead.Schedule != nil && !ahead.NextSlot.IsZero() && len(slots) < n {
		slots = append(slots, ahead.NextSlot)
		ahead.Runs++
		ahead.advance(j, ahead.NextSlot)
	}
	return slots
}
