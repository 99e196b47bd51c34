package store

import (
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// Overdue picks active runs whose CheckAt has passed.
type Overdue struct {
	States []schemas.State
	// Queue is empty for all queues.
	Queue string
	By    time.Time
}

func (o Overdue) conditions() *conditions {
	c := &conditions{}
	anyOf(c, "state", o.States)
	c.add(o.Queue != "", "queue = ?", o.Queue)
	c.add(true, "check_at < ?", o.By)
	return c
}

// FindOverdue lists a batch of overdue runs. It takes no locks, which on this
// index would cross those of the recorder.
func (tx *Tx) FindOverdue(o Overdue) ([]job.ID, error) {
	c := o.conditions()
	return tx.ids("SELECT id FROM active_runs FORCE INDEX (by_check) "+c.where()+limit(BatchSize), c.args...)
}

// ChangeOverdue locks those of the runs that are still overdue and that no other
// node holds, saves each for which change returns true, and counts those.
func (tx *Tx) ChangeOverdue(o Overdue, ids []job.ID, change func(*job.Run, *job.Job) bool) (changed int, err error) {
	c := o.conditions()
	anyOf(c, "id", ids)
	runs, _, err := tx.findRuns(BatchBytes, Active.selection()+" FORCE INDEX (PRIMARY) "+c.where()+tx.locking(TryExclusive), c.args...)
	if err != nil {
		return 0, err
	}
	jobs, err := tx.JobsOf(runs)
	if err != nil {
		return 0, err
	}
	err = tx.change(runs, func(r *job.Run) bool {
		if !change(r, jobs[r.Lane.Job]) {
			return false
		}
		changed++
		return true
	})
	return changed, err
}

// JobsOf reads the jobs of some runs.
func (tx *Tx) JobsOf(runs []*job.Run) (map[int64]*job.Job, error) {
	ids := make([]int64, len(runs))
	for i, r := range runs {
		ids[i] = r.Lane.Job
	}
	return tx.Jobs(ids, NoLock)
}

// QueuesHolding lists the queues that should have held a task, live or cancelled, since before a time.
func (tx *Tx) QueuesHolding(since time.Time) ([]string, error) {
	return tx.texts(`SELECT queue FROM active_runs WHERE state IN ('queued', 'retrying') GROUP BY state, queue HAVING MIN(check_at) < ?
		UNION SELECT queue FROM cancels GROUP BY queue HAVING MIN(queued_by) < ?`, since, since)
}

// QueuedBefore lists a batch of a job's queued runs that were scheduled before a time, after an id.
func (tx *Tx) QueuedBefore(j *job.Job, before time.Time, after job.ID) ([]job.ID, error) {
	bound := job.FirstID(before)
	return tx.ids("SELECT id FROM active_runs WHERE job_id = ? AND state = 'queued' AND id > ? AND id < ? ORDER BY id"+limit(BatchSize), j.ID, after[:], bound[:])
}

// JobsWithActive lists the jobs that have active runs.
func (tx *Tx) JobsWithActive() ([]int64, error) {
	return tx.numbers("SELECT job_id FROM active_runs GROUP BY job_id")
}
