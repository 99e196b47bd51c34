package engine

import (
	"context"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// logsPrefetch is small, so that little of a flood is ever ahead of a result on the connection.
const logsPrefetch = 16

// keepLogs reads belfry.logs for as long as one connection lasts. Nothing that goes wrong here ends the session.
func (e *Engine) keepLogs(ctx context.Context, conn *broker.Conn) error {
	var backoff pause.Backoff
	for backoff.Wait(ctx) {
		if err := e.consumeLogs(ctx, conn); ctx.Err() == nil {
			e.Log.Debug("reading run logs again", "error", err)
		}
	}
	return context.Cause(ctx)
}

func (e *Engine) consumeLogs(ctx context.Context, conn *broker.Conn) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	consumer, err := ch.Consume(schemas.LogsQueue, logsPrefetch)
	if err != nil {
		return err
	}
	for last := range consumer.Deliveries {
		entries := readLogs(last)
		for len(consumer.Deliveries) > 0 {
			last = <-consumer.Deliveries
			entries = append(entries, readLogs(last)...)
		}
		if err := e.Transact(ctx, func(tx *store.Tx) error { return tx.SaveLogs(entries) }); err != nil {
			return err
		}
		if err := last.AckThrough(); err != nil {
			return err
		}
	}
	return broker.ErrClosed
}

// readLogs drops what does not decode.
func readLogs(d broker.Delivery) (entries []job.LogEntry) {
	var logs schemas.Logs
	if wire.Unmarshal(d.Body, &logs) != nil {
		return nil
	}
	for _, raw := range logs.Entries {
		if entry, err := job.ReadLogEntry(raw); err == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}
