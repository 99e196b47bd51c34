package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// publishEvents deletes an event only once the broker has confirmed it. Any
// other is published again, by any node, when its lease ends.
func (e *Engine) publishEvents(ctx context.Context) (time.Duration, error) {
	conn := e.publishing.Load()
	if conn == nil || conn.Blocked() != "" {
		return time.Second, nil
	}
	if due, err := e.Store.Read(ctx).EventsDue(); err != nil || !due {
		return time.Second, err
	}
	var events []store.Event
	err := e.Transact(ctx, func(tx *store.Tx) (err error) {
		events, err = tx.LeaseEvents(e.recovery.grace)
		return err
	})
	if err != nil || len(events) == 0 {
		return poll, err
	}
	messages := make([]broker.Message, len(events))
	for i, event := range events {
		messages[i] = broker.Message{
			Exchange: schemas.EventsExchange, Key: schemas.EventKey(event.State, event.Job), ID: event.ID, Body: wire.MustMarshal(event.Event),
		}
	}
	errs := conn.Publish(ctx, messages...)
	if slices.ContainsFunc(errs, broker.IsNotFound) && conn.DeclareEvents() == nil {
		errs = conn.Publish(ctx, messages...)
	}
	var confirmed []int64
	var refusal error
	for i, err := range errs {
		// An event that nobody subscribes to has been delivered to all who do.
		if err == nil || errors.Is(err, broker.ErrUnroutable) {
			confirmed = append(confirmed, events[i].Row)
		} else {
			refusal = err
		}
	}
	return 0, errors.Join(refusal, e.Store.Read(ctx).DeleteEvents(confirmed))
}
