package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// bareQueue is a work queue with no Belfry around it.
type bareQueue struct {
	site     *site
	conn     *broker.Conn
	consumer *consumer
}

const bareName = "bare"

func (b *bench) withBareQueue(ctx context.Context, fn func(bareQueue) error) error {
	return b.withSite(ctx, 0, func(s *site) error {
		conn, err := dial(ctx, s.AMQP)
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := conn.DeclareQueue(bareName); err != nil {
			return err
		}
		q := bareQueue{site: s, conn: conn}
		if q.consumer, err = s.startConsumer(bareConsumer, wide, bareName); err != nil {
			return err
		}
		warm := b.size(10_000)
		if err := q.publish(ctx, warm, time.Now()); err != nil {
			return err
		}
		if _, err := q.consumer.await(ctx, warm); err != nil {
			return err
		}
		return fn(q)
	})
}

// bareTask is like the message of a run of the benchmark.
func bareTask(due time.Time) schemas.Task {
	return schemas.Task{
		Schema: schemas.Version, Copy: schemas.Copy{RunID: "0000000000000000000000"}, Job: bareName, Trigger: "t12345", ScheduledAt: due, PreviousAt: due, Attempt: 1,
		Retry: schemas.Retry{Attempts: 5, BackoffMS: 10_000, MaxBackoffMS: 600_000}, TimeoutMS: 3_600_000, Payload: []byte(payload),
	}
}

// publish sends n confirmed, persistent tasks by the cheapest route, a few batches at a time.
func (q bareQueue) publish(ctx context.Context, n int, due time.Time) error {
	const batch = 1000
	task := bareTask(due)
	messages := make([]broker.Message, batch)
	for i := range messages {
		messages[i] = broker.Message{Key: schemas.WorkQueue(bareName), ID: task.RunID, Body: wire.MustMarshal(task)}
	}
	var batches errgroup.Group
	batches.SetLimit(3)
	pause.For(ctx, time.Until(due))
	for ; n > 0; n -= batch {
		some := messages[:min(n, batch)]
		batches.Go(func() error { return errors.Join(q.conn.Publish(ctx, some...)...) })
	}
	return batches.Wait()
}

// brokerRate is how fast RabbitMQ alone carries n messages from a publisher to a consumer.
func (b *bench) brokerRate(ctx context.Context, n int) (rate float64, err error) {
	err = b.withBareQueue(ctx, func(q bareQueue) error {
		if err := q.publish(ctx, n, time.Now()); err != nil {
			return err
		}
		delays, err := q.consumer.await(ctx, n)
		if err == nil {
			rate = float64(n) / percentile(delays, 100).Seconds()
		}
		return err
	})
	return rate, err
}
