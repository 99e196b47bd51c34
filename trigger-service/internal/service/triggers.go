package service

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Triggers lists triggers by job, owner and name.
func (c *Caller) Triggers(ctx context.Context, q resource.TriggerQuery) (resource.Page[resource.Trigger], error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (p resource.Page[resource.Trigger], err error) {
		filter := store.TriggerFilter{Limit: pageSize(q.Paging) + 1}
		if filter.Jobs, err = c.scopeIDs(tx, q.Job); err != nil {
			return p, err
		}
		var reachable bool
		if filter.Owner, reachable = c.ownerFilter(q.Owner); !reachable {
			filter.Jobs = []int64{}
		}
		if err := decodeCursor(q.Cursor, &filter.After); err != nil {
			return p, err
		}
		triggers, err := tx.FindTriggers(filter)
		if err != nil {
			return p, err
		}
		jobs, err := tx.Jobs(each(triggers, func(t *job.Trigger) int64 { return t.JobID }), store.NoLock)
		if err != nil {
			return p, err
		}
		return page(triggers, filter.Limit-1,
			func(t *job.Trigger) string { return encodeCursor(store.KeyOf(t)) },
			func(t *job.Trigger) resource.Trigger { return showTrigger(t, jobs[t.JobID], 1) }), nil
	})
}

func encodeCursor(place any) string {
	return base64.RawURLEncoding.EncodeToString(wire.MustMarshal(place))
}

func decodeCursor(cursor string, place any) error {
	if data, err := base64.RawURLEncoding.DecodeString(cursor); cursor != "" && (err != nil || json.Unmarshal(data, place) != nil) {
		return errBadCursor
	}
	return nil
}

const slotsShown = 5

func showTrigger(t *job.Trigger, j *job.Job, slots int) resource.Trigger {
	shown := resource.Trigger{
		Job: j.Name, Trigger: t.Definition(), State: string(t.State(j)), Reason: t.Trouble(j),
		Filed: t.Filed, Version: version(t.Version), LastSlot: t.LastSlot,
	}
	if pause := cmp.Or(t.Pause, j.Pause); pause != nil && t.State(j) == job.TriggerPaused {
		shown.Reason, slots = pause.String(), 0
	}
	if shown.Next = t.Coming(slots); t.Schedule != nil {
		shown.Description = t.Schedule.Describe()
	}
	return shown
}

// Trigger reads one trigger.
func (c *Caller) Trigger(ctx context.Context, ref resource.TriggerRef) (resource.Trigger, error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (resource.Trigger, error) {
		j, t, err := c.trigger(tx, ref, store.NoLock, store.NoLock)
		if err != nil {
			return resource.Trigger{}, err
		}
		return showTrigger(t, j, slotsShown), nil
	})
}

func (c *Caller) trigger(tx *store.Tx, ref resource.TriggerRef, jobLock, lock store.Lock) (*job.Job, *job.Trigger, error) {
	j, err := c.job(tx, ref.Job, jobLock)
	if err != nil {
		return nil, nil, err
	}
	owner, reachable := c.owner(ref.Owner)
	key := store.TriggerKey{Job: j.ID, Owner: owner, Name: ref.Name}
	found, err := tx.TriggersKeyed([]store.TriggerKey{key}, lock)
	if err == nil && (found[key] == nil || !reachable) {
		err = notFound("job %s has no trigger %.100q", j.Name, ref.Name)
	}
	return j, found[key], err
}

