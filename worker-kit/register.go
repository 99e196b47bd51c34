package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/engine"
)

const (
	// DefaultConcurrency is how many of a queue's tasks run at once unless [Concurrency] says otherwise.
	DefaultConcurrency = 10
	maxConcurrency     = 10_000
)

type registration struct {
	job, queue  string
	steps       map[schemas.Step]Handler
	concurrency *int
}

// Option adjusts how a job is handled.
type Option func(*registration)

// Concurrency sets how many tasks run at once, from 1 to 10,000. Jobs that share
// a queue share the number, and must not disagree about it.
func Concurrency(n int) Option { return func(r *registration) { r.concurrency = &n } }

// Queue names the queue of a job whose definition sets one. The default is the job's name.
func Queue(name string) Option { return func(r *registration) { r.queue = name } }

// Handle makes fn the handler of a job, with each task's payload decoded into T
// as [Typed] describes. [Worker.Run] refuses to start after a bad or duplicate
// registration. Handle panics once Run has been called.
func Handle[T any](w *Worker, job string, fn func(context.Context, *Task[T]) error, options ...Option) {
	var steps map[schemas.Step]Handler
	if fn != nil {
		steps = map[schemas.Step]Handler{"": Typed(fn)}
	}
	w.register(job, steps, options)
}

func (w *Worker) register(job string, steps map[schemas.Step]Handler, options []Option) {
	r := registration{job: job, queue: job, steps: steps}
	for _, option := range options {
		option(&r)
	}
	w.change("Handle", func() { w.jobs = append(w.jobs, r) })
}

func (r registration) check() error {
	if err := schemas.CheckName(r.job); err != nil {
		return err
	}
	if err := schemas.CheckName(r.queue); err != nil {
		return fmt.Errorf("queue: %w", err)
	}
	if r.steps == nil {
		return errors.New("the handler is nil")
	}
	if n := r.concurrency; n != nil && (*n < 1 || *n > maxConcurrency) {
		return fmt.Errorf("the concurrency is %d; it must be from 1 to %d", *n, maxConcurrency)
	}
	return nil
}

// plan groups the jobs by queue, and reports every mistake among them.
func plan(jobs []registration, middleware []Middleware) ([]engine.Queue, error) {
	if len(jobs) == 0 {
		return nil, errors.New("there is nothing to do: call Handle before Run")
	}
	var queues []engine.Queue
	var problems []error
	seen := map[string]bool{}
	for _, r := range jobs {
		i := slices.IndexFunc(queues, func(q engine.Queue) bool { return q.Name == r.queue })
		if i < 0 {
			i, queues = len(queues), append(queues, engine.Queue{Name: r.queue, Handlers: map[engine.Kind]attempt.Func{}})
		}
		queue := &queues[i]
		err := r.check()
		switch {
		case err != nil:
		case seen[r.job]:
			err = errors.New("it has two handlers")
		case r.concurrency == nil:
		case queue.Concurrency != 0 && queue.Concurrency != *r.concurrency:
			err = fmt.Errorf("the concurrency is %d, but another job on the queue %q set %d", *r.concurrency, r.queue, queue.Concurrency)
		default:
			queue.Concurrency = *r.concurrency
		}
		seen[r.job] = true
		if err != nil {
			problems = append(problems, fmt.Errorf("job %q: %w", r.job, err))
			continue
		}
		for step, handler := range r.steps {
			queue.Handlers[engine.Kind{Job: r.job, Step: step}] = handler.With(middleware...).Serve
		}
	}
	for i := range queues {
		queues[i].Concurrency = cmp.Or(queues[i].Concurrency, DefaultConcurrency)
	}
	return queues, errors.Join(problems...)
}
