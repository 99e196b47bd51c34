package store

import (
	"math"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// SaveRuns stores new runs, and runs that this transaction has locked. It puts
// each on the shelf for its state, and notes all that follows from the change,
// so no caller can forget to. The job of a run that became pending must have
// been read in this transaction.
func (tx *Tx) SaveRuns(runs []*job.Run) error {
	if len(runs) == 0 {
		return nil
	}
	s := saving{
		tx:          tx,
		rows:        map[destination]*insertion{},
		departures:  map[Shelf][]job.ID{},
		keys:        insertion{table: "run_keys", columns: "job_id, owner, run_key, run_id"},
		deadLetters: insertion{table: "dead_letters", columns: "run_id, job_id, owner, queue, epoch", overwrite: true},
		cancels:     insertion{table: "cancels", columns: "run_id, epoch, queue, queued_by", overwrite: true},
		followUps:   map[job.ID]bool{},
	}
	endedBefore := len(tx.effects.Ended)
	for _, r := range runs {
		was := tx.origins[r.ID]
		s.shelve(r, was)
		s.follow(r, was)
		tx.remember(r)
	}
	for shelf, ids := range s.departures {
		if err := deleteIn(tx, string(shelf), "id", ids); err != nil {
			return err
		}
	}
	if err := tx.DeleteDeadLetters(s.departures[Finished]); err != nil {
		return err
	}
	for _, rows := range s.rows {
		if err := tx.insert(rows); err != nil {
			return err
		}
	}
	if err := tx.announce(tx.effects.Ended[endedBefore:]); err != nil {
		return err
	}
	if err := tx.SaveAttempts(s.lost); err != nil {
		return err
	}
	return tx.insert(&s.keys, &s.deadLetters, &s.cancels, tx.attend(s.followUps))
}

type saving struct {
	tx         *Tx
	rows       map[destination]*insertion
	departures map[Shelf][]job.ID
	followUps  map[job.ID]bool

	keys, deadLetters, cancels insertion
	lost                       []job.Attempt
}

type destination struct {
	shelf     Shelf
	overwrite bool
}

var shelfColumns = map[Shelf]string{
	Waiting:       runColumns + ", scheduled_at, check_at, due_at, patient",
	Active:        runColumns + ", scheduled_at, check_at",
	Finished:      runColumns + ", scheduled_at, ended_at",
	FinishedParts: runColumns + ", scheduled_at",
}

func (s *saving) shelve(r *job.Run, was origin) {
	shelf := shelfFor(r)
	if was.shelf != "" && was.shelf != shelf {
		s.departures[was.shelf] = append(s.departures[was.shelf], r.ID)
	}
	// A new live run must not overwrite: where row locks do not reach, its id is
	// what makes the second node to fire a slot fail and read the trigger again.
	to := destination{shelf, was.shelf == shelf || r.State.Final()}
	if s.rows[to] == nil {
		s.rows[to] = &insertion{table: string(shelf), columns: shelfColumns[shelf], overwrite: to.overwrite}
	}
	values := append(make([]any, 0, 14), r.ID[:], r.Lane.Job, r.Lane.ID, r.Trigger, r.Owner, string(r.Cause), string(r.State),
		r.Queue, []byte(r.Payload), wire.MustMarshal(&r.Details), r.ScheduledAt())
	switch shelf {
	case Waiting:
		values = append(values, orNull(r.CheckAt), r.DueAt, r.Patient())
	case Active:
		values = append(values, r.CheckAt)
	case Finished:
		values = append(values, r.KeptFrom())
	}
	s.rows[to].add(values...)
}

func (s *saving) follow(r *job.Run, was origin) {
	effects, shelf := &s.tx.effects, shelfFor(r)
	arrived := was.shelf != shelf
	queue, _ := schemas.SplitQueue(r.Queue)
	if was.shelf == "" && r.Key != "" {
		s.keys.add(r.Lane.Job, r.Owner, r.Key, r.ID[:])
	}
	if r.State == schemas.Pending && r.Sends != was.sends {
		effects.Publish = append(effects.Publish, Dispatch{r, s.tx.jobs[r.Lane.Job]})
	}
	if arrived && (shelf == Waiting || shelf == Finished && was.shelf != "") {
		effects.Lanes = append(effects.Lanes, r.Lane)
	}
	if was.shelf == Active && r.Split == nil && (r.Cancelling != "" || r.State == schemas.Cancelled) {
		s.cancels.add(r.ID[:], r.Epoch, queue, r.CheckAt)
		if !was.cancelling {
			effects.Cancels = append(effects.Cancels, Cancel{r.ID, r.Epoch, queue})
		}
	}
	if r.Lost != nil {
		s.lost = append(s.lost, *r.Lost)
	}
	if arrived && shelf == Finished && r.State == schemas.Failed {
		epoch := r.Epoch
		if r.Split != nil {
			// Its parts have epochs of their own.
			epoch = math.MaxInt32
		}
		s.deadLetters.add(r.ID[:], r.Lane.Job, r.Owner, queue, epoch)
	}
	if arrived && shelf == Finished && r.ID.Part() == 0 {
		effects.Ended = append(effects.Ended, r)
	}
	if r.Attend {
		s.followUps[r.ID], r.Attend = true, false
	}
	if arrived && r.State.Final() {
		for _, id := range r.FollowUps() {
			s.followUps[id] = true
		}
	}
}

// Cancel is a cancelled task that may still be in the broker.
type Cancel struct {
	ID    job.ID
	Epoch int
	Queue string
}

// Cancels lists the cancelled tasks that may still come to some queues.
func (tx *Tx) Cancels(queues []string) ([]Cancel, error) {
	if len(queues) == 0 {
		return nil, nil
	}
	return collect(tx, func(c *Cancel) []any { return []any{(*idColumn)(&c.ID), &c.Epoch, &c.Queue} },
		"SELECT run_id, epoch, queue FROM cancels WHERE queue IN "+marks(len(queues)), arguments(queues)...)
}

// ForgetCancels drops the cancels of ended runs whose tasks had left the queue by a time.
func (tx *Tx) ForgetCancels(queue string, drained time.Time) error {
	ids, err := tx.ids(`SELECT run_id FROM cancels c WHERE queue = ? AND queued_by < ?
		AND NOT EXISTS (SELECT 1 FROM active_runs r WHERE r.id = c.run_id)`+limit(10*BatchSize), queue, drained)
	if err != nil {
		return err
	}
	return deleteIn(tx, "cancels", "run_id", ids)
}
