package store

import (
	"errors"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// Pile is one job's finished runs in one state.
type Pile struct {
	Job    int64
	State  schemas.State
	Oldest job.ID
}

// Piles reads one index entry for each pile, however large the history.
func (tx *Tx) Piles() ([]Pile, error) {
	return collect(tx, func(p *Pile) []any { return []any{&p.Job, (*string)(&p.State), (*idColumn)(&p.Oldest)} },
		"SELECT job_id, state, MIN(id) FROM finished_runs FORCE INDEX (by_job) GROUP BY job_id, state")
}

// Prune looks at the next batch of a pile, after an id, and deletes the runs
// that ended before a time. Dead letters and runs that await a follow-up stay.
// It returns the id to go on after, which is zero when the pile is done.
func (tx *Tx) Prune(p Pile, before time.Time, after job.ID) (next job.ID, err error) {
	bound := job.FirstID(before)
	page, err := tx.ids("SELECT id FROM finished_runs FORCE INDEX (by_job) WHERE job_id = ? AND state = ? AND id > ? AND id < ? ORDER BY id"+limit(pruneBatch),
		p.Job, p.State, after[:], bound[:])
	if err != nil || len(page) == 0 {
		return next, err
	}
	if len(page) == pruneBatch {
		next = page[len(page)-1]
	}
	old, err := tx.ids(`SELECT id FROM finished_runs r FORCE INDEX (PRIMARY) WHERE ended_at < ?
		AND (SELECT 1 FROM dead_letters WHERE run_id = r.id) IS NULL AND (SELECT 1 FROM follow_ups WHERE run_id = r.id LIMIT 1) IS NULL
		AND id IN `+marks(len(page))+tx.locking(TryExclusive), append([]any{before}, arguments(page)...)...)
	if err != nil {
		return next, err
	}
	return next, tx.DeleteRuns(old)
}

const pruneBatch = 500

// DeleteRuns removes finished runs with all that is kept about them. Their
// parts, which may be many, are left to follow-ups.
func (tx *Tx) DeleteRuns(ids []job.ID) error {
	split := map[job.ID]bool{}
	for batch := range slices.Chunk(ids, BatchSize) {
		found, err := tx.ids(`SELECT id FROM finished_runs FORCE INDEX (PRIMARY) WHERE details LIKE '%"split":%' AND id IN `+marks(len(batch)), arguments(batch)...)
		if err != nil {
			return err
		}
		for _, id := range found {
			split[id] = true
		}
	}
	return errors.Join(
		deleteIn(tx, "finished_runs", "id", ids), tx.deleteRecords(ids), tx.DeleteDeadLetters(ids), deleteIn(tx, "subtasks", "run_id", ids),
		execIn(tx, "DELETE k FROM run_keys k FORCE INDEX (by_run) WHERE run_id IN", ids),
		execIn(tx, "DELETE l FROM run_logs l FORCE INDEX (by_run) WHERE run_id IN", ids),
		tx.insert(tx.attend(split)),
	)
}

// DeleteParts removes finished parts with all that is kept about them.
func (tx *Tx) DeleteParts(ids []job.ID) error {
	return errors.Join(deleteIn(tx, "finished_parts", "id", ids), tx.deleteRecords(ids))
}

func (tx *Tx) deleteRecords(ids []job.ID) error {
	return errors.Join(deleteIn(tx, "attempts", "run_id", ids), deleteIn(tx, "run_progress", "run_id", ids))
}

const (
	keepMembers = 24 * time.Hour
	keepAudit   = 365 * 24 * time.Hour
)

// PruneRecords deletes a batch each of old workers, nodes, allowances, tokens and audit entries.
func (tx *Tx) PruneRecords() error {
	now := tx.Now()
	for from, before := range map[string]time.Time{
		"workers WHERE alive_until": now.Add(-keepMembers),
		"nodes WHERE seen_at":       now.Add(-keepMembers),
		"owners WHERE touched_at":   now.Add(-keepAudit),
		"tokens WHERE expires_at":   now,
		"audit_entries WHERE at":    now.Add(-keepAudit),
		"activity WHERE period":     now.Add(-keepActivity),
	} {
		if err := tx.exec("DELETE FROM "+from+" < ?"+limit(10*BatchSize), before); err != nil {
			return err
		}
	}
	return nil
}
