// Package engine is the loops that every trigger node runs. None has a leader
// or keeps anything that matters in memory: each finds its work in the tables,
// so any node can take over from any other at any moment.
//
//	claim     due triggers -> waiting or pending runs
//	admit     waiting runs -> pending, as overlap and limits allow
//	outbox    pending runs -> the broker
//	record    workers' reports -> run states
//	pulse     how far the reports have been recorded
//	recovery  runs whose node, worker or message has gone
//	follow    parts, dependents, and whatever else a run sets off
//	logs      handlers' log lines and progress
//	activity  ended runs -> the sums behind the console's charts
//	events    ended runs -> belfry.events
//	watch     jobs that are late or have no worker -> incidents
//	alerts    incidents -> messages to channels
//	prune     old history
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Config is what an engine needs.
type Config struct {
	Store  *store.Store
	Broker *broker.Broker
	Log    *slog.Logger
	// Node and Version name this node to the others.
	Node, Version string
	// Grace is how long a task may go unreported after it left its queue. Zero means 15 seconds.
	Grace time.Duration
	// Trace, if set, sees each task before it is published, and then the broker's answer.
	Trace func(*job.Run, *schemas.Task) (answered func(error))
}

// Engine runs one node's loops.
type Engine struct {
	Config
	installation string

	claimer   *claimer
	admitter  *admitter
	outbox    *outbox
	routes    *routes
	announcer *announcer
	pulse     *pulse
	recovery  *recovery
	followUps pause.Signal
	events    pause.Signal
	activity  activity
	lanework  lanework
	onEnded   []func([]*job.Run)

	// publishing may be blocked by a broker alarm. listening never publishes, so
	// it stays usable for reports and for looking after the topology.
	publishing, listening atomic.Pointer[broker.Conn]
}

// New makes an engine on a migrated database.
func New(ctx context.Context, config Config) (*Engine, error) {
	installation, err := config.Store.Read(ctx).Installation()
	if err != nil {
		return nil, err
	}
	e := &Engine{Config: config, installation: installation, followUps: pause.NewSignal(), events: pause.NewSignal()}
	e.claimer, e.admitter, e.outbox, e.routes = newClaimer(e), newAdmitter(e), newOutbox(e), newRoutes(e)
	e.announcer, e.pulse, e.recovery = newAnnouncer(), newPulse(e), newRecovery(e)
	e.OnEnded(e.activity.note)
	return e, nil
}

// drainTime is how long a stopping node goes on publishing what it has claimed.
const drainTime = 3 * time.Second

// Run works until ctx ends, and returns within a few seconds of that. It gives
// an error only for a fault that trying again cannot cure.
func (e *Engine) Run(ctx context.Context) error {
	// Work under way outlives ctx, so that stopping costs no run a delay.
	life, die := context.WithCancel(context.WithoutCancel(ctx))
	defer die()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTime, die) })

	var support errgroup.Group
	keep := func(role broker.Role, session func(context.Context, *broker.Conn) error) {
		support.Go(func() error {
			defer stop()
			role.Name = "belfry node " + e.Node + " " + role.Name
			return e.Broker.Keep(life, role, e.Log, session)
		})
	}
	keep(broker.Role{Name: "publishing"}, e.publish)
	// A short heartbeat makes the broker take a frozen node's reports back soon.
	keep(broker.Role{Name: "listening", Heartbeat: 2 * time.Second}, e.listen)
	support.Go(func() error {
		loop{"confirming runs", e.outbox.changed, e.outbox.settle}.run(life, life, e.Log)
		return nil
	})

	alerts := &alerter{engine: e, life: life}
	var loops sync.WaitGroup
	for _, l := range []loop{
		{"claiming triggers", e.claimer.planned, e.claimer.pass},
		{"admitting runs", e.admitter.nudged, e.admitter.pass},
		{"noting this node's pulse", e.pulse.ticked, e.pulse.pass},
		{"republishing runs", e.recovery.ticked, e.recovery.republish},
		{"recovering runs", nil, e.recovery.pass},
		{"following up runs", e.followUps, e.followUp},
		{"saving activity", nil, e.saveActivity},
		{"publishing events", e.events, e.publishEvents},
		{"watching jobs", nil, (&watcher{engine: e}).pass},
		{"sending alerts", nil, alerts.pass},
		{"pruning history", nil, (&pruner{engine: e}).pass},
	} {
		loops.Go(func() { l.run(ctx, life, e.Log) })
	}
	loops.Wait()
	e.outbox.drain(life)
	if err := e.Store.Read(life).DeleteNode(e.Node); err != nil {
		e.Log.Debug("the other nodes will find this one gone", "error", err)
	}
	alerts.tries.Wait()
	die()
	return support.Wait()
}

