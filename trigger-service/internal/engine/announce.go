package engine

import (
	"context"
	"slices"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// cancelsPerMessage keeps a control message to a few hundred kilobytes.
const cancelsPerMessage = 5000

// announcer sends control messages to workers. It never holds its caller back:
// a worker that misses one is told again when it next reports on the run.
type announcer struct{ messages chan broker.Message }

func newAnnouncer() *announcer { return &announcer{messages: make(chan broker.Message, 4096)} }

func (a *announcer) tell(key string, control schemas.Control) {
	control.Schema = schemas.Version
	select {
	case a.messages <- broker.Message{Exchange: schemas.ControlExchange, Key: key, Body: wire.MustMarshal(control), Notice: true}:
	default:
	}
}

func (a *announcer) cancel(cancels []store.Cancel) {
	byQueue := map[string][]store.Cancel{}
	for _, c := range cancels {
		byQueue[c.Queue] = append(byQueue[c.Queue], c)
	}
	for queue, cancels := range byQueue {
		a.tellCancels(schemas.QueueKey(queue), cancels)
	}
}

func (a *announcer) tellCancels(key string, cancels []store.Cancel) {
	for batch := range slices.Chunk(cancels, cancelsPerMessage) {
		copies := make([]schemas.Copy, len(batch))
		for i, c := range batch {
			copies[i] = c.ID.Copy(c.Epoch, 0)
		}
		a.tell(key, schemas.Control{Cancel: copies})
	}
}

// serve asks the worker whose own queue this is, if it is one, to consume it.
func (a *announcer) serve(queue string) {
	if whole, worker := schemas.SplitQueue(queue); worker != "" {
		a.tell(schemas.WorkerKey(worker), schemas.Control{Serve: []string{whole}})
	}
}

// run sends in order, so that a welcome follows the cancels that it vouches for.
func (a *announcer) run(ctx context.Context, conn *broker.Conn) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case first := <-a.messages:
			batch := []broker.Message{first}
			for len(a.messages) > 0 && len(batch) < cap(a.messages) {
				batch = append(batch, <-a.messages)
			}
			if slices.ContainsFunc(conn.Publish(ctx, batch...), broker.IsNotFound) {
				if err := conn.DeclareResults(); err != nil {
					return err
				}
			}
		}
	}
}

// AskForStacks asks a worker to send its goroutines, which the recorder stores.
func (e *Engine) AskForStacks(worker string) {
	e.announcer.tell(schemas.WorkerKey(worker), schemas.Control{Stacks: true})
}
