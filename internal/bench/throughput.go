package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
)

const (
	// wide is a concurrency at which the consumer is not the limit.
	wide   = 2000
	warmUp = 3 * time.Second
)

func (b *bench) throughput(ctx context.Context) error {
	fmt.Printf("\nSustained throughput, over %s\n", b.window)
	belfry, err := b.belfryRate(ctx, load{nodes: 1, jobs: 1, concurrency: wide, offered: b.offered})
	if err != nil {
		return err
	}
	alone, err := b.brokerRate(ctx, int(belfry.rate*b.window.Seconds()))
	if err != nil {
		return err
	}
	fmt.Printf("  %-42s %7.0f messages/s\n", "RabbitMQ alone", alone)
	fmt.Printf("  %-42s %7.0f runs/s   %.2f of RabbitMQ alone\n", "Belfry: fired, handled and recorded", belfry.rate, belfry.rate/alone)
	fmt.Printf("  %-42s %s\n", "CPU for each run", belfry.cpu)
	return nil
}

func (b *bench) kit(ctx context.Context) error {
	fmt.Printf("\nThroughput by set-up, over %s\n", b.window)
	for _, c := range []struct {
		name string
		load
	}{
		{"concurrency 1", load{1, 1, 1, b.offered / 20}},
		{"concurrency 32", load{1, 1, 32, b.offered / 2}},
		{"concurrency 2,000", load{1, 1, wide, b.offered}},
		{"three nodes", load{3, 1, wide, b.offered}},
		{"500 jobs on queues of their own", load{1, 500, 32, b.offered / 2}},
	} {
		result, err := b.belfryRate(ctx, c.load)
		if err != nil {
			return err
		}
		fmt.Printf("  %-42s %7.0f runs/s\n", c.name, result.rate)
	}
	return nil
}

type load struct{ nodes, jobs, concurrency, offered int }

type sustained struct {
	rate float64
	cpu  string
}

func (b *bench) belfryRate(ctx context.Context, l load) (result sustained, err error) {
	err = b.withSite(ctx, l.nodes, func(s *site) (err error) {
		result, err = b.sustain(ctx, s, l)
		return err
	})
	return result, err
}

// sustain offers more every-second triggers than can be served, and counts the successes that are recorded.
func (b *bench) sustain(ctx context.Context, s *site, l load) (result sustained, err error) {
	names := make([]string, l.jobs)
	for i := range names {
		names[i] = fmt.Sprint("load", i)
	}
	worker, err := s.startWorker(ctx, l.concurrency, names...)
	if err != nil {
		return result, err
	}
	defer worker.Kill()
	start := time.Now().Add(2*time.Second + time.Duration(l.offered)*50*time.Microsecond)
	from, to := start.Add(warmUp), start.Add(warmUp+b.window)
	jobs := make([]definition.Job, l.jobs)
	for i, name := range names {
		jobs[i] = crowd(name, l.offered/l.jobs, definition.Schedule{Cron: "* * * * * *", Start: start.Format(time.RFC3339), End: to.Format(time.RFC3339)})
	}
	if err := s.define(ctx, jobs...); err != nil {
		return result, err
	}
	pause.For(ctx, time.Until(from))
	meter := startMeter(b.servers, s.nodes, worker)
	pause.For(ctx, time.Until(to))
	meter.stop()
	count, err := s.succeeded(ctx, from, to)
	if count == 0 {
		return result, errors.Join(errors.New("no run succeeded"), err)
	}
	return sustained{float64(count) / b.window.Seconds(), meter.each(count)}, err
}

// bareQueue is a work queue with no Belfry around it.
type bareQueue struct {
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
		q := bareQueue{conn: conn}
		if q.consumer, err = s.startConsumer(bareConsumer, wide, bareName); err != nil {
			return err
		}
		const warm = 10_000
		if err := q.publish(ctx, warm, time.Now()); err != nil {
			return err
		}
		if _, err := q.consumer.await(ctx, warm); err != nil {
			return err
		}
		return fn(q)
	})
}

// publish sends n confirmed, persistent tasks by the cheapest route, a few batches at a time.
func (q bareQueue) publish(ctx context.Context, n int, due time.Time) error {
	const id, batch = "0000000000000000000000", 1000
	task := schemas.Task{
		Schema: schemas.Version, Copy: schemas.Copy{RunID: id}, Job: bareName, Trigger: "t12345", ScheduledAt: due, PreviousAt: due, Attempt: 1,
		Retry: schemas.Retry{Attempts: 5, BackoffMS: 10_000, MaxBackoffMS: 600_000}, TimeoutMS: 3_600_000, Payload: []byte(payload),
	}
	messages := make([]broker.Message, batch)
	for i := range messages {
		messages[i] = broker.Message{Key: schemas.WorkQueue(bareName), ID: id, Body: wire.MustMarshal(task)}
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
