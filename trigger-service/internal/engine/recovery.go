package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// recovery finds the runs whose node, worker or message has gone.
type recovery struct {
	engine *Engine
	ticked pause.Signal
	// grace is how long a task may go unreported after it left its queue, and
	// slack how late a retry or a report may be without anything being wrong.
	grace, slack time.Duration

	mu sync.Mutex
	// reached is, for each queue, when the latest task that a worker has taken was sent.
	reached map[string]time.Time

	// searchedTo is the tick by which pending runs were last searched for.
	searchedTo time.Time
	sightings  map[string]sighting
}

// sighting is a look at a queue: every task that was in it by drained had left it.
type sighting struct{ at, drained time.Time }

func newRecovery(e *Engine) *recovery {
	grace := cmp.Or(e.Grace, 15*time.Second)
	return &recovery{engine: e, ticked: pause.NewSignal(), grace: grace, slack: grace / 5, reached: map[string]time.Time{}}
}

func (r *recovery) reach(sent map[string]time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for queue, at := range sent {
		if at.After(r.reached[queue]) {
			r.reached[queue] = at
		}
	}
}

// republish sends the pending runs that nobody is publishing. It goes by the
// last tick, so that a run whose report is still in the queue is not sent twice.
func (r *recovery) republish(ctx context.Context) (time.Duration, error) {
	e := r.engine
	heard := e.pulse.heardHere()
	// A search reads every pending run, and there are more ticks the more nodes there are.
	if heard.IsZero() || !e.outbox.open() || heard.Sub(r.searchedTo).Abs() < tickEvery*3/4 {
		return time.Second, nil
	}
	r.searchedTo = heard
	return time.Second, r.change(ctx, store.Overdue{States: []schemas.State{schemas.Pending}, By: heard}, func(tx *store.Tx, run *job.Run, j *job.Job) bool {
		if e.outbox.holds(run.ID) {
			return false
		}
		run.Republish(j, tx.Now())
		return true
	})
}

// change works through overdue runs, a batch to a transaction, for as long as the pass has time.
func (r *recovery) change(ctx context.Context, overdue store.Overdue, change func(*store.Tx, *job.Run, *job.Job) bool) error {
	for began := time.Now(); time.Since(began) < passTimeout/3; {
		ids, err := r.engine.Store.Read(ctx).FindOverdue(overdue)
		if err != nil || len(ids) == 0 {
			return err
		}
		changed := 0
		err = r.engine.Transact(ctx, func(tx *store.Tx) (err error) {
			changed, err = tx.ChangeOverdue(overdue, ids, func(run *job.Run, j *job.Job) bool { return change(tx, run, j) })
			return err
		})
		if err != nil || changed == 0 {
			return err
		}
	}
	return nil
}

// settled reports whether workers have had time to be heard since the last outage
// or leap of the clock, so that their silence means something.
func (r *recovery) settled() bool {
	// A leap takes its length off every lease.
	if leap := r.engine.Store.LastLeap(); leap != nil && time.Since(leap.Seen) < min(leap.By, schemas.DefaultLease) {
		return false
	}
	return r.engine.pulse.listeningFor() >= 2*r.slack
}

func (r *recovery) pass(ctx context.Context) (time.Duration, error) {
	conn := r.engine.listening.Load()
	if conn == nil || !r.settled() {
		r.sightings = nil
		return r.slack / 3, nil
	}
	heard := r.engine.pulse.heard()
	if err := r.lapse(ctx, heard); err != nil {
		return 0, err
	}
	if err := r.expire(ctx, heard.Add(-r.slack/3)); err != nil {
		return 0, err
	}
	return r.slack / 3, r.redispatch(ctx, conn, heard)
}

// lapse gives up on the workers of runs whose leases have ended.
func (r *recovery) lapse(ctx context.Context, heard time.Time) error {
	return r.change(ctx, store.Overdue{States: []schemas.State{schemas.Running}, By: heard.Add(-r.slack)}, func(tx *store.Tx, run *job.Run, j *job.Job) bool {
		if run.Split == nil {
			r.engine.Log.Warn("a worker went silent", "worker", run.Worker, "job", j.Name, "run_id", run.ID)
		}
		run.Lapse(j, tx.Now())
		return true
	})
}

