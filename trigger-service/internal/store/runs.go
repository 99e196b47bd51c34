package store

import (
	"database/sql"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// Shelf is one of the tables that a run moves through.
type Shelf string

const (
	Waiting       Shelf = "waiting_runs"
	Active        Shelf = "active_runs"
	Finished      Shelf = "finished_runs"
	FinishedParts Shelf = "finished_parts"
)

var (
	// Live and Anywhere are in the order that runs move in, so a search misses none on the way.
	Live     = []Shelf{Waiting, Active}
	Anywhere = []Shelf{Waiting, Active, Finished, FinishedParts}
)

func shelfFor(r *job.Run) Shelf {
	if r.ID.Part() > 0 && r.State.Final() {
		return FinishedParts
	}
	return shelfOf(r.State)
}

func shelfOf(state schemas.State) Shelf {
	switch {
	case state == schemas.Waiting:
		return Waiting
	case state.Final():
		return Finished
	}
	return Active
}

const runColumns = "id, job_id, lane, trigger_name, owner, cause, state, queue, payload, details"

func (s Shelf) selection() string {
	if s == Finished || s == FinishedParts {
		return "SELECT " + runColumns + ", NULL FROM " + string(s)
	}
	return "SELECT " + runColumns + ", check_at FROM " + string(s)
}

// origin is what a run was when the transaction read it.
type origin struct {
	shelf      Shelf
	sends      int
	cancelling bool
}

func (tx *Tx) remember(r *job.Run) {
	tx.origins[r.ID] = origin{shelfFor(r), r.Sends, r.Cancelling != ""}
}

// findRuns stops early once the runs come to budget bytes, if that is not zero, and says if it did.
func (tx *Tx) findRuns(budget int, statement string, args ...any) (runs []*job.Run, cut bool, err error) {
	var row job.Run
	var details sql.RawBytes
	targets := []any{
		(*idColumn)(&row.ID), &row.Lane.Job, &row.Lane.ID, &row.Trigger, &row.Owner, (*string)(&row.Cause), (*string)(&row.State),
		&row.Queue, (*[]byte)(&row.Payload), &details, (*timeColumn)(&row.CheckAt),
	}
	size := 0
	err = tx.query(func(rows *sql.Rows) (bool, error) {
		if err := rows.Scan(targets...); err != nil {
			return false, err
		}
		r := row
		// One damaged row must not hold up its batch, and can still be brought to an end.
		if err := wire.Unmarshal(details, &r.Details); err != nil {
			r.Reason = "the stored details do not load: " + err.Error()
		}
		runs = append(runs, &r)
		size += len(r.Payload) + len(details)
		cut = budget > 0 && size >= budget
		return !cut, nil
	}, statement, args...)
	return runs, cut, err
}

// Runs reads runs from the given shelves, in no particular order.
func (tx *Tx) Runs(ids []job.ID, shelves ...Shelf) ([]*job.Run, error) {
	return tx.readRuns(ids, shelves, NoLock)
}

// LockRuns reads runs from any shelf, for the caller to change and save.
func (tx *Tx) LockRuns(ids []job.ID) ([]*job.Run, error) {
	return tx.readRuns(ids, Anywhere, Exclusive)
}

func (tx *Tx) readRuns(ids []job.ID, shelves []Shelf, lock Lock) ([]*job.Run, error) {
	var all []*job.Run
	err := tx.visitRuns(ids, shelves, lock, func(runs []*job.Run) error {
		for _, r := range runs {
			tx.remember(r)
		}
		all = append(all, runs...)
		return nil
	})
	return all, err
}

// RunSummaries reads runs from any shelf, latest first, without their payloads and outputs.
func (tx *Tx) RunSummaries(ids []job.ID) ([]*job.Run, error) {
	var all []*job.Run
	err := tx.visitRuns(ids, Anywhere, NoLock, func(runs []*job.Run) error {
		for _, r := range runs {
			r.Payload, r.Output, r.Inputs = nil, nil, nil
		}
		all = append(all, runs...)
		return nil
	})
	slices.SortFunc(all, func(a, b *job.Run) int { return b.ID.Compare(a.ID) })
	return all, err
}

// ChangeRuns locks those of the runs that are on the given shelves, and saves
// each for which change returns true. Memory stays bounded however many there are.
func (tx *Tx) ChangeRuns(ids []job.ID, shelves []Shelf, change func(*job.Run) bool) error {
	return tx.visitRuns(ids, shelves, Exclusive, func(runs []*job.Run) error { return tx.change(runs, change) })
}

func (tx *Tx) change(locked []*job.Run, change func(*job.Run) bool) error {
	changed := locked[:0]
	for _, r := range locked {
		tx.remember(r)
		if change(r) {
			changed = append(changed, r)
		}
	}
	return tx.SaveRuns(changed)
}

// visitRuns goes in id order, so that two transactions cannot wait for each other.
func (tx *Tx) visitRuns(ids []job.ID, shelves []Shelf, lock Lock, visit func([]*job.Run) error) error {
	ids = slices.Compact(slices.SortedFunc(slices.Values(ids), job.ID.Compare))
	for i, shelf := range shelves {
		found := map[job.ID]bool{}
		for rest := ids; len(rest) > 0; {
			n := min(len(rest), BatchSize)
			statement := shelf.selection() + " FORCE INDEX (PRIMARY) WHERE id IN " + marks(n) + " ORDER BY id" + tx.locking(lock)
			runs, cut, err := tx.findRuns(BatchBytes, statement, arguments(rest[:n])...)
			if err != nil {
				return err
			}
			if cut {
				n = slices.Index(rest, runs[len(runs)-1].ID) + 1
			}
			rest = rest[n:]
			if i < len(shelves)-1 {
				for _, r := range runs {
					found[r.ID] = true
				}
			}
			if err := visit(runs); err != nil {
				return err
			}
		}
		ids = slices.DeleteFunc(ids, func(id job.ID) bool { return found[id] })
	}
	return nil
}

// MarkQueued records the broker's confirm of the runs that are still pending.
// It is the one transition made in SQL, as it needs nothing from the row.
func (tx *Tx) MarkQueued(ids []job.ID) error {
	// A task sent ahead of its time is held in silence until then.
	return tx.updatePending("state = 'queued', check_at = GREATEST(CAST(? AS DATETIME(6)), scheduled_at)", tx.Now(), ids)
}

// RenewPending extends the lease on runs that this node is still publishing.
func (tx *Tx) RenewPending(ids []job.ID) error {
	return tx.updatePending("check_at = ?", tx.Now().Add(job.PublishLease), ids)
}

func (tx *Tx) updatePending(set string, checkAt time.Time, ids []job.ID) error {
	slices.SortFunc(ids, job.ID.Compare)
	return execIn(tx, "UPDATE active_runs FORCE INDEX (PRIMARY) SET "+set+" WHERE state = 'pending' AND id IN", ids, checkAt)
}

// RunKeyed finds the run that was started with a key.
func (tx *Tx) RunKeyed(jobID int64, owner, key string) (id job.ID, found bool, err error) {
	ids, err := tx.ids("SELECT run_id FROM run_keys WHERE job_id = ? AND owner = ? AND run_key = ?", jobID, owner, key)
	if len(ids) == 0 {
		return id, false, err
	}
	return ids[0], true, err
}

// SaveAttempts keeps one record of each attempt.
func (tx *Tx) SaveAttempts(attempts []job.Attempt) error {
	rows := &insertion{table: "attempts", columns: "run_id, epoch, hop, details", overwrite: true}
	for _, a := range attempts {
		rows.add(a.Run[:], a.Epoch, a.Hop, wire.MustMarshal(a))
	}
	return tx.insert(rows)
}

// Attempts reads the latest attempts of a run that went wrong, oldest first.
func (tx *Tx) Attempts(id job.ID, most int) ([]job.Attempt, error) {
	documents, err := tx.texts("SELECT details FROM attempts WHERE run_id = ? ORDER BY epoch DESC, hop DESC"+limit(most), id[:])
	if err != nil {
		return nil, err
	}
	attempts := make([]job.Attempt, len(documents))
	for i, document := range documents {
		if err := wire.Unmarshal([]byte(document), &attempts[len(attempts)-1-i]); err != nil {
			return nil, err
		}
	}
	return attempts, nil
}
