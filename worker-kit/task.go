package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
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
	Job   string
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

	output json.RawMessage
}

// SetOutput stores v, as JSON, with the run if the handler succeeds. An output of
// more than 64 KiB fails the run for good, unless a later call replaces it.
// Its errors are [Permanent], so a handler can end with "return t.SetOutput(v)".
func (m *Meta) SetOutput(v any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return Permanent(fmt.Errorf("the output does not encode as JSON: %w", err))
	}
	m.output = bytes.ToValidUTF8(bytes.TrimSpace(encoded.Bytes()), []byte("\uFFFD"))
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
		if len(raw.Args) > 0 {
			decoder := json.NewDecoder(bytes.NewReader(raw.Args))
			decoder.UseNumber()
			if err := decoder.Decode(&task.Args); err != nil {
				return Permanent(fmt.Errorf("the payload does not decode: %w", err))
			}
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
		RunID: message.RunID, Job: message.Job, Trigger: message.Trigger, Owner: message.Owner,
		ScheduledAt: message.ScheduledAt, PreviousAt: message.PreviousAt,
		Attempt: message.Attempt, MaxAttempts: max(message.Retry.Attempts, message.Attempt),
	}}
	err := h(ctx, task)
	return task.output, err
}
