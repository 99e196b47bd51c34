package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Runs lists live runs and history, latest scheduled first.
func (c *Caller) Runs(ctx context.Context, q resource.RunQuery) (resource.Page[resource.Run], error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (p resource.Page[resource.Run], err error) {
		filter, err := runFilter(q, tx.Now())
		if err != nil {
			return p, err
		}
		if filter.Jobs, err = c.scopeIDs(tx, q.Job); err != nil {
			return p, err
		}
		var reachable bool
		if filter.Owner, reachable = c.ownerFilter(q.Owner); !reachable {
			filter.Jobs = []int64{}
		}
		if filter.Owner == nil && q.Trigger != "" {
			// A trigger is known by its owner as well as its name.
			filter.Owner = new("")
		}
		ids, err := tx.FindRunIDs(filter)
		if err != nil {
			return p, err
		}
		return runPage(tx, ids, filter.Limit-1)
	})
}

func runFilter(q resource.RunQuery, now time.Time) (filter store.RunFilter, err error) {
	filter = store.RunFilter{Trigger: q.Trigger, Limit: pageSize(q.Paging) + 1}
	all := slices.Concat(schemas.LiveStates, schemas.FinalStates)
	for word := range strings.FieldsFuncSeq(q.State, func(r rune) bool { return r == ',' || r == ' ' }) {
		switch state := schemas.State(word); {
		case word == "live":
			filter.States = append(filter.States, schemas.LiveStates...)
		case slices.Contains(all, state):
			filter.States = append(filter.States, state)
		default:
			return filter, wrong("state", "%.40q is not one of live, %s", word, strings.Join(each(all, func(s schemas.State) string { return string(s) }), ", "))
		}
	}
	var errs [3]error
	filter.Since, errs[0] = parseMoment("since", q.Since, now)
	filter.Until, errs[1] = parseMoment("until", q.Until, now)
	filter.Before, errs[2] = runCursor(q.Cursor)
	return filter, cmp.Or(errs[:]...)
}

func parseMoment(field, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := schedule.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	t, err := schedule.ParseTime(text, time.UTC)
	if err != nil {
		return t, wrong(field, "%v; a duration before now, such as 2h, will also do", err)
	}
	return t, nil
}

func runCursor(cursor string) (job.ID, error) {
	id, err := job.ParseID(cursor)
	if cursor != "" && err != nil {
		return id, errBadCursor
	}
	return id, nil
}

func runPage(tx *store.Tx, ids []job.ID, size int) (p resource.Page[resource.Run], err error) {
	if len(ids) > size {
		ids, p.Next = ids[:size], ids[size-1].String()
	}
	runs, err := tx.RunSummaries(ids)
	if err != nil {
		return p, err
	}
	jobs, err := tx.JobsOf(runs)
	if err != nil {
		return p, err
	}
	dead, err := tx.DeadAmong(ids)
	p.Items = each(runs, func(r *job.Run) resource.Run {
		shown := showRun(r, jobs[r.Lane.Job])
		shown.Dead = dead[r.ID]
		return shown
	})
	return p, err
}

func showRun(r *job.Run, j *job.Job) resource.Run {
	shown := resource.Run{
		ID: r.ID.String(), Job: j.Name, Trigger: r.Trigger, Owner: r.Owner, ScheduledAt: r.ScheduledAt(),
		State: r.State, Attempt: r.Attempt, Reason: cmp.Or(r.Cancelling, r.Reason), Cancelling: r.Cancelling != "",
		Cause: string(r.Cause), By: r.By, Key: r.Key, Queue: r.Queue, Worker: r.Worker,
		CreatedAt: r.CreatedAt, PreviousAt: r.PreviousAt, StartedAt: r.StartedAt, FinishedAt: r.FinishedAt, EndedAt: r.EndedAt,
		Slots: r.Slots, LastSlot: r.LastSlot,
	}
	shown.Part, shown.Role = r.ID.Part(), r.Role()
	if r.Split != nil {
		shown.Parts = &resource.Parts{Kind: string(r.Split.Kind), Total: r.Split.Total()}
	}
	if r.Flow != (job.ID{}) {
		shown.Flow = r.Flow.String()
	}
	if r.State == schemas.Retrying {
		shown.RetryAt = r.CheckAt
	}
	return shown
}

// Run reads one run, with its payload, output and failed attempts.
func (c *Caller) Run(ctx context.Context, id string) (resource.Run, error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (resource.Run, error) {
		r, j, err := c.run(tx, id)
		if err != nil {
			return resource.Run{}, err
		}
		return showWholeRun(tx, r, j)
	})
}

const failuresShown = 100

func showWholeRun(tx *store.Tx, r *job.Run, j *job.Job) (resource.Run, error) {
	shown := showRun(r, j)
	shown.Payload, shown.Output, shown.Inputs = r.Payload, r.Output, r.Inputs
	progress, err := tx.Progress([]job.ID{r.ID})
	if shown.Progress = progress[r.ID]; err == nil && r.Split != nil {
		shown.Parts.States, err = tx.PartStates(r.ID)
	}
	attempts, err1 := tx.Attempts(r.ID, failuresShown)
	dead, err2 := tx.DeadAmong([]job.ID{r.ID})
	shown.Dead = dead[r.ID]
	shown.Failures = each(attempts, func(a job.Attempt) resource.Failure {
		return resource.Failure{Attempt: a.Number, Worker: a.Worker, StartedAt: a.StartedAt, FinishedAt: a.FinishedAt, Error: a.Error}
	})
	return shown, cmp.Or(err, err1, err2)
}

// run finds a run that the caller may see. Any other looks missing.
func (c *Caller) run(tx *store.Tx, text string) (*job.Run, *job.Job, error) {
	id, err := job.ParseID(text)
	if err != nil {
		return nil, nil, notFound("%v", err)
	}
	runs, err := tx.Runs([]job.ID{id}, store.Anywhere...)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := tx.JobsOf(runs)
	if err != nil {
		return nil, nil, err
	}
	if len(runs) == 0 || !c.sees(runs[0], jobs[runs[0].Lane.Job]) {
		return nil, nil, notFound("there is no run %s", id)
	}
	return runs[0], jobs[runs[0].Lane.Job], nil
}

// Parts lists the parts of a run, in order.
func (c *Caller) Parts(ctx context.Context, id string, q resource.PartQuery) (resource.Page[resource.Run], error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (p resource.Page[resource.Run], err error) {
		r, _, err := c.run(tx, id)
		if err != nil {
			return p, err
		}
		filter, err := runFilter(resource.RunQuery{Paging: q.Paging, State: q.State}, tx.Now())
		if err != nil {
			return p, err
		}
		ids, err := tx.PartIDs(r.ID.Whole(), filter.Before.Part(), filter.States, filter.Limit)
		if err != nil {
			return p, err
		}
		p, err = runPage(tx, ids, filter.Limit-1)
		slices.Reverse(p.Items)
		return p, err
	})
}
