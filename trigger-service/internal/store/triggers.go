package store

import (
	"database/sql"
	"slices"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
)

const (
	cursorColumns  = "next_slot, due_at, last_slot, last_run, runs, awaiting, parked"
	triggerColumns = "id, job_id, owner, name, version, spec, calendar, payload, pause, filed, " + cursorColumns
)

// NextDue reads the database's clock, and when a trigger is next due, if one ever is.
func (tx *Tx) NextDue() (due time.Time, err error) {
	var now time.Time
	err = tx.db.Statement.ConnPool.QueryRowContext(tx.ctx, "SELECT UTC_TIMESTAMP(6), MIN(due_at) FROM triggers").Scan(&now, (*timeColumn)(&due))
	if err == nil {
		tx.store.clock.observe(now)
	}
	tx.store.leaveIfCutOff(err)
	return due, err
}

// CountDue counts the triggers that are due by a time, up to a limit.
func (tx *Tx) CountDue(by time.Time, most int) (int, error) {
	return tx.count("triggers FORCE INDEX (by_due) WHERE due_at <= ?"+limit(most), by)
}

// Claim says which due triggers to lock.
type Claim struct {
	Limit int
	// DueAfter, if set, passes over a crowd that was due at that time or before.
	DueAfter   time.Time
	ExceptJobs []int64
}

// ClaimTriggers locks the due triggers that no other node holds, oldest first.
// This is the lock that makes a slot fire once.
func (tx *Tx) ClaimTriggers(claim Claim, now time.Time) ([]*job.Trigger, error) {
	c := &conditions{}
	c.add(true, "due_at <= ?", now)
	c.add(!claim.DueAfter.IsZero(), "due_at > ?", claim.DueAfter)
	noneOf(c, "job_id", claim.ExceptJobs)
	return tx.findTriggers(BatchBytes, "FORCE INDEX (by_due) "+c.where()+" ORDER BY due_at"+limit(claim.Limit)+tx.locking(TryExclusive), c.args...)
}

// Triggers reads triggers by id.
func (tx *Tx) Triggers(ids []int64, lock Lock) ([]*job.Trigger, error) {
	var all []*job.Trigger
	for batch := range slices.Chunk(distinct(ids), BatchSize) {
		some, err := tx.findTriggers(0, "FORCE INDEX (PRIMARY) WHERE id IN "+marks(len(batch))+tx.locking(lock), arguments(batch)...)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// findTriggers stops early once the payloads come to budget bytes, if that is not zero.
func (tx *Tx) findTriggers(budget int, clauses string, args ...any) ([]*job.Trigger, error) {
	var triggers []*job.Trigger
	var row job.Trigger
	var spec, calendar, pause, parked sql.RawBytes
	targets := []any{
		&row.ID, &row.JobID, &row.Owner, &row.Name, &row.Version, &spec, &calendar, (*[]byte)(&row.Payload), &pause, &row.Filed,
		(*timeColumn)(&row.NextSlot), (*timeColumn)(&row.DueAt), (*timeColumn)(&row.LastSlot), (*timeColumn)(&row.LastRun),
		&row.Runs, &row.Awaiting, &parked,
	}
	// Compiling may need the calendars, which cannot be read until these rows are.
	uncompiled := map[string]*job.Timing{}
	size := 0
	err := tx.query(func(rows *sql.Rows) (bool, error) {
		if err := rows.Scan(targets...); err != nil {
			return false, err
		}
		t := row
		t.Pause, t.Parked = decodePause(pause), string(parked)
		if t.Timing = uncompiled[string(spec)]; t.Timing == nil {
			t.Timing = &job.Timing{Spec: string(spec), Calendar: string(calendar)}
			uncompiled[t.Spec] = t.Timing
		}
		triggers = append(triggers, &t)
		size += len(t.Payload)
		return budget == 0 || size < budget, nil
	}, "SELECT "+triggerColumns+" FROM triggers "+clauses, args...)
	if err != nil {
		return nil, err
	}
	return triggers, tx.compile(uncompiled)
}

func (tx *Tx) compile(timings map[string]*job.Timing) (err error) {
	var calendars Calendars
	for spec, timing := range timings {
		if timing.Calendar != "" && calendars == nil {
			if calendars, err = tx.Calendars(NoLock); err != nil {
				return err
			}
		}
		key := timingKey{spec: spec}
		if c := calendars[timing.Calendar]; c != nil {
			key.calendar = c.Version
		}
		compiled, cached := tx.store.cache.timings.get(key)
		if !cached {
			compiled = job.LoadTiming(spec, calendars.Compiled())
			tx.store.cache.timings.put(key, compiled)
		}
		*timing = *compiled
	}
	return nil
}

func cursorValues(c job.Cursor) []any {
	var parked []byte
	if c.Parked != "" {
		parked = []byte(c.Parked)
	}
	return []any{orNull(c.NextSlot), orNull(c.DueAt), orNull(c.LastSlot), orNull(c.LastRun), c.Runs, c.Awaiting, parked}
}

func triggerRows(triggers []*job.Trigger, overwrite bool) *insertion {
	rows := &insertion{table: "triggers", columns: triggerColumns, overwrite: overwrite}
	for _, t := range triggers {
		rows.add(append([]any{
			t.ID, t.JobID, t.Owner, t.Name, t.Version, []byte(t.Spec), t.Calendar, []byte(t.Payload), encodePause(t.Pause), t.Filed,
		}, cursorValues(t.Cursor)...)...)
	}
	return rows
}

// SaveTriggers stores new triggers, and changed ones that the caller has locked.
func (tx *Tx) SaveTriggers(created, changed []*job.Trigger) error {
	tx.effects.Planned = true
	return tx.insert(triggerRows(created, false), triggerRows(changed, true))
}

// SaveCursors stores the cursors of locked triggers. Triggers that are due
// together mostly move together, and one UPDATE is much the cheapest way to do that.
func (tx *Tx) SaveCursors(triggers []*job.Trigger) error {
	groups := map[job.Cursor][]*job.Trigger{}
	for _, t := range triggers {
		groups[t.Cursor] = append(groups[t.Cursor], t)
	}
	var scattered []*job.Trigger
	for cursor, group := range groups {
		if len(groups) > 4 && len(group) < 16 {
			scattered = append(scattered, group...)
			continue
		}
		const update = "UPDATE triggers FORCE INDEX (PRIMARY) SET next_slot = ?, due_at = ?, last_slot = ?, last_run = ?, runs = ?, awaiting = ?, parked = ? WHERE id IN"
		if err := execIn(tx, update, TriggerIDs(group), cursorValues(cursor)...); err != nil {
			return err
		}
	}
	return tx.insert(triggerRows(scattered, true))
}

// DeleteTriggers removes locked triggers.
func (tx *Tx) DeleteTriggers(triggers []*job.Trigger) error {
	return deleteIn(tx, "triggers", "id", TriggerIDs(triggers))
}

// Unpark lets the claimer try every parked trigger again, as a newer node may be able to load it.
func (tx *Tx) Unpark() error {
	return tx.exec("UPDATE triggers FORCE INDEX (by_parked) SET due_at = next_slot, parked = NULL WHERE parked IS NOT NULL AND next_slot IS NOT NULL")
}

// TriggerIDs lists the ids of triggers.
func TriggerIDs(triggers []*job.Trigger) []int64 {
	ids := make([]int64, len(triggers))
	for i, t := range triggers {
		ids[i] = t.ID
	}
	return ids
}
