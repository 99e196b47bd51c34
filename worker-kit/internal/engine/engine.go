// Package engine is a running worker. Lanes take deliveries from the queues, a
// holding sees each one through, the ledger remembers runs, and the inbox hears
// from the nodes. Package verdict makes the decisions and package outbox publishes.
package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/journal"
	"github.com/belfry/belfry/worker-kit/internal/outbox"
	"github.com/belfry/belfry/worker-kit/internal/verdict"
)

// After the grace period, shutdown waits this long for each of its steps.
// Closing the connections takes a second more at worst.
const (
	handlerWait = 4 * time.Second
	publishWait = 2 * time.Second
	goodbyeWait = 2 * time.Second
)

// Settings are complete and already checked.
type Settings struct {
	Broker                      *broker.Broker
	Log                         *slog.Logger
	Grace, TakeOverAfter, Lease time.Duration
	Queues                      []Queue
}

// Queue is a work queue and the handlers of its jobs.
type Queue struct {
	Name        string
	Concurrency int
	Handlers    map[Kind]attempt.Func
}

// Kind is the tasks that one handler takes.
type Kind struct {
	Job  string
	Step schemas.Step
}

type engine struct {
	Settings
	id        string
	startedAt time.Time
	names     []string

	// life lasts until shutdown is over. Handlers get the values of Run's context from base.
	life, base context.Context
	// stopping closes when shutdown begins, and givingUp when it no longer waits for handlers.
	stopping <-chan struct{}
	givingUp chan struct{}
	// ready closes once the worker has been set up for the first time.
	ready chan struct{}

	out     *outbox.Outbox
	lanes   []*lane
	gate    *gate
	ledger  *ledger
	running atomic.Int64
	// readers has a key for each *reader.
	readers sync.Map
	backlog *journal.Backlog
	// vacated hears of each slot that a lane stops using.
	vacated pause.Signal
	// background holds every goroutine but the handlers', which may never end.
	background sync.WaitGroup
}

// Run works until ctx ends and then shuts down. It fails only at the start.
func Run(ctx context.Context, s Settings) error {
	e := &engine{
		Settings: s, id: strings.ToLower(rand.Text()[:12]), startedAt: time.Now(),
		base: context.WithoutCancel(ctx), stopping: ctx.Done(), givingUp: make(chan struct{}), ready: make(chan struct{}),
		vacated: pause.NewSignal(), backlog: journal.NewBacklog(),
	}
	slots := 0
	for _, queue := range s.Queues {
		e.lanes = append(e.lanes, newLanes(e, queue)...)
		e.names = append(e.names, queue.Name)
		slots += 2 * queue.Concurrency
	}
	e.gate, e.ledger, e.out = newGate(e.lanes), newLedger(slots), outbox.New(e.id, e.names, s.Log)

	life, end := context.WithCancel(e.base)
	e.life = life
	defer e.background.Wait()
	defer end()
	lastLogs, finishLogs := context.WithCancel(life)
	defer finishLogs()
	shipped := e.begin(func() { e.shipLogs(lastLogs.Done()) })
	failed := make(chan error, 1)
	e.background.Go(func() {
		refused := func(err error) bool { return !closed(e.ready) && broker.IsRefused(err) }
		failed <- s.Broker.Keep(life, broker.Role{Name: "belfry worker " + e.id + " (consuming)", GiveUp: refused}, s.Log, e.session)
	})
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		e.drain()
		finishLogs()
		e.leave(shipped)
		return nil
	}
}

// session consumes on one connection for as long as that lasts.
func (e *engine) session(ctx context.Context, conn *broker.Conn) error {
	box, err := e.setUp(conn)
	if err != nil {
		if !closed(e.ready) && (broker.IsMismatch(err) || broker.IsRefused(err)) {
			return broker.AsFatal(err)
		}
		return err
	}
	if !closed(e.ready) {
		close(e.ready)
		e.Log.Info("worker started", "worker", e.id, "queues", e.names)
		// An alarm blocks any connection that publishes, and acks must not wait behind it.
		e.keepPublishing("publishing", e.out.Serve)
		e.background.Go(e.beat)
	}
	var parts sync.WaitGroup
	parts.Go(func() { box.listen(ctx) })
	box.greet(ctx)
	for _, l := range e.lanes {
		parts.Go(func() { l.serve(ctx, conn) })
	}
	parts.Wait()
	return nil
}

// setUp declares what the worker may. What it may not, it leaves to the nodes.
func (e *engine) setUp(conn *broker.Conn) (*inbox, error) {
	if !closed(e.ready) {
		for _, l := range e.lanes {
			if l.own() {
				continue
			}
			if err := l.declare(conn); err != nil {
				return nil, err
			}
		}
	}
	box := newInbox(e, conn)
	return box, box.open()
}

// drain stops intake and sees off the tasks that are here.
func (e *engine) drain() {
	e.gate.shut()
	if !e.awaitVacant(0, e.Grace, nil, nil) {
		e.ledger.interruptAll(verdict.HandBack)
		e.awaitVacant(0, handlerWait, nil, nil)
	}
	close(e.givingUp)
	if !e.awaitVacant(0, publishWait, nil, nil) {
		e.Log.Warn("stopping before RabbitMQ confirmed every task; those left will be delivered again")
	}
}

// leave says goodbye, and gives the last acks and logs a moment to go.
func (e *engine) leave(shipped <-chan struct{}) {
	ctx, cancel := context.WithTimeout(e.life, goodbyeWait)
	defer cancel()
	synced := e.syncLanes()
	if closed(e.ready) {
		e.heartbeat(ctx, schemas.Heartbeat{Goodbye: true})
	}
	for _, done := range []<-chan struct{}{synced, shipped} {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// begin runs fn in the background, and gives a channel that closes when it has returned.
func (e *engine) begin(fn func()) <-chan struct{} {
	done := make(chan struct{})
	e.background.Go(func() {
		defer close(done)
		fn()
	})
	return done
}

// syncLanes gives a channel that closes once the acks so far would survive the end of the process.
func (e *engine) syncLanes() <-chan struct{} {
	var lanes sync.WaitGroup
	for _, l := range e.lanes {
		lanes.Go(l.sync)
	}
	return e.begin(lanes.Wait)
}

// awaitVacant reports whether all slots but keep fell out of use, within the
// limit and before either channel closed. The gate must be closed.
func (e *engine) awaitVacant(keep int, limit time.Duration, quit, alsoQuit <-chan struct{}) bool {
	timeout := time.After(limit)
	for {
		used := 0
		for _, l := range e.lanes {
			used += l.used()
		}
		if used <= keep {
			return true
		}
		select {
		case <-e.vacated:
			continue
		case <-timeout:
		case <-quit:
		case <-alsoQuit:
		}
		return false
	}
}

// beatEvery spaces heartbeats and running reports.
func (e *engine) beatEvery() time.Duration { return e.Lease / 6 }

// patience is how long a delivery waits here for other tasks to end. It is short
// enough that neither a node nor the broker starts to miss the task.
func (e *engine) patience() time.Duration { return min(e.Lease/3, e.TakeOverAfter) }

// complainer logs a lasting trouble once, not once for each try.
type complainer struct{ last string }

func (c *complainer) warn(log *slog.Logger, message string, err error, args ...any) {
	if text := fmt.Sprint(err); text != c.last {
		c.last = text
		log.Warn(message, append(args, "error", text)...)
	}
}
