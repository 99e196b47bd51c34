// Package attempt calls a handler once and says how the call ended.
package attempt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// Func is a handler with its types erased.
type Func func(context.Context, *schemas.Task) (output json.RawMessage, err error)

// ErrTimeout is the cause of a context that outlived its task's timeout.
var ErrTimeout = errors.New("the attempt timed out")

// PermanentError is a failure that another attempt cannot cure.
type PermanentError struct{ Err error }

func (e PermanentError) Error() string { return e.Err.Error() }
func (e PermanentError) Unwrap() error { return e.Err }

// SnoozeError asks for the same attempt again, later.
type SnoozeError struct{ Delay time.Duration }

func (e SnoozeError) Error() string { return "snoozed for " + e.Delay.String() }

// Kind is one of the ways that a call ends.
type Kind int

// The zero Kind is a call that has not returned.
const (
	Succeeded Kind = iota + 1
	Failed
	GaveUp
	Snoozed
)

// Outcome is how a call ended.
type Outcome struct {
	Kind Kind
	// Err is for tests to inspect. Text is what it said, read where a panic is caught.
	Err    error
	Text   string
	Delay  time.Duration
	Output json.RawMessage
	Mapped *schemas.Mapped

	StartedAt, FinishedAt time.Time
}

// Start calls fn in a goroutine of its own, within the task's timeout. The
// outcome arrives only once fn has ended, however long it ignores its context.
func Start(ctx context.Context, call *Call, fn Func) <-chan Outcome {
	done := make(chan Outcome, 1)
	go func() {
		GrowStack()
		task, ctx := call.Task, context.WithValue(ctx, callKey{}, call)
		started := time.Now()
		if timeout := Millis(task.TimeoutMS); timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadlineCause(ctx, started.Add(timeout), ErrTimeout)
			defer cancel()
		}
		var out Outcome
		defer func() {
			if value := recover(); value != nil {
				out = classify(fmt.Errorf("panic: %v\n\n%s", value, debug.Stack()))
			} else if out.Kind == 0 {
				out = classify(errors.New("the handler ended its goroutine without returning"))
			}
			out.StartedAt, out.FinishedAt = started, time.Now()
			done <- out
		}()
		output, err := fn(ctx, task)
		if err == nil {
			err = CheckOutput(output)
		} else if errors.Is(context.Cause(ctx), ErrTimeout) {
			err = fmt.Errorf("%w after %s: %w", ErrTimeout, Millis(task.TimeoutMS), err)
		}
		if err != nil {
			out = classify(err)
			return
		}
		out = Outcome{Kind: Succeeded, Output: output, Mapped: call.Mapped}
	}()
	return done
}

func classify(err error) Outcome {
	// A report without an error reads as a snooze.
	out := Outcome{Kind: Failed, Err: err, Text: cmp.Or(err.Error(), "the handler returned an error with no text")}
	if _, ok := errors.AsType[PermanentError](err); ok {
		out.Kind = GaveUp
	} else if snooze, ok := errors.AsType[SnoozeError](err); ok {
		out.Kind, out.Text, out.Delay = Snoozed, "", snooze.Delay
	}
	return out
}

// CheckOutput refuses, for good, an output that is too large or too deep to report.
func CheckOutput(output json.RawMessage) error {
	return CheckJSON("the output", output, schemas.MaxOutput)
}

// CheckJSON refuses, for good, a value that is too large or too deep to send.
func CheckJSON(what string, value json.RawMessage, limit int) error {
	if len(value) > limit {
		return PermanentError{fmt.Errorf("%s is %d bytes of JSON; the limit is %d", what, len(value), limit)}
	}
	if wire.Deeper(value, schemas.MaxNesting) {
		return PermanentError{fmt.Errorf("%s is nested too deeply; the limit is %d levels", what, schemas.MaxNesting)}
	}
	return nil
}

// Forever stands in for any longer duration, and leaves room to add to it.
const Forever = 100 * 365 * 24 * time.Hour

// Millis reads a duration from a message, where it may be any number.
func Millis(ms int64) time.Duration {
	return time.Duration(min(max(ms, 0), Forever.Milliseconds())) * time.Millisecond
}
