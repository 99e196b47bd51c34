package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
)

// Task is one attempt at a run, with its payload decoded into Args.
type Task[T any] struct {
	Args T
	Meta
}

// Meta is what every task has, whatever its arguments.
type Meta struct {
	// RunID is the same for every attempt and every delivery of the run.
	RunID string
	// Part tells the shards, broadcast copies, subtasks and reduce of a run apart.
	// It counts from 1, and is 0 for a whole run and for a mapper.
	Part int
	Job  string
	// Trigger is empty for a run that no trigger started.
	Trigger string
	// Owner is the trigger's owner. Belfry sets it, and a payload cannot.
	Owner string
	// ScheduledAt is the slot that the run stands for, however late it starts.
	ScheduledAt time.Time
	// PreviousAt is the trigger's last slot that produced a run, or zero.
	// The periods from PreviousAt to ScheduledAt leave no gaps.
	PreviousAt time.Time
	// Attempt counts from 1 to MaxAttempts.
	Attempt, MaxAttempts int
	// Shard counts from 0 to Shards - 1, over the run's shards, broadcast copies or
	// subtasks. A plain run is shard 0 of 1. In a reduce, Shards counts the subtasks.
	Shard, Shards int
	// Step is empty except in the subtasks and the reduce of a [MapReduce].
	Step schemas.Step
	// TraceParent is the W3C trace context of the fire, if the nodes trace. Package tracing continues it.
	TraceParent string
	// Inputs are the outputs of a dependent job's parents, by job name. [Meta.Input] decodes one.
	Inputs map[string]json.RawMessage

	output json.RawMessage
	// call is nil in a task that no worker made.
	call *attempt.Call
}

// Input decodes the output of a parent job into v, as [Typed] does a payload. The
// output of a sharded parent is an array. Its errors are [Permanent].
func (m *Meta) Input(job string, v any) error {
	input, err := m.Inputs[job], ErrNoInput
	if len(input) > 0 && string(input) != "null" {
		err = decode(input, v)
	}
	if err != nil {
		return Permanent(fmt.Errorf("the input from %q: %w", job, err))
	}
	return nil
}

// Log gives a logger whose lines are kept with the run, up to 1 MiB an attempt,
// and also go to Config.Logger. It never waits for the broker.
func (m *Meta) Log() *slog.Logger {
	if m.call == nil {
		return slog.Default()
	}
	return m.call.Journal.Logger()
}

// Progress says how far the handler has got. A total of 0 means that it is unknown.
// Call it as often as you like: only the latest is sent, a few times a second.
func (m *Meta) Progress(done, total int64, note string) {
	if m.call != nil {
		m.call.Journal.Progress(schemas.Progress{Done: done, Total: total, Note: note})
	}
}

// SetOutput stores v, as JSON, with the run if the handler succeeds. An output of
// more than 64 KiB fails the run for good, unless a later call replaces it.
// Its errors are [Permanent], so a handler can end with "return t.SetOutput(v)".
func (m *Meta) SetOutput(v any) error {
	output, err := encode(v)
	if err != nil {
		return Permanent(fmt.Errorf("the output does not encode as JSON: %w", err))
	}
	m.output = output
	return attempt.CheckOutput(m.output)
}

// Handler is a handler of any job, as middleware sees it: the payload is not decoded yet.
type Handler func(context.Context, *Task[json.RawMessage]) error

// Middleware wraps a handler, as in net/http.
type Middleware func(next Handler) Handler

// Typed makes a Handler that decodes the payload with encoding/json and calls fn.
// A number in an interface value is a json.Number, a json.RawMessage gets the
// bytes as they were sent, and no payload leaves Args zero. A payload that does
// not decode fails the run for good.
func Typed[T any](fn func(context.Context, *Task[T]) error) Handler {
	return func(ctx context.Context, raw *Task[json.RawMessage]) error {
		task := &Task[T]{Meta: raw.Meta}
		if err := decode(raw.Args, &task.Args); err != nil {
			return Permanent(fmt.Errorf("the payload does not decode: %w", err))
		}
		err := fn(ctx, task)
		raw.output = task.output
		return err
	}
}

// With wraps h in middleware. The first is the outermost.
func (h Handler) With(middleware ...Middleware) Handler {
	for _, wrap := range slices.Backward(middleware) {
		h = wrap(h)
	}
	return h
}

// Serve calls h with a task as it came from the broker, and returns its output.
func (h Handler) Serve(ctx context.Context, message *schemas.Task) (json.RawMessage, error) {
	task := &Task[json.RawMessage]{Args: message.Payload, Meta: Meta{
		RunID: message.RunID, Part: message.Part, Job: message.Job, Trigger: message.Trigger, Owner: message.Owner,
		ScheduledAt: message.ScheduledAt, PreviousAt: message.PreviousAt,
		Attempt: message.Attempt, MaxAttempts: max(message.Retry.Attempts, message.Attempt),
		Shard: message.Shard, Shards: message.Shards, Step: message.Step, Inputs: message.Inputs, TraceParent: message.TraceParent,
		call: attempt.CallOf(ctx),
	}}
	if task.Step != schemas.StepReduce {
		task.Shards = max(task.Shards, 1)
	}
	err := h(ctx, task)
	return task.output, err
}
