package engine

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

const (
	welcomeWait   = 2 * time.Second
	inboxPrefetch = 64
	maxStacks     = 1 << 20
)

// inbox receives the nodes' requests on one connection.
type inbox struct {
	*engine
	conn     *broker.Conn
	name     string
	channel  *broker.Channel
	consumer *broker.Consumer
	welcomed pause.Signal
	// dumping holds a token while stacks are on their way, so that requests cannot pile up.
	dumping chan struct{}
}

func newInbox(e *engine, conn *broker.Conn) *inbox {
	return &inbox{engine: e, conn: conn, welcomed: pause.NewSignal(), dumping: make(chan struct{}, 1)}
}

func (b *inbox) open() (err error) {
	if err = b.conn.DeclareResults(); broker.IsRefused(err) {
		if err = b.conn.InspectExchange(schemas.ControlExchange); broker.IsNotFound(err) {
			return fmt.Errorf("waiting for a trigger node to declare %s, which this user may not", schemas.ControlExchange)
		}
	} else if err != nil {
		return err
	}
	if b.name, err = b.conn.DeclareInbox(b.id, b.names); err != nil {
		return err
	}
	if b.channel, err = b.conn.Channel(); err != nil {
		return err
	}
	b.consumer, err = b.channel.Consume(b.name, inboxPrefetch)
	return err
}

// greet asks the nodes for the cancels that this worker has missed, and gives
// them a moment to answer. Work does not depend on a node being there.
func (b *inbox) greet(ctx context.Context) {
	b.background.Go(func() { b.heartbeat(ctx, schemas.Heartbeat{Hello: true}) })
	if info, err := b.conn.Inspect(schemas.ResultsQueue); broker.IsNotFound(err) || err == nil && info.Consumers == 0 {
		return
	}
	select {
	case <-b.welcomed:
	case <-time.After(welcomeWait):
	case <-ctx.Done():
	}
}

// listen obeys the nodes until ctx ends, and replaces an inbox that is deleted.
func (b *inbox) listen(ctx context.Context) {
	for {
		b.read(ctx)
		b.channel.Close()
		var backoff pause.Backoff
		var trouble complainer
		for {
			if !backoff.Wait(ctx) {
				return
			}
			err := b.open()
			if err == nil {
				break
			}
			trouble.warn(b.Log, "the worker cannot hear cancels", err)
		}
		b.background.Go(func() { b.heartbeat(ctx, schemas.Heartbeat{Hello: true}) })
	}
}

func (b *inbox) read(ctx context.Context) {
	rebind := time.NewTicker(b.Lease)
	defer rebind.Stop()
	for {
		select {
		case delivery, open := <-b.consumer.Deliveries:
			if !open {
				return
			}
			b.obey(ctx, delivery.Body)
			_ = delivery.Ack() // A closed channel ends the loop.
		case <-rebind.C:
			// Nothing tells a consumer that its bindings went with their exchange.
			_ = b.conn.BindInbox(b.name, b.id, b.names) // The next tick tries again.
		}
	}
}

func (b *inbox) obey(ctx context.Context, body []byte) {
	var control schemas.Control
	if err := wire.Unmarshal(body, &control); err != nil || control.Schema > schemas.Version {
		b.Log.Warn("ignoring a control message that this worker cannot read", "schema", control.Schema, "error", err)
		return
	}
	for _, c := range control.Cancel {
		b.ledger.cancel(c)
	}
	for _, c := range control.Stop {
		b.ledger.stop(c)
	}
	for _, l := range b.lanes {
		if slices.Contains(control.Serve, l.Name) {
			l.want()
		}
	}
	if control.Outputs != nil {
		b.answer(control.Outputs)
	}
	if control.Welcome {
		b.welcomed.Raise()
	}
	if control.Stacks {
		b.sendStacks(ctx)
	}
}

func (b *inbox) sendStacks(ctx context.Context) {
	select {
	case b.dumping <- struct{}{}:
	default:
		return
	}
	b.background.Go(func() {
		defer func() { <-b.dumping }()
		// One byte more than fits, so that Clip marks the cut.
		stacks := make([]byte, maxStacks+1)
		stacks = stacks[:runtime.Stack(stacks, true)]
		_ = b.out.Tell(ctx, schemas.Results{Stacks: wire.Clip(string(stacks), maxStacks)}) // Whoever asked can ask again.
	})
}
