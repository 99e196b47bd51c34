// Package outbox publishes for a worker, on connections of its own, and tries
// again until the broker confirms. Every call returns when its context ends.
package outbox

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// Outbox is safe for concurrent use.
type Outbox struct {
	worker string
	log    *slog.Logger

	// Each destination has its own pipe, so that trouble with one holds up no other.
	reports                *pipe[*schemas.Report]
	notices, retries, logs *pipe[broker.Message]
	dead                   map[string]*pipe[broker.Message]
}

// New makes the outbox of a worker that serves these queues.
func New(worker string, queues []string, log *slog.Logger) *Outbox {
	o := &Outbox{worker: worker, log: log, dead: map[string]*pipe[broker.Message]{}}
	o.reports = newPipe(schemas.ResultsExchange, o.publishReports, (*broker.Conn).DeclareResults)
	o.notices = newPipe(schemas.ResultsExchange, publish, (*broker.Conn).DeclareResults)
	o.retries = newPipe(schemas.RetryExchange, publish, (*broker.Conn).DeclareShared)
	o.logs = newPipe(schemas.LogsExchange, publish, (*broker.Conn).DeclareShared)
	for _, queue := range queues {
		o.dead[queue] = newPipe(schemas.DeadQueue(queue), publish, func(conn *broker.Conn) error { return conn.DeclareDead(queue) })
		o.dead[queue].missing = true
	}
	return o
}

func publish(ctx context.Context, conn *broker.Conn, messages []broker.Message) []error {
	return conn.Publish(ctx, messages...)
}

// Serve publishes all but logs on conn until ctx ends.
func (o *Outbox) Serve(ctx context.Context, conn *broker.Conn) error {
	var pipes sync.WaitGroup
	pipes.Go(func() { o.reports.serve(ctx, conn, o.log) })
	pipes.Go(func() { o.notices.serve(ctx, conn, o.log) })
	pipes.Go(func() { o.retries.serve(ctx, conn, o.log) })
	for _, p := range o.dead {
		pipes.Go(func() { p.serve(ctx, conn, o.log) })
	}
	pipes.Wait()
	return nil
}

// ServeLogs publishes logs on conn until ctx ends.
func (o *Outbox) ServeLogs(ctx context.Context, conn *broker.Conn) error {
	o.logs.serve(ctx, conn, o.log)
	return nil
}

// Log sends the nodes what handlers have logged.
func (o *Outbox) Log(ctx context.Context, logs schemas.Logs) error {
	body, err := wire.Marshal(logs)
	if err != nil {
		return err
	}
	return o.logs.send(ctx, broker.Message{Exchange: schemas.LogsExchange, Body: body})
}

// Report shares a message with the reports of other tasks.
func (o *Outbox) Report(ctx context.Context, report schemas.Report) error {
	return o.reports.send(ctx, &report)
}

// Tell sends the nodes something other than reports.
func (o *Outbox) Tell(ctx context.Context, results schemas.Results) error {
	results.Schema, results.Worker = schemas.Version, o.worker
	body, err := wire.Marshal(results)
	if err != nil {
		return err
	}
	return o.notices.send(ctx, broker.Message{Exchange: schemas.ResultsExchange, Body: body})
}

// Retry sends a task back to its queue, to arrive after delay.
func (o *Outbox) Retry(ctx context.Context, queue, id string, body []byte, delay time.Duration) error {
	return o.retries.send(ctx, broker.Message{Exchange: schemas.RetryExchange, Key: schemas.RetryKey(queue, delay), ID: id, Body: body})
}

// Bury puts a task in its queue's dead-letter queue.
func (o *Outbox) Bury(ctx context.Context, queue, id string, body []byte, reason string) error {
	return o.dead[queue].send(ctx, broker.Message{
		Exchange: schemas.DeadQueue(queue), ID: id, Body: body, Headers: map[string]any{schemas.ErrorHeader: reason},
	})
}