// PutTrigger creates or replaces a trigger. It does not take the lock on all
// definitions, so end users' writes do not queue behind one another.
func (c *Caller) PutTrigger(ctx context.Context, jobName string, def definition.Trigger, condition resource.Condition) (resource.Trigger, error) {
	return change(ctx, c, changeOwn, func(tx *store.Tx) (shown resource.Trigger, err error) {
		var reachable bool
		if def.Owner, reachable = c.owner(def.Owner); !reachable {
			return shown, forbidden("an owner's token can write only that owner's triggers")
		}
		var s stored
		if def.Calendar != "" {
			if s.calendars, err = tx.Calendars(store.Share); err != nil {
				return shown, err
			}
		}
		j, err := c.job(tx, jobName, store.Share)
		if err != nil {
			return shown, err
		}
		key := store.TriggerKey{Job: j.ID, Owner: def.Owner, Name: def.Name}
		if s.triggers, err = tx.TriggersKeyed([]store.TriggerKey{key}, store.NoLock); err != nil {
			return shown, err
		}
		was := s.triggers[key]
		if err := check(condition, cmp.Or(was, &job.Trigger{}).Version, "trigger "+def.Name); err != nil {
			return shown, err
		}
		p := newPlan(c.token.Name, s, tx.Now())
		is := p.trigger("", j, def)
		if err := invalid(p.problems); err != nil {
			return shown, err
		}
		if def.Owner != "" && (was == nil || !was.SameSchedule(is.Timing)) {
			if err := limitOwnedTrigger(tx, j, is, was == nil); err != nil {
				return shown, err
			}
		}
		_, err = p.commit(tx)
		return showTrigger(is, j, slotsShown), err
	})
}

// editTrigger commits whatever decide adds to an empty revision.
func (c *Caller) editTrigger(ctx context.Context, ref resource.TriggerRef, decide func(*revision, *job.Job, *job.Trigger)) (resource.Outcome, error) {
	return change(ctx, c, changeOwn, func(tx *store.Tx) (resource.Outcome, error) {
		j, t, err := c.trigger(tx, ref, store.Share, store.Exclusive)
		if err != nil {
			return resource.Outcome{}, err
		}
		r := &revision{by: c.token.Name}
		decide(r, j, t)
		return r.commit(tx)
	})
}

// PauseTrigger stops a trigger. Pausing it again keeps the first pause.
func (c *Caller) PauseTrigger(ctx context.Context, ref resource.TriggerRef, pause resource.Pause) (resource.Outcome, error) {
	if err := checkPause(pause); err != nil {
		return resource.Outcome{}, err
	}
	return c.editTrigger(ctx, ref, func(r *revision, j *job.Job, t *job.Trigger) {
		if t.Pause == nil {
			paused := *t
			paused.Pause = &job.Pause{By: r.by, Reason: pause.Reason, At: c.store.Now()}
			r.triggers = append(r.triggers, triggerEdit{edit[job.Trigger]{t, &paused}, j})
		}
		if pause.CancelLive {
			r.cancel(store.RunFilter{Jobs: []int64{j.ID}, Owner: &t.Owner, Trigger: t.Name}, "cancelled by "+r.by+" on pausing the trigger")
		}
	})
}

// ResumeTrigger starts a stopped trigger from now.
func (c *Caller) ResumeTrigger(ctx context.Context, ref resource.TriggerRef) (resource.Outcome, error) {
	return c.editTrigger(ctx, ref, func(r *revision, j *job.Job, t *job.Trigger) {
		if t.Pause != nil {
			resumed := *t
			resumed.Pause = nil
			r.triggers = append(r.triggers, triggerEdit{edit[job.Trigger]{t, &resumed}, j})
		}
	})
}

// DeleteTrigger deletes a trigger. Its live runs go on, and its history stays.
func (c *Caller) DeleteTrigger(ctx context.Context, ref resource.TriggerRef) (resource.Outcome, error) {
	return c.editTrigger(ctx, ref, func(r *revision, j *job.Job, t *job.Trigger) {
		r.triggers = append(r.triggers, triggerEdit{edit[job.Trigger]{was: t}, j})
	})
}

// Preview reads a trigger in plain language and lists its next slots, storing nothing.
func (c *Caller) Preview(ctx context.Context, request resource.PreviewRequest) (resource.Preview, error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (resource.Preview, error) {
		calendars, err := tx.Calendars(store.NoLock)
		if err != nil {
			return resource.Preview{}, err
		}
		preview, problems := job.Preview(request, calendars.Compiled(), tx.Now())
		return preview, invalid(problems)
	})
}
