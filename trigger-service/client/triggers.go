package client

import (
	"context"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

func (r request) ownedBy(owner string) request {
	r.query = params{"owner": owner}
	return r
}

// Triggers lists triggers by job, owner and name.
func (c *Client) Triggers(ctx context.Context, q resource.TriggerQuery) (resource.Page[resource.Trigger], error) {
	return call[resource.Page[resource.Trigger]](ctx, c, get(params{"job": q.Job, "owner": q.Owner}.paged(q.Paging), "triggers"))
}

// Trigger reads one trigger.
func (c *Client) Trigger(ctx context.Context, ref resource.TriggerRef) (resource.Trigger, error) {
	return call[resource.Trigger](ctx, c, get(nil, "jobs", ref.Job, "triggers", ref.Name).ownedBy(ref.Owner))
}

// PutTrigger creates or replaces a trigger. Putting the same again changes
// nothing. With Paused set to true it is made as a stopped draft.
func (c *Client) PutTrigger(ctx context.Context, job string, def definition.Trigger, condition resource.Condition) (resource.Trigger, error) {
	return call[resource.Trigger](ctx, c, put(def, condition, "jobs", job, "triggers", def.Name).ownedBy(def.Owner))
}

// DeleteTrigger deletes a trigger. Its live runs go on, and its history stays.
func (c *Client) DeleteTrigger(ctx context.Context, ref resource.TriggerRef) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, remove(nil, "jobs", ref.Job, "triggers", ref.Name).ownedBy(ref.Owner))
}

// PauseTrigger stops a trigger.
func (c *Client) PauseTrigger(ctx context.Context, ref resource.TriggerRef, pause resource.Pause) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, post(pause, "jobs", ref.Job, "triggers", ref.Name, "pause").ownedBy(ref.Owner))
}

// ResumeTrigger starts a stopped trigger from now.
func (c *Client) ResumeTrigger(ctx context.Context, ref resource.TriggerRef) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, post(nil, "jobs", ref.Job, "triggers", ref.Name, "resume").ownedBy(ref.Owner))
}

// Preview reads a trigger in plain language and lists its next slots, storing nothing.
func (c *Client) Preview(ctx context.Context, request resource.PreviewRequest) (resource.Preview, error) {
	return call[resource.Preview](ctx, c, post(request, "preview"))
}

// EraseOwner takes one step of deleting an owner's triggers and history. A run
// that is live is cancelled first.
func (c *Client) EraseOwner(ctx context.Context, owner string) (resource.Erasure, error) {
	return call[resource.Erasure](ctx, c, remove(nil, "owner").ownedBy(owner))
}

// Calendars lists the calendars.
func (c *Client) Calendars(ctx context.Context) ([]resource.Calendar, error) {
	return call[[]resource.Calendar](ctx, c, get(nil, "calendars"))
}

// Calendar reads one calendar.
func (c *Client) Calendar(ctx context.Context, name string) (resource.Calendar, error) {
	return call[resource.Calendar](ctx, c, get(nil, "calendars", name))
}

// PutCalendar creates or replaces a calendar, and plans its triggers again.
func (c *Client) PutCalendar(ctx context.Context, def definition.Calendar, condition resource.Condition) (resource.Calendar, error) {
	return call[resource.Calendar](ctx, c, put(def, condition, "calendars", def.Name))
}

// DeleteCalendar deletes a calendar that no trigger uses.
func (c *Client) DeleteCalendar(ctx context.Context, name string) (resource.Outcome, error) {
	return call[resource.Outcome](ctx, c, remove(nil, "calendars", name))
}
