package events

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
)

const (
	// prefetch is also how many events can be failing before the rest have to wait.
	prefetch   = 100
	firstRetry = time.Second
	lastRetry  = time.Minute
	// lastAcks is how long a stopping subscriber keeps its connection.
	lastAcks = 2 * time.Second
)

type subscriber struct {
	Config
	call func(context.Context, schemas.Event) error
}

// held is a delivery that has not been acked.
type held struct {
	broker.Delivery
	failures int
}

// consume serves one connection, until it or ctx ends.
func (s *subscriber) consume(ctx, session context.Context, conn *broker.Conn) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	defer ch.Close()
	consumer, err := ch.Consume(schemas.SubscriptionQueue(s.Name), prefetch)
	if err != nil {
		return err
	}
	again := make(chan held, prefetch)
	for ctx.Err() == nil {
		var h held
		select {
		case d, open := <-consumer.Deliveries:
			if !open {
				return errors.New("the broker ended the subscription " + s.Name)
			}
			h.Delivery = d
		case h = <-again:
		case <-ctx.Done():
			continue
		}
		if session.Err() != nil {
			return context.Cause(session)
		}
		if !s.handle(ctx, h) {
			h.failures++
			time.AfterFunc(min(firstRetry<<min(h.failures-1, 10), lastRetry), func() { again <- h })
		} else if err := h.Ack(); err != nil {
			return err
		}
	}
	return ch.Sync()
}

// handle reports whether the delivery is done with.
func (s *subscriber) handle(ctx context.Context, h held) bool {
	var event schemas.Event
	if err := wire.Unmarshal(h.Body, &event); err != nil {
		s.Logger.Error("dropped a message that is no event", "subscription", s.Name, "error", err)
		return true
	}
	if !s.wants(event) {
		return true
	}
	err := s.try(ctx, event)
	if err == nil || ctx.Err() != nil {
		return err == nil
	}
	log := s.Logger.With("subscription", s.Name, "job", event.Job, "run_id", event.RunID, "error", err)
	if _, permanent := errors.AsType[attempt.PermanentError](err); permanent {
		log.Error("event dropped")
		return true
	}
	log.Warn("event will be tried again", "failures", h.failures+1)
	return false
}

func (s *subscriber) try(ctx context.Context, event schemas.Event) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())
		}
	}()
	return s.call(ctx, event)
}
