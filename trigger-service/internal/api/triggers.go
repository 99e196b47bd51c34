package api

import (
	"cmp"
	"context"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

func (r router) triggers() {
	const one = " /jobs/{job}/triggers/{trigger}"

	handle(r, "GET /triggers", "List triggers", func(ctx context.Context, c *service.Caller, in *resource.TriggerQuery) (resource.Page[resource.Trigger], error) {
		return c.Triggers(ctx, *in)
	})

	handle(r, "GET"+one, "Read a trigger", func(ctx context.Context, c *service.Caller, in *resource.TriggerRef) (resource.Trigger, error) {
		return c.Trigger(ctx, *in)
	})

	type put struct {
		resource.TriggerRef
		resource.Condition
		Body definition.Trigger
	}
	handle(r, "PUT"+one, "Put a trigger", func(ctx context.Context, c *service.Caller, in *put) (resource.Trigger, error) {
		if err := cmp.Or(named("name", &in.Body.Name, in.Name), named("owner", &in.Body.Owner, in.Owner)); err != nil {
			return resource.Trigger{}, err
		}
		return c.PutTrigger(ctx, in.Job, in.Body, in.Condition)
	})

	handle(r, "DELETE"+one, "Delete a trigger", func(ctx context.Context, c *service.Caller, in *resource.TriggerRef) (resource.Outcome, error) {
		return c.DeleteTrigger(ctx, *in)
	})

	type pause struct {
		resource.TriggerRef
		Body *resource.Pause
	}
	handle(r, "POST"+one+"/pause", "Pause a trigger", func(ctx context.Context, c *service.Caller, in *pause) (resource.Outcome, error) {
		return c.PauseTrigger(ctx, in.TriggerRef, *cmp.Or(in.Body, &resource.Pause{}))
	})

	handle(r, "POST"+one+"/resume", "Resume a trigger", func(ctx context.Context, c *service.Caller, in *resource.TriggerRef) (resource.Outcome, error) {
		return c.ResumeTrigger(ctx, *in)
	})

	handle(r, "POST /preview", "Preview a trigger", func(ctx context.Context, c *service.Caller, in *withBody[resource.PreviewRequest]) (resource.Preview, error) {
		return c.Preview(ctx, in.Body)
	})

	type erase struct {
		Owner string `query:"owner"`
	}
	handle(r, "DELETE /owner", "Erase an owner", func(ctx context.Context, c *service.Caller, in *erase) (resource.Erasure, error) {
		return c.EraseOwner(ctx, in.Owner)
	})

	r.calendars()
}

// CalendarPath is exported because huma reads only exported embedded fields.
type CalendarPath struct {
	Calendar string `path:"calendar"`
}

func (r router) calendars() {
	handle(r, "GET /calendars", "List calendars", func(ctx context.Context, c *service.Caller, _ *struct{}) ([]resource.Calendar, error) {
		return c.Calendars(ctx)
	})

	handle(r, "GET /calendars/{calendar}", "Read a calendar", func(ctx context.Context, c *service.Caller, in *CalendarPath) (resource.Calendar, error) {
		return c.Calendar(ctx, in.Calendar)
	})

	type put struct {
		CalendarPath
		resource.Condition
		Body definition.Calendar
	}
	handle(r, "PUT /calendars/{calendar}", "Put a calendar", func(ctx context.Context, c *service.Caller, in *put) (resource.Calendar, error) {
		if err := named("name", &in.Body.Name, in.Calendar); err != nil {
			return resource.Calendar{}, err
		}
		return c.PutCalendar(ctx, in.Body, in.Condition)
	})

	handle(r, "DELETE /calendars/{calendar}", "Delete a calendar", func(ctx context.Context, c *service.Caller, in *CalendarPath) (resource.Outcome, error) {
		return c.DeleteCalendar(ctx, in.Calendar)
	})
}
