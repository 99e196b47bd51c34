package store

import (
	"database/sql"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

func (tx *Tx) saveEvents(ended []*job.Run) error {
	rows := insertion{table: "events", columns: "job_id, due_at, document"}
	for _, r := range ended {
		rows.add(r.Lane.Job, r.EndedAt, wire.MustMarshal(r.Event()))
		tx.effects.Events = true
	}
	return tx.insert(&rows)
}

// Event is an event that the broker has yet to confirm.
type Event struct {
	Row int64
	schemas.Event
}

// EventsDue reports whether any event awaits a node to publish it.
func (tx *Tx) EventsDue() (bool, error) {
	n, err := tx.count("events WHERE due_at <= ?"+limit(1), tx.Now())
	return n > 0, err
}

// LeaseEvents reads a batch of due events, and keeps other nodes off them for a while.
func (tx *Tx) LeaseEvents(lease time.Duration) ([]Event, error) {
	var events []Event
	var rows, jobIDs []int64
	size := 0
	err := tx.query(func(found *sql.Rows) (bool, error) {
		var e Event
		var jobID int64
		var document []byte
		if err := found.Scan(&e.Row, &jobID, &document); err != nil {
			return false, err
		}
		// A damaged row is put off with the rest, and so holds up none of them.
		if rows = append(rows, e.Row); wire.Unmarshal(document, &e.Event) == nil {
			events, jobIDs = append(events, e), append(jobIDs, jobID)
		}
		size += len(document)
		return size < BatchBytes, nil
	}, "SELECT id, job_id, document FROM events FORCE INDEX (by_due) WHERE due_at <= ? ORDER BY due_at"+limit(BatchSize)+tx.locking(TryExclusive), tx.Now())
	if err != nil {
		return nil, err
	}
	jobs, err := tx.Jobs(jobIDs, NoLock)
	if err != nil {
		return nil, err
	}
	for i, id := range jobIDs {
		if j := jobs[id]; j != nil {
			events[i].Job = j.Name
		}
	}
	return events, execIn(tx, "UPDATE events FORCE INDEX (PRIMARY) SET due_at = ? WHERE id IN", rows, tx.Now().Add(lease))
}

// DeleteEvents forgets events that the broker has confirmed.
func (tx *Tx) DeleteEvents(rows []int64) error { return deleteIn(tx, "events", "id", rows) }