// publish is one session of the publishing connection.
func (e *Engine) publish(ctx context.Context, conn *broker.Conn) error {
	if err := conn.Reserve(e.installation); err != nil {
		return err
	}
	e.publishing.Store(conn)
	defer e.publishing.Store(nil)
	return together(ctx, conn, e.outbox.run, e.announcer.run, e.pulse.sendTicks)
}

// listen is one session of the listening connection.
func (e *Engine) listen(ctx context.Context, conn *broker.Conn) error {
	if err := conn.Reserve(e.installation); err != nil {
		return err
	}
	if err := conn.DeclareShared(); err != nil {
		return err
	}
	e.listening.Store(conn)
	defer e.listening.Store(nil)
	return together(ctx, conn, e.record, e.keepLogs, e.routes.run)
}

// together runs the duties of a session until one of them fails.
func together(ctx context.Context, conn *broker.Conn, duties ...func(context.Context, *broker.Conn) error) error {
	group, ctx := errgroup.WithContext(ctx)
	// Closing frees a duty that is blocked on the broker.
	defer context.AfterFunc(ctx, conn.Close)()
	for _, duty := range duties {
		group.Go(func() error { return duty(ctx, conn) })
	}
	return group.Wait()
}

// Transact runs fn in a transaction, and then sets off what follows from it.
func (e *Engine) Transact(ctx context.Context, fn func(*store.Tx) error) error {
	effects, err := e.Store.Transact(ctx, fn)
	if err != nil {
		return err
	}
	if len(effects.Ended) > 0 {
		for _, tell := range e.onEnded {
			tell(effects.Ended)
		}
	}
	e.announcer.cancel(effects.Cancels)
	e.routes.adopt(ctx, effects.Jobs)
	e.outbox.send(ctx, effects.Publish)
	e.admitter.nudge(effects.Lanes)
	if effects.Events {
		e.events.Raise()
	}
	if effects.Planned {
		e.claimer.planned.Raise()
	}
	if effects.FollowUps {
		e.followUps.Raise()
	}
	return nil
}

// OnEnded has tell called with the runs that this node ends, once they are
// committed. Call it before Run. tell must not block, and is called concurrently.
func (e *Engine) OnEnded(tell func([]*job.Run)) { e.onEnded = append(e.onEnded, tell) }

// ErrNoBroker means that this node cannot use RabbitMQ just now.
var ErrNoBroker = errors.New("this node is not connected to RabbitMQ")

// Conn is a connection for looking at and tidying the broker. It must not publish.
func (e *Engine) Conn() (*broker.Conn, error) {
	if conn := e.listening.Load(); conn != nil {
		return conn, nil
	}
	return nil, ErrNoBroker
}

// Ready says why this node cannot fire and record runs, if it cannot.
func (e *Engine) Ready(ctx context.Context) error {
	var problems []error
	if err := e.Store.SyncClock(ctx); err != nil {
		problems = append(problems, fmt.Errorf("MySQL does not answer: %w", err))
	}
	switch conn := e.publishing.Load(); {
	case conn == nil || e.listening.Load() == nil:
		problems = append(problems, ErrNoBroker)
	case conn.Blocked() != "":
		problems = append(problems, fmt.Errorf("RabbitMQ has blocked publishing: %s", conn.Blocked()))
	}
	return errors.Join(problems...)
}
