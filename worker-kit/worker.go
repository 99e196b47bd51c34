// Package worker runs Belfry's tasks inside a Go service. It needs only
// RabbitMQ: no database login and no inbound port.
//
// Make a [Worker] with [New], give it a handler for each job with [Handle], and
// call [Worker.Run]. What a handler returns decides what happens next: nil
// succeeds, an error is retried and in the end dead-lettered, [Permanent] is
// dead-lettered at once, and [Snooze] comes back later.
//
// [HandleMapReduce] registers a job that splits itself into subtasks.
//
// A task is delivered at least once. Package once makes a database effect happen
// exactly once, and package workertest tests a handler without a broker.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/engine"
)

const (
	defaultGrace         = 20 * time.Second
	defaultTakeOverAfter = 3 * time.Minute
	// RabbitMQ's default consumer_timeout is 30 minutes.
	maxTakeOverAfter = 25 * time.Minute
	minLease         = 100 * time.Millisecond
)

// Config sets up a worker. Only URL is required.
type Config struct {
	// URL is RabbitMQ's address, amqp://user:password@host:port/vhost.
	// Separate the addresses of a cluster with commas.
	URL string
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Grace is how long running tasks have to finish at shutdown. The default is 20 seconds.
	Grace time.Duration
	// TakeOverAfter is how long after its delivery a running task is acked and held
	// by a lease instead. Keep it well below the broker's consumer_timeout. The
	// default is 3 minutes, and the most is 25.
	TakeOverAfter time.Duration
	// Lease is how long the nodes wait for word of a running task before they
	// dispatch it again. The worker reports six times as often. The default is 30 seconds.
	Lease time.Duration
}

// Worker takes tasks from RabbitMQ and gives them to its handlers.
type Worker struct {
	settings engine.Settings

	mu         sync.Mutex
	jobs       []registration
	middleware []Middleware
	started    bool
}

// New checks the configuration. It does not connect.
func New(config Config) (*Worker, error) {
	b, err := broker.New(config.URL)
	if err != nil {
		return nil, fmt.Errorf("worker: Config.URL: %w", err)
	}
	s := engine.Settings{
		Broker:        b,
		Log:           cmp.Or(config.Logger, slog.Default()),
		Grace:         cmp.Or(config.Grace, defaultGrace),
		TakeOverAfter: cmp.Or(config.TakeOverAfter, defaultTakeOverAfter),
		Lease:         cmp.Or(config.Lease, schemas.DefaultLease),
	}
	switch {
	case s.Grace < 0:
		return nil, fmt.Errorf("worker: Config.Grace is %s; it cannot be negative", s.Grace)
	case s.TakeOverAfter < 0 || s.TakeOverAfter > maxTakeOverAfter:
		return nil, fmt.Errorf("worker: Config.TakeOverAfter is %s; it must be between 0 and %s, ahead of RabbitMQ's consumer_timeout",
			s.TakeOverAfter, maxTakeOverAfter)
	case s.Lease < minLease:
		return nil, fmt.Errorf("worker: Config.Lease is %s; it must be at least %s", s.Lease, minLease)
	}
	return &Worker{settings: s}, nil
}

// Use wraps every handler of the worker, whenever it was registered. The first
// middleware is the outermost. Use panics once Run has been called.
func (w *Worker) Use(middleware ...Middleware) {
	w.change("Use", func() { w.middleware = append(w.middleware, middleware...) })
}

func (w *Worker) change(name string, do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.started {
		panic("worker: " + name + " was called after Run")
	}
	do()
}

// Run works until ctx ends, and connects again whenever it must. It returns an
// error only at the start: for a bad registration, a refused login, or a queue
// that exists with other settings.
//
// When ctx ends, Run stops taking tasks and gives those that are running
// Config.Grace to finish. Then it cancels the rest and hands them back with no
// attempt used. It returns nil at most 10 seconds after the grace period.
//
// Handlers see the values of ctx, but not its end. Run can be called once.
func (w *Worker) Run(ctx context.Context) error {
	w.mu.Lock()
	again := w.started
	w.started = true
	w.mu.Unlock()
	if again {
		return errors.New("worker: Run was called twice")
	}
	var err error
	if w.settings.Queues, err = plan(w.jobs, w.middleware); err == nil {
		err = engine.Run(ctx, w.settings)
	}
	if err != nil {
		return fmt.Errorf("worker: %w", err)
	}
	return nil
}