// expire ends the queued runs that no worker started in time. A worker that meets one later drops it.
func (r *recovery) expire(ctx context.Context, heard time.Time) error {
	read := r.engine.Store.Read(ctx)
	ids, err := read.JobsWithActive()
	if err != nil {
		return err
	}
	jobs, err := read.Jobs(ids, store.NoLock)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		for after := (job.ID{}); j.ExpireAfter > 0; {
			stale, err := read.QueuedBefore(j, heard.Add(-j.ExpireAfter), after)
			if err != nil {
				return err
			}
			if len(stale) == 0 {
				break
			}
			after = stale[len(stale)-1]
			err = r.engine.Transact(ctx, func(tx *store.Tx) error {
				return tx.ChangeRuns(stale, []store.Shelf{store.Active}, func(run *job.Run) bool { return run.Expire(heard, tx.Now()) })
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// redispatch replaces the tasks that have vanished. Age alone proves nothing,
// and would multiply a backlog. A task is gone only if its queue was seen empty,
// or workers took a later one, and a grace period then passed with no report.
func (r *recovery) redispatch(ctx context.Context, conn *broker.Conn, heard time.Time) error {
	queues, err := r.engine.Store.Read(ctx).QueuesHolding(heard.Add(-r.slack))
	if err != nil {
		return err
	}
	if err := r.tendOwnQueues(ctx, queues, heard); err != nil {
		return err
	}
	earlier := r.sightings
	r.sightings = map[string]sighting{}
	for _, queue := range queues {
		s, seen := earlier[queue]
		if seen && heard.Sub(s.at) >= r.grace {
			if err := r.replace(ctx, queue, s.drained.Add(-r.slack)); err != nil {
				return err
			}
			seen = false
		}
		if !seen {
			if s, err = r.look(conn, queue); err != nil {
				// One unavailable queue must not stop the recovery of the others.
				r.engine.Log.Debug("cannot look at a queue", "queue", queue, "error", err)
				continue
			}
		}
		r.sightings[queue] = s
	}
	return nil
}

// tendOwnQueues reminds each live worker of the tasks that wait for it alone, and takes them from one that has gone.
func (r *recovery) tendOwnQueues(ctx context.Context, queues []string, heard time.Time) (err error) {
	var roster *store.Roster
	for _, queue := range queues {
		_, worker := schemas.SplitQueue(queue)
		if worker == "" {
			continue
		}
		if roster == nil {
			if roster, err = r.engine.Store.Read(ctx).Roster(heard); err != nil {
				return err
			}
		}
		if roster.Find(worker) != nil {
			r.engine.announcer.serve(queue)
			continue
		}
		waiting := store.Overdue{States: []schemas.State{schemas.Queued, schemas.Retrying}, Queue: queue, By: job.Never}
		err := r.change(ctx, waiting, func(tx *store.Tx, run *job.Run, j *job.Job) bool {
			run.Deserted(j, tx.Now())
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) look(conn *broker.Conn, queue string) (sighting, error) {
	now := r.engine.Store.Now()
	info, err := conn.Inspect(schemas.WorkQueue(queue))
	if broker.IsNotFound(err) || err == nil && info.Ready == 0 {
		return sighting{at: now, drained: now}, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return sighting{at: now, drained: r.reached[queue]}, err
}

func (r *recovery) replace(ctx context.Context, queue string, drained time.Time) error {
	if drained.Unix() <= 0 {
		return nil
	}
	count := 0
	overdue := store.Overdue{States: []schemas.State{schemas.Queued, schemas.Retrying}, Queue: queue, By: drained}
	err := r.change(ctx, overdue, func(tx *store.Tx, run *job.Run, j *job.Job) bool {
		if run.Vanished(j, tx.Now()); run.State == schemas.Pending {
			// A tap on the exchange would hide a missing queue from the publisher.
			r.engine.routes.distrust(broker.Route{Job: j.Name, Queue: run.Queue})
			count++
		}
		return true
	})
	if count > 0 {
		r.engine.Log.Warn("tasks vanished from a queue and were sent again", "queue", queue, "tasks", count)
	}
	if err != nil {
		return err
	}
	return r.engine.Store.Read(ctx).ForgetCancels(queue, drained)
}
