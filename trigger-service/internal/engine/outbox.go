package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const (
	// publishers is how many batches await their confirms at once.
	publishers = 3
	// mostUnanswered is how many tasks of all nodes may await their confirms when a crowd's next batch is claimed.
	mostUnanswered = 2 * store.BatchSize
	// markAfter is how long a confirm waits to be recorded. Most runs have been
	// reported on by then, which saves them a write. In a crowd both take longer.
	markAfter        = 200 * time.Millisecond
	markAfterInCrowd = renewAfter
	renewAfter       = job.PublishLease / 3
)

// outbox publishes pending runs. It may drop any of them at any point: the run
// stays pending, and is published again when its lease ends.
type outbox struct {
	engine  *Engine
	batches chan []parcel
	changed pause.Signal
	// unanswered counts the parcels that the broker has yet to answer, and answered is raised when it falls.
	unanswered atomic.Int64
	answered   pause.Signal

	mu   sync.Mutex
	held map[job.ID]hold
}

// parcel is a run on its way to the broker.
type parcel struct {
	store.Dispatch
	// repaired says that its route was declared again for its sake.
	repaired bool
}

func (p parcel) route() broker.Route { return broker.Route{Job: p.Job.Name, Queue: p.Run.Queue} }

// hold is a run whose publishing the database does not yet know to be over.
type hold struct {
	since     time.Time
	confirmed bool
	noResults bool
	refusal   error
}

func newOutbox(e *Engine) *outbox {
	return &outbox{engine: e, batches: make(chan []parcel, 1), changed: pause.NewSignal(), answered: pause.NewSignal(), held: map[job.ID]hold{}}
}

func (o *outbox) open() bool {
	conn := o.engine.publishing.Load()
	return conn != nil && conn.Blocked() == ""
}

func (o *outbox) send(ctx context.Context, dispatches []store.Dispatch) {
	for batch := range slices.Chunk(dispatches, store.BatchSize) {
		parcels := make([]parcel, len(batch))
		now := time.Now()
		o.mu.Lock()
		for i, d := range batch {
			parcels[i].Dispatch, o.held[d.Run.ID] = d, hold{since: now}
		}
		o.mu.Unlock()
		o.changed.Raise()
		o.enqueue(ctx, parcels)
	}
}

