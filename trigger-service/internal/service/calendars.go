package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/store"
	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

// Calendars lists the calendars by name.
func (c *Caller) Calendars(ctx context.Context) ([]resource.Calendar, error) {
	return view(ctx, c, readJobs, showCalendars)
}

func showCalendars(tx *store.Tx) ([]resource.Calendar, error) {
	calendars, err := tx.Calendars(store.NoLock)
	if err != nil {
		return nil, err
	}
	shown := make([]resource.Calendar, len(calendars))
	for i, name := range slices.Sorted(maps.Keys(calendars)) {
		if shown[i], err = showCalendar(tx, calendars[name]); err != nil {
			return nil, err
		}
	}
	return shown, nil
}

func showCalendar(tx *store.Tx, calendar *store.Calendar) (shown resource.Calendar, err error) {
	shown = resource.Calendar{Calendar: calendar.Definition, Source: calendar.Source, Version: version(calendar.Version)}
	if calendar.Compiled != nil {
		if last, ok := calendar.Compiled.LastDate(); ok {
			shown.LastDate = last.Format(time.DateOnly)
		}
	}
	shown.TriggerCount, err = tx.CountTriggers(store.TriggerFilter{Calendar: shown.Name, Limit: store.CountLimit})
	return shown, err
}

func findCalendar(tx *store.Tx, name string) (*store.Calendar, error) {
	calendars, err := tx.Calendars(store.NoLock)
	if err == nil && calendars[name] == nil {
		err = notFound("there is no calendar %.100q%s", name, suggest.Hint(name, calendars))
	}
	return calendars[name], err
}

// Calendar reads one calendar.
func (c *Caller) Calendar(ctx context.Context, name string) (resource.Calendar, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) (resource.Calendar, error) {
		calendar, err := findCalendar(tx, name)
		if err != nil {
			return resource.Calendar{}, err
		}
		return showCalendar(tx, calendar)
	})
}

// PutCalendar creates or replaces a calendar, and plans its triggers again.
func (c *Caller) PutCalendar(ctx context.Context, def definition.Calendar, condition resource.Condition) (resource.Calendar, error) {
	_, err := c.define(ctx, changeAll, func(tx *store.Tx) (*plan, error) {
		calendars, err := tx.Calendars(store.NoLock)
		if err != nil {
			return nil, err
		}
		if err := check(condition, cmp.Or(calendars[def.Name], &store.Calendar{}).Version, "calendar "+def.Name); err != nil {
			return nil, err
		}
		p := newPlan(c.token.Name, stored{calendars: calendars}, tx.Now())
		p.calendar("", def, "")
		return p, invalid(p.problems)
	})
	if err != nil {
		return resource.Calendar{}, err
	}
	return c.Calendar(ctx, def.Name)
}

// DeleteCalendar deletes a calendar that no trigger uses.
func (c *Caller) DeleteCalendar(ctx context.Context, name string) (resource.Outcome, error) {
	_, err := c.define(ctx, changeAll, func(tx *store.Tx) (*plan, error) {
		calendar, err := findCalendar(tx, name)
		p := newPlan(c.token.Name, stored{}, tx.Now())
		p.calendars = []edit[store.Calendar]{{was: calendar}}
		return p, err
	})
	return resource.Outcome{Changed: err == nil}, err
}
