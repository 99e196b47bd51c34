// Package workertest tests a handler without a broker. It decodes the payload,
// calls the handler and judges the outcome with the code that a worker uses.
package workertest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/journal"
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
	// Logs are the lines that the run would store.
	Logs []schemas.LogLine
	// Progress is the last that was reported, if any.
	Progress *schemas.Progress
}

type setup struct {
	t          testing.TB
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
	s := newSetup(t, args, options)
	result, _ := s.attempt(s.task, worker.Typed(handler), nil)
	return result
}

func newSetup(t testing.TB, args any, options []Option) *setup {
	t.Helper()
	s := &setup{t: t, task: schemas.Task{
		Copy: schemas.Copy{RunID: rand.Text()}, Job: "test", ScheduledAt: time.Now().UTC(), Attempt: 1,
		Retry: schemas.Retry{Attempts: 5, BackoffMS: 10_000, MaxBackoffMS: 600_000},
	}}
	s.task.Payload = s.encode(args)
	for _, option := range options {
		option(s)
	}
	return s
}

func (s *setup) encode(v any) json.RawMessage {
	s.t.Helper()
	if raw, ok := v.(json.RawMessage); ok || v == nil {
		return raw
	}
	encoded, err := json.Marshal(v)
	if err != nil {
		s.t.Fatalf("workertest: the arguments do not encode as JSON: %v", err)
	}
	return encoded
}

func (s *setup) attempt(task schemas.Task, handler worker.Handler, nodes attempt.Nodes) (Result, *schemas.Mapped) {
	backlog := journal.NewBacklog()
	call := &attempt.Call{Task: &task, Nodes: nodes, Journal: journal.Journal{Backlog: backlog, Task: &task, Echo: slog.New(slog.DiscardHandler)}}
	out := <-attempt.Start(s.t.Context(), call, handler.With(s.middleware...).Serve)
	call.Journal.Close()
	v := verdict.Settle(&task, out, verdict.None, verdict.Moment{Now: time.Now()})
	result := Result{State: v.Report.State, Err: out.Err, Snoozed: out.Kind == attempt.Snoozed, Delay: v.Delay, Output: v.Report.Output}
	// Nothing was taken before, so one entry holds it all.
	if logs := backlog.Take(); len(logs) > 0 {
		result.Logs, result.Progress = logs[0].Entries[0].Lines, logs[0].Entries[0].Progress
	}
	return result, v.Report.Mapped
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

// Shard makes the task shard n, from 0, of count.
func Shard(n, count int) Option {
	return func(s *setup) { s.task.Part, s.task.Shard, s.task.Shards = n+1, n, count }
}

// Input gives the task the output of a parent job, encoded like the payload.
func Input(job string, output any) Option {
	return func(s *setup) {
		if s.task.Inputs == nil {
			s.task.Inputs = map[string]json.RawMessage{}
		}
		s.task.Inputs[job] = s.encode(output)
	}
}

// Timeout bounds the attempt, to the millisecond.
func Timeout(d time.Duration) Option { return func(s *setup) { s.task.TimeoutMS = d.Milliseconds() } }

// Middleware wraps the handler, as Worker.Use does.
func Middleware(middleware ...worker.Middleware) Option {
	return func(s *setup) { s.middleware = append(s.middleware, middleware...) }
}
