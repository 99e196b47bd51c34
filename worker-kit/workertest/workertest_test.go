package workertest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/workertest"
)

type task = worker.Task[any]

func TestHowAHandlerEndsDecidesTheOutcome(t *testing.T) {
	nested := strings.Repeat("[", 65) + strings.Repeat("]", 65)
	for name, c := range map[string]struct {
		end   func(*task) error
		state schemas.State
		err   string
	}{
		"error":             {func(*task) error { return errors.New("boom") }, schemas.Retrying, "boom"},
		"wrapped permanent": {func(*task) error { return fmt.Errorf("a: %w", worker.Permanent(errors.New("b"))) }, schemas.Failed, "a: b"},
		"permanent nil":     {func(*task) error { return worker.Permanent(nil) }, schemas.Succeeded, ""},
		"panic":             {func(*task) error { panic("boom") }, schemas.Retrying, "workertest_test.go"},
		"nil pointer error": {func(*task) error { return (*fs.PathError)(nil) }, schemas.Retrying, "panic: "},
		"goexit":            {func(*task) error { runtime.Goexit(); return nil }, schemas.Retrying, "without returning"},
		"odd output":        {func(t *task) error { return t.SetOutput(make(chan int)) }, schemas.Failed, "does not encode"},
		"deep output":       {func(t *task) error { return t.SetOutput(json.RawMessage(nested)) }, schemas.Failed, "nested too deeply"},
		"largest output":    {func(t *task) error { return t.SetOutput(strings.Repeat("x", schemas.MaxOutput-2)) }, schemas.Succeeded, ""},
		"larger output":     {func(t *task) error { return t.SetOutput(strings.Repeat("x", schemas.MaxOutput-1)) }, schemas.Failed, "the limit is 65536"},
	} {
		t.Run(name, func(t *testing.T) {
			result := workertest.Run(t, func(_ context.Context, t *task) error { return c.end(t) }, nil)
			assert.Equal(t, c.state, result.State)
			if c.err == "" {
				assert.NoError(t, result.Err)
			} else {
				assert.ErrorContains(t, result.Err, c.err)
			}
		})
	}
}

func TestASnoozeUsesNoAttemptAndATimeoutDoes(t *testing.T) {
	last := workertest.Attempt(3, 3)
	snoozed := workertest.Run(t, func(context.Context, *task) error { return worker.Snooze(time.Minute) }, nil, last)
	assert.Equal(t, workertest.Result{State: schemas.Retrying, Snoozed: true, Delay: time.Minute, Err: worker.Snooze(time.Minute)}, snoozed)

	late := workertest.Run(t, func(ctx context.Context, _ *task) error { <-ctx.Done(); return ctx.Err() }, nil, last, workertest.Timeout(time.Millisecond))
	assert.Equal(t, schemas.Failed, late.State)
	assert.ErrorIs(t, late.Err, worker.ErrTimeout)
}

func TestArgumentsGoThroughJSON(t *testing.T) {
	echo := func(_ context.Context, t *task) error { return t.SetOutput(t.Args) }
	assert.Equal(t, `{"id":18446744073709551615}`, string(workertest.Run(t, echo, map[string]uint64{"id": 1<<64 - 1}).Output))

	result := workertest.Run(t, func(context.Context, *worker.Task[int]) error { return nil }, json.RawMessage(`"seven"`))
	assert.Equal(t, schemas.Failed, result.State)
	assert.ErrorContains(t, result.Err, "the payload does not decode")
}

func TestOptionsReachTheHandlerThroughItsMiddleware(t *testing.T) {
	var order []string
	note := func(name string) worker.Middleware {
		return func(next worker.Handler) worker.Handler {
			return func(ctx context.Context, t *worker.Task[json.RawMessage]) error {
				order = append(order, name+" "+string(t.Args))
				return next(ctx, t)
			}
		}
	}
	slot := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	var got worker.Meta
	workertest.Run(t, func(_ context.Context, t *task) error { got = t.Meta; return nil }, 7,
		workertest.RunID("r"), workertest.Job("j"), workertest.Trigger("t"), workertest.Owner("o"), workertest.Attempt(2, 4),
		workertest.ScheduledAt(slot), workertest.PreviousAt(slot.Add(-time.Hour)), workertest.Middleware(note("outer"), note("inner")))
	assert.Equal(t, []string{"outer 7", "inner 7"}, order)
	assert.EqualExportedValues(t, worker.Meta{
		RunID: "r", Shards: 1, Job: "j", Trigger: "t", Owner: "o", Attempt: 2, MaxAttempts: 4, ScheduledAt: slot, PreviousAt: slot.Add(-time.Hour),
	}, got)
}

func TestOnePayloadLeavesNothingBehindForTheNext(t *testing.T) {
	echo := func(_ context.Context, t *task) error { return t.SetOutput(t.Args) }
	for _, before := range []string{`7`, `7 `, `7 8`, `{`, `"a"]`} {
		workertest.Run(t, echo, json.RawMessage(before))
		assert.Equal(t, "1", string(workertest.Run(t, echo, 1).Output), before)
	}
}
