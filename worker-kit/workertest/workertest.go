// Package workertest tests a handler without a broker. It decodes the payload,
// calls the handler and judges the outcome with the code that a worker uses.
package workertest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"testing"
	"time"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/verdict"
)

// Result is what a worker would do after the attempt.
type Result struct {
	// State is Succeeded, Retrying or Failed, which means dead-lettered.
	// It is Queued if the task would come back with no delay.
	State schemas.State
	// Err is what the handler returned, or what stood in for it after a panic,
	// a timeout, or a payload that does not decode.
	Err error
	// Snoozed says that the task comes back with no attempt used.
	Snoozed bool
	// Delay is how long until the task comes back, before jitter.
	Delay time.Duration
	// Output is the JSON that the run would store.
	Output json.RawMessage
}

type setup struct {
	task       schemas.Task
	middleware []worker.Middleware
}

// Option changes the task that the handler gets.
type Option func(*setup)

// Run gives the handler one task, and waits for it. The payload is args encoded
// as JSON; pass a json.RawMessage to spell it out. By default the task is the
// first of five attempts at a new run that is due now, with a backoff of 10 seconds.
func Run[T any](t testing.TB, handler func(context.Context, *worker.Task[T]) error, args any, options ...Option) Result {
	t.Helper()
	s := setup{task: schemas.Task{
		Copy: schemas.Copy{RunID: rand.Text()}, Job: "test", ScheduledAt: time.Now().UTC(), Attempt: 1,
		Retry: schemas.Retry{Attempts: 5, BackoffMS: 10_000, MaxBackoffMS: 600_000},
	}}
	if raw, ok := args.(json.RawMessage); ok {
		s.task.Payload = raw
	} else if args != nil {
		var err error
		if s.task.Payload, err = json.Marshal(args); err != nil {
			t.Fatalf("workertest: the arguments do not encode as JSON: %v", err)
		}
	}
	for _, option := range options {
		option(&s)
	}
	out := <-attempt.Start(t.Context(), &s.task, worker.Typed(handler).With(s.middleware...).Serve)
	v := verdict.Settle(&s.task, out, verdict.None, verdict.Moment{Now: time.Now()})
	return Result{State: v.Report.State, Err: out.Err, Snoozed: out.Kind == attempt.Snoozed, Delay: v.Delay, Output: v.Report.Output}
}

// RunID sets the run's id, so that a test can deliver one run twice.
func RunID(id string) Option { return func(s *setup) { s.task.RunID = id } }

// Job sets the job's name.
func Job(name string) Option { return func(s *setup) { s.task.Job = name } }

// Trigger sets the trigger's name.
func Trigger(name string) Option { return func(s *setup) { s.task.Trigger = name } }

// Owner sets the trigger's owner.
func Owner(owner string) Option { return func(s *setup) { s.task.Owner = owner } }

// ScheduledAt sets the run's slot.
func ScheduledAt(at time.Time) Option { return func(s *setup) { s.task.ScheduledAt = at } }

// PreviousAt sets the slot of the run before.
func PreviousAt(at time.Time) Option { return func(s *setup) { s.task.PreviousAt = at } }

// Attempt makes the task attempt n of limit.
func Attempt(n, limit int) Option {
	return func(s *setup) { s.task.Attempt, s.task.Retry.Attempts = n, limit }
}

// Timeout bounds the attempt, to the millisecond.
func Timeout(d time.Duration) Option { return func(s *setup) { s.task.TimeoutMS = d.Milliseconds() } }

// Middleware wraps the handler, as Worker.Use does.
func Middleware(middleware ...worker.Middleware) Option {
	return func(s *setup) { s.middleware = append(s.middleware, middleware...) }
}