// enqueue holds its caller back while the broker is slow, but not while it is away.
func (o *outbox) enqueue(ctx context.Context, parcels []parcel) {
	if o.open() {
		select {
		case o.batches <- parcels:
			o.unanswered.Add(int64(len(parcels)))
			return
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	o.drop(parcels)
}

// awaitRoom waits, but no longer than most, until this node has no more than its
// share of the cluster's unanswered tasks. A queue takes tasks in and hands them
// out by turns, so more of them would only keep it from its workers.
func (o *outbox) awaitRoom(ctx context.Context, most time.Duration) {
	patience := time.After(most)
	for share := mostUnanswered / o.engine.pulse.nodeCount(); o.open() && o.unanswered.Load() > int64(share); {
		select {
		case <-o.answered:
		case <-patience:
			return
		case <-ctx.Done():
			return
		}
	}
}

// run publishes on one connection for as long as it lasts.
func (o *outbox) run(ctx context.Context, conn *broker.Conn) error {
	var group sync.WaitGroup
	for range publishers {
		group.Go(func() {
			for {
				select {
				case parcels := <-o.batches:
					o.publish(ctx, conn, o.engine.routes.sift(o.stillHeld(parcels)))
					o.unanswered.Add(-int64(len(parcels)))
					o.answered.Raise()
				case <-ctx.Done():
					return
				}
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

// stillHeld leaves out the parcels that were given up while they waited for a connection.
func (o *outbox) stillHeld(parcels []parcel) []parcel {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(parcels, func(p parcel) bool {
		_, held := o.held[p.Run.ID]
		return !held
	})
}

func (o *outbox) publish(ctx context.Context, conn *broker.Conn, parcels []parcel) {
	now := o.engine.Store.Now()
	messages := make([]broker.Message, len(parcels))
	headers := map[string]map[string]any{}
	var traced []func(error)
	for i, p := range parcels {
		queue := p.Run.Queue
		if headers[queue] == nil {
			headers[queue] = map[string]any{schemas.QueueHeader: queue}
			o.engine.announcer.serve(queue)
		}
		task := p.Run.Task(p.Job, now)
		if trace := o.engine.Trace; trace != nil {
			traced = append(traced, trace(p.Run, &task))
		}
		messages[i] = broker.Message{Exchange: schemas.JobExchange(p.Job.Name), ID: task.MessageID(), Headers: headers[queue], Body: wire.MustMarshal(&task)}
	}
	var astray []parcel
	errs := conn.Publish(ctx, messages...)
	for i, answered := range traced {
		answered(errs[i])
	}
	now = time.Now()
	o.mu.Lock()
	for i, p := range parcels {
		_, held := o.held[p.Run.ID]
		switch err := errs[i]; {
		case !held:
		case err == nil:
			o.held[p.Run.ID] = hold{since: now, confirmed: true, noResults: p.Job.NoResults}
		case !p.repaired && (errors.Is(err, broker.ErrUnroutable) || broker.IsNotFound(err)):
			astray = append(astray, p)
		case errors.Is(err, broker.ErrUnroutable) || errors.Is(err, broker.ErrNacked) || broker.IsRefused(err):
			o.held[p.Run.ID] = hold{refusal: err}
		default:
			delete(o.held, p.Run.ID)
		}
	}
	o.mu.Unlock()
	o.engine.routes.repair(astray)
}

// refuse notes that the parcels cannot be published for now.
func (o *outbox) refuse(parcels []parcel, cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range parcels {
		o.held[p.Run.ID] = hold{refusal: cause}
	}
}

func (o *outbox) drop(parcels []parcel) {
	ids := make([]job.ID, len(parcels))
	for i, p := range parcels {
		ids[i] = p.Run.ID
	}
	o.release(ids)
}

// release forgets runs that need no more from the outbox.
func (o *outbox) release(ids []job.ID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, id := range ids {
		delete(o.held, id)
	}
}

func (o *outbox) holds(id job.ID) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, held := o.held[id]
	return held
}

// settle tells the database what became of the held runs, and renews the lease on those still under way.
func (o *outbox) settle(ctx context.Context) (time.Duration, error) {
	if o.empty() {
		return time.Hour, nil
	}
	pause.For(ctx, markAfter/2)
	var queued, slow, ended []job.ID
	refusals := map[job.ID]error{}
	cutOff := o.engine.publishing.Load() == nil || o.engine.listening.Load() == nil
	o.mu.Lock()
	patience := markAfter
	if len(o.held) > store.BatchSize {
		patience = markAfterInCrowd
	}
	for id, h := range o.held {
		switch age := time.Since(h.since); {
		case h.noResults || h.refusal != nil:
			ended, refusals[id] = append(ended, id), h.refusal
		case h.confirmed && age > patience:
			queued = append(queued, id)
		case !h.confirmed && age > renewAfter && cutOff:
			// Its lease is left to end, so that a node with a connection takes it.
			delete(o.held, id)
		case !h.confirmed && age > renewAfter:
			slow, o.held[id] = append(slow, id), hold{since: time.Now()}
		}
	}
	o.mu.Unlock()
	if len(queued)+len(slow)+len(ended) == 0 {
		return 0, nil
	}
	err := o.engine.Transact(ctx, func(tx *store.Tx) error {
		if err := errors.Join(tx.MarkQueued(queued), tx.RenewPending(slow)); err != nil {
			return err
		}
		return tx.ChangeRuns(ended, []store.Shelf{store.Active}, func(r *job.Run) bool { return r.Answered(refusals[r.ID], tx.Now()) })
	})
	if err == nil {
		o.release(append(queued, ended...))
	}
	return 0, err
}

func (o *outbox) empty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.held) == 0
}

// drain waits until every held run is settled, or there is no hope of that.
func (o *outbox) drain(ctx context.Context) {
	for !o.empty() && o.open() && ctx.Err() == nil {
		pause.For(ctx, contended)
	}
}
