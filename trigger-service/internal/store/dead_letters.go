package store

import (
	"slices"

	"github.com/belfry/belfry/trigger-service/internal/job"
)

// DeadLetter is a failed run that nobody has dealt with, and where the broker's copy is.
type DeadLetter struct {
	ID    job.ID
	Queue string
	Epoch int
}

// DeadFilter narrows a search of dead letters. A zero field matches everything.
type DeadFilter struct {
	IDs    []job.ID
	Jobs   []int64
	Owner  string
	Before job.ID
	Limit  int
}

// DeadLetters lists dead letters, latest first.
func (tx *Tx) DeadLetters(f DeadFilter) ([]DeadLetter, error) {
	c := &conditions{}
	anyOf(c, "run_id", f.IDs)
	anyOf(c, "job_id", f.Jobs)
	c.add(f.Owner != "", "owner = ?", f.Owner)
	c.add(f.Before != job.ID{}, "run_id < ?", f.Before[:])
	return collect(tx, func(d *DeadLetter) []any { return []any{(*idColumn)(&d.ID), &d.Queue, &d.Epoch} },
		"SELECT run_id, queue, epoch FROM dead_letters "+c.where()+" ORDER BY run_id DESC"+limit(f.Limit), c.args...)
}

// DeadAmong finds which of the runs are dead letters.
func (tx *Tx) DeadAmong(ids []job.ID) (map[job.ID]bool, error) {
	dead := map[job.ID]bool{}
	for batch := range slices.Chunk(ids, BatchSize) {
		found, err := tx.ids("SELECT run_id FROM dead_letters WHERE run_id IN "+marks(len(batch)), arguments(batch)...)
		if err != nil {
			return nil, err
		}
		for _, id := range found {
			dead[id] = true
		}
	}
	return dead, nil
}

// DeleteDeadLetters marks failed runs as dealt with.
func (tx *Tx) DeleteDeadLetters(ids []job.ID) error {
	return deleteIn(tx, "dead_letters", "run_id", ids)
}
