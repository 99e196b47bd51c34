package service

import (
	"context"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const (
	maxBackfill  = 1_000_000
	backfillStep = 2 * store.BatchSize
	sampleSize   = 10
)

// backfillPlace is how far a backfill has got: past the trigger After, and past Slot in the one that follows it.
type backfillPlace struct {
	After store.TriggerKey
	Slot  time.Time
}

// Backfill takes one step of making runs for the slots of a past range that have
// none. A slot's backfill has one id, so repeating a backfill repeats no run.
func (c *Caller) Backfill(ctx context.Context, jobName string, request resource.Backfill) (resource.BackfillStep, error) {
	needs := changeJobs
	if request.DryRun {
		needs = readJobs
	}
	return change(ctx, c, needs, func(tx *store.Tx) (step resource.BackfillStep, err error) {
		b := backfill{tx: tx, request: request, by: c.token.Name, now: tx.Now()}
		if err := decodeCursor(request.Cursor, &b.place); err != nil {
			return step, err
		}
		if b.job, b.filter, err = c.triggersOf(tx, jobName, request.Owner, request.Trigger, store.Share); err != nil {
			return step, err
		}
		if request.Cursor == "" {
			if step.Total, err = b.total(); err != nil {
				return step, err
			}
		}
		runs, done, err := b.next()
		if err != nil {
			return step, err
		}
		if !done {
			step.Next = encodeCursor(b.place)
		}
		missing, err := unfilled(tx, runs)
		step.Created, step.Existing = len(missing), len(runs)-len(missing)
		step.Sample = each(missing[:min(len(missing), sampleSize)], func(r *job.Run) resource.Slot {
			return resource.Slot{Trigger: r.Trigger, Owner: r.Owner, At: r.ScheduledAt()}
		})
		if err != nil || request.DryRun {
			return step, err
		}
		if request.Cursor == "" {
			if err := tx.Audit(store.AuditEntry{Actor: b.by, Action: "backfill", Job: jobName, Owner: request.Owner, Object: "job " + jobName, NewValue: wire.MustMarshal(request)}); err != nil {
				return step, err
			}
		}
		return step, tx.SaveRuns(missing)
	})
}

// triggersOf finds a job and the filter for one of its triggers, or for all of an owner's, or for all.
func (c *Caller) triggersOf(tx *store.Tx, jobName, owner, name string, lock store.Lock) (*job.Job, store.TriggerFilter, error) {
	if name != "" {
		j, t, err := c.trigger(tx, resource.TriggerRef{Job: jobName, Owner: owner, Name: name}, lock, store.NoLock)
		if err != nil {
			return nil, store.TriggerFilter{}, err
		}
		return j, store.TriggerFilter{Jobs: []int64{j.ID}, Owner: &t.Owner, Name: name}, nil
	}
	j, err := c.job(tx, jobName, lock)
	if err != nil {
		return nil, store.TriggerFilter{}, err
	}
	filter := store.TriggerFilter{Jobs: []int64{}}
	var reachable bool
	if filter.Owner, reachable = c.ownerFilter(owner); reachable {
		filter.Jobs = []int64{j.ID}
	}
	return j, filter, nil
}

type backfill struct {
	tx      *store.Tx
	request resource.Backfill
	by      string
	now     time.Time
	job     *job.Job
	filter  store.TriggerFilter
	place   backfillPlace
}

// bounds is the range in the trigger's zone, as (after, through]. It stops short
// of the slots that the claimer has yet to come to.
func (b *backfill) bounds(t *job.Trigger) (after, through time.Time, err error) {
	from, err := schedule.ParseTime(b.request.From, t.Schedule.Location())
	if err != nil {
		return after, through, wrong("from", "%v", err)
	}
	to, err := schedule.ParseTime(b.request.To, t.Schedule.Location())
	if err != nil {
		return after, through, wrong("to", "%v", err)
	}
	if !from.Before(to) {
		return after, through, wrong("to", "%s is not after from, %s; the range leaves out its end", b.request.To, b.request.From)
	}
	if to.After(b.now) {
		to = b.now
	}
	if t.State(b.job) == job.TriggerActive && !t.NextSlot.IsZero() && t.NextSlot.Before(to) {
		to = t.NextSlot
	}
	return from.Add(-time.Nanosecond), to.Add(-time.Nanosecond), nil
}

// walk visits the triggers that follow a key, until visit returns false. It reports whether it came to the end.
func (b *backfill) walk(key store.TriggerKey, visit func(t *job.Trigger, after, through time.Time) bool) (done bool, err error) {
	filter := b.filter
	for filter.After, filter.Limit = key, store.BatchSize; ; {
		triggers, err := b.tx.FindTriggers(filter)
		if err != nil || len(triggers) == 0 {
			return true, err
		}
		for _, t := range triggers {
			// Whoever stopped a trigger does not want its runs, unless they ask for it by name.
			stopped := t.Pause != nil && b.request.Trigger == ""
			if filter.After = store.KeyOf(t); stopped || t.Schedule == nil || t.Schedule.AfterFinish() {
				continue
			}
			after, through, err := b.bounds(t)
			if err != nil || !visit(t, after, through) {
				return false, err
			}
		}
	}
}

func (b *backfill) total() (total int64, err error) {
	triggers := 0
	_, err = b.walk(store.TriggerKey{}, func(t *job.Trigger, after, through time.Time) bool {
		count, _ := t.Schedule.Span(after, through)
		triggers, total = triggers+1, total+count
		return total <= maxBackfill
	})
	switch {
	case err != nil:
		return 0, err
	case triggers == 0:
		return 0, conflict("job %s has no trigger to backfill: that takes fixed slots, and a paused trigger must be named", b.job.Name)
	case total > maxBackfill:
		return 0, wrong("from", "the range holds more than %d slots, which is the limit for one backfill", maxBackfill)
	}
	return total, nil
}

func (b *backfill) next() (runs []*job.Run, done bool, err error) {
	size := 0
	done, err = b.walk(b.place.After, func(t *job.Trigger, after, through time.Time) bool {
		previous := b.place.Slot
		if previous.IsZero() {
			previous = t.SlotBefore(after)
		} else {
			after = previous
		}
		for slot, ok := t.Schedule.Next(after); ok && !slot.After(through); slot, ok = t.Schedule.Next(slot) {
			if len(runs) == backfillStep || size > store.BatchBytes {
				return false
			}
			r := job.Backfill(b.job, t, slot, previous, b.by, b.now)
			runs, size, previous, b.place.Slot = append(runs, r), size+len(r.Payload), slot, slot
		}
		b.place = backfillPlace{After: store.KeyOf(t)}
		return true
	})
	return runs, done, err
}

// unfilled picks the runs whose slots have had no run yet. A slot that was skipped or expired has had none.
func unfilled(tx *store.Tx, runs []*job.Run) ([]*job.Run, error) {
	var ids []job.ID
	for _, r := range runs {
		ids = append(ids, r.ID, job.SlotID(r.Lane.ID, r.ScheduledAt()))
	}
	existing, err := tx.RunSummaries(ids)
	filled := map[job.ID]bool{}
	for _, r := range existing {
		if r.Cause == job.CauseBackfill || r.State != schemas.Skipped && r.State != schemas.Expired {
			filled[job.BackfillID(r.Lane.ID, r.ScheduledAt())] = true
		}
	}
	var missing []*job.Run
	for _, r := range runs {
		if !filled[r.ID] {
			missing = append(missing, r)
		}
	}
	return missing, err
}
