package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
)

// probeTime is how long a lane takes one task at a time after the gate reopens.
// Last chances come in crowds, and each would hand back all the others.
const probeTime = 50 * time.Millisecond

// deletionTime is how long a lane leaves a queue alone that is being deleted.
// RabbitMQ 4 closes the whole connection of whoever consumes from it too soon.
const deletionTime = time.Second

// lane feeds one queue's handlers, and never lets the broker send a task that
// has no slot to start in.
//
// Every slot is free, or lent to a subscription as its prefetch, or kept by a
// task whose subscription has ended. A prefetch cannot be changed, so slots that
// come free go to a further subscription. Usually there is one, with them all.
//
// A queue has a second lane for the tasks that are routed to this worker alone.
// The two share their seats, so there a task may have to wait for one.
type lane struct {
	Queue
	// source is the queue's name, or its OwnQueue.
	source string
	// wanted ends once a node has asked for an own queue to be served, which want records.
	wanted context.Context
	want   context.CancelFunc
	// seats holds a token for each handler at work.
	seats   chan struct{}
	engine  *engine
	changed pause.Signal

	mu            sync.Mutex
	channel       *broker.Channel
	free          int
	subscriptions map[*subscription]bool
}

func newLanes(e *engine, queue Queue) (lanes []*lane) {
	seats := make(chan struct{}, queue.Concurrency)
	for _, source := range []string{queue.Name, schemas.OwnQueue(queue.Name, e.id)} {
		l := &lane{
			Queue: queue, source: source, seats: seats, engine: e, changed: pause.NewSignal(),
			free: queue.Concurrency, subscriptions: map[*subscription]bool{},
		}
		l.wanted, l.want = context.WithCancel(context.Background())
		lanes = append(lanes, l)
	}
	return lanes
}

func (l *lane) own() bool { return l.source != l.Name }

// declare leaves the queue to a node if this worker may not declare it.
func (l *lane) declare(conn *broker.Conn) error {
	if err := conn.DeclareQueue(l.source); !broker.IsRefused(err) {
		return err
	}
	return nil
}

// serve consumes on one channel after another until ctx ends.
func (l *lane) serve(ctx context.Context, conn *broker.Conn) {
	var backoff pause.Backoff
	var trouble complainer
	var undeclared error
	if l.own() {
		select {
		case <-l.wanted.Done():
			undeclared = l.declare(conn)
		case <-ctx.Done():
			return
		}
	}
	for {
		began := time.Now()
		err := l.feed(conn)
		if err == nil {
			continue
		}
		if time.Since(began) > time.Minute {
			backoff, trouble = pause.Backoff{}, complainer{}
		}
		if !backoff.Wait(ctx) {
			return
		}
		trouble.warn(l.engine.Log, "subscribing again", errors.Join(undeclared, err), "queue", l.source)
		undeclared = l.declare(conn)
	}
}

// feed keeps the free slots subscribed while the gate is open, until its channel
// closes or its queue goes. It returns nil when it is time for a fresh channel.
func (l *lane) feed(conn *broker.Conn) error {
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	on := &line{conn: conn, channel: channel}
	// Closing the channel would cancel its tasks, and so would a refusal on it. So it is left to them.
	defer l.engine.background.Go(func() {
		on.users.Wait()
		channel.Close()
	})
	defer l.unsubscribe()
	l.mu.Lock()
	l.channel = channel
	l.mu.Unlock()
	life := channel.Life()
	context.AfterFunc(life, l.engine.ledger.noticeLosses)
	var checks <-chan time.Time
	if conn.StrandsConsumers() {
		checks = time.Tick(max(l.engine.Lease/2, minIdleTime))
	}
	for wasClosed := false; life.Err() == nil; {
		isClosed := closed(l.engine.gate.whenClosed())
		switch {
		case on.dropped.Load():
			pause.For(life, deletionTime)
			return errors.New("the broker ended the subscription, as it does when a queue is deleted")
		case isClosed:
			l.unsubscribe()
		case wasClosed:
			err = l.subscribe(on, 1)
			select {
			case <-time.After(probeTime):
			case <-l.engine.gate.whenClosed():
			}
			l.changed.Raise()
		default:
			if l.scattered() {
				l.unsubscribe()
			}
			err = l.subscribe(on, l.Concurrency)
		}
		if err != nil {
			return err
		}
		wasClosed = isClosed
		select {
		case <-l.changed:
		case <-life.Done():
		case <-checks:
			if on.idle() && len(l.current()) > 0 {
				return nil
			}
		}
	}
	return context.Cause(life)
}

// subscribe lends the free slots, up to a limit, to a new subscription.
func (l *lane) subscribe(on *line, limit int) error {
	l.mu.Lock()
	slots := min(l.free, limit)
	// Under the lock, so that whoever closes the gate and then counts the slots misses none.
	if slots <= 0 || closed(l.engine.gate.whenClosed()) || on.dropped.Load() {
		l.mu.Unlock()
		return nil
	}
	l.free -= slots
	l.mu.Unlock()

	consumer, err := on.channel.Consume(schemas.WorkQueue(l.source), slots)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.vacate(slots)
		return err
	}
	sub := &subscription{line: on, consumer: consumer, slots: slots, ended: make(chan struct{})}
	l.subscriptions[sub] = true
	on.users.Add(1)
	l.engine.background.Go(func() { l.receive(sub) })
	return nil
}

func (l *lane) receive(sub *subscription) {
	defer sub.users.Done()
	for delivery := range sub.consumer.Deliveries {
		sub.users.Add(1)
		sub.unacked.Add(1)
		sub.received.Add(1)
		l.mu.Lock()
		sub.held++
		l.mu.Unlock()
		h := &holding{engine: l.engine, lane: l, sub: sub, delivery: delivery, receivedAt: time.Now()}
		l.engine.background.Go(h.see)
	}
	if !sub.stopping.Load() {
		sub.dropped.Store(true)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.subscriptions, sub)
	close(sub.ended)
	l.vacate(sub.slots - sub.held)
}

// release gives up the slot of one of sub's tasks.
func (l *lane) release(sub *subscription) {
	defer sub.users.Done()
	l.mu.Lock()
	defer l.mu.Unlock()
	sub.held--
	if closed(sub.ended) {
		l.vacate(1)
	}
}

// vacate needs the lock.
func (l *lane) vacate(slots int) {
	l.free += slots
	l.changed.Raise()
	l.engine.vacated.Raise()
}

// used counts the slots that hold a task or may be sent one.
func (l *lane) used() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Concurrency - l.free
}

// scattered reports whether the lane is about to add a subscription to others
// that are all idle, when it could as well start afresh with one.
func (l *lane) scattered() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for sub := range l.subscriptions {
		if sub.held > 0 {
			return false
		}
	}
	return l.free > 0
}

func (l *lane) current() []*subscription {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.subscriptions))
}

func (l *lane) unsubscribe() {
	var stops sync.WaitGroup
	for _, sub := range l.current() {
		stops.Go(sub.stop)
	}
	stops.Wait()
}

// sync returns once the lane's acks have taken effect, or never will.
func (l *lane) sync() {
	l.mu.Lock()
	channel := l.channel
	l.mu.Unlock()
	if channel != nil {
		_ = channel.Sync() // A closed channel holds nothing.
	}
}
