package store

import (
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// attend makes the rows that have some runs attended to. Each row is new, so
// nobody who adds one waits for the node that is attending to the same run.
func (tx *Tx) attend(runs map[job.ID]bool) *insertion {
	rows := &insertion{table: "follow_ups", columns: "id, run_id"}
	for id := range runs {
		rows.add(nil, id[:])
		tx.effects.FollowUps = true
	}
	return rows
}

// Attend has a run attended to again.
func (tx *Tx) Attend(run job.ID) error { return tx.insert(tx.attend(map[job.ID]bool{run: true})) }

const followUpBatch = 200

// TakeFollowUps locks and removes the oldest requests to attend to runs, and returns those runs' ids.
func (tx *Tx) TakeFollowUps() ([]job.ID, error) {
	type request struct {
		id  int64
		run job.ID
	}
	requests, err := collect(tx, func(r *request) []any { return []any{&r.id, (*idColumn)(&r.run)} },
		"SELECT id, run_id FROM follow_ups FORCE INDEX (PRIMARY) ORDER BY id"+limit(followUpBatch)+tx.locking(TryExclusive))
	if err != nil {
		return nil, err
	}
	ids, runs := make([]int64, len(requests)), make([]job.ID, len(requests))
	for i, r := range requests {
		ids[i], runs[i] = r.id, r.run
	}
	return runs, deleteIn(tx, "follow_ups", "id", ids)
}
