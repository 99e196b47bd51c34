package worker

import (
	"errors"
	"time"

	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/engine"
)

// Why a handler's context ended, as [context.Cause] gives it. Whatever the
// cause, the kit waits for the handler, and one that returns nil has succeeded.
var (
	// ErrTimeout means that the job's timeout has passed. The attempt is used.
	ErrTimeout = attempt.ErrTimeout
	// ErrCancelled means that a user cancelled the run.
	ErrCancelled = engine.ErrCancelled
	// ErrShutdown means that the grace period is over. The task is handed back.
	ErrShutdown = engine.ErrShutdown
	// ErrLost means that the worker lost touch with the broker. The task will be delivered again.
	ErrLost = engine.ErrLost
	// ErrSuperseded means that the run has been dispatched again. This call's result is ignored.
	ErrSuperseded = engine.ErrSuperseded
)

// ErrNoInput is in the error of [Meta.Input] for a job that is not a parent or left no output.
var ErrNoInput = errors.New("there is no output from that parent")

// Permanent marks an error that another attempt cannot cure, so the task is
// dead-lettered at once. It may be wrapped further. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return attempt.PermanentError{Err: err}
}

// Snooze, returned from a handler, brings the task back after d with no attempt used.
func Snooze(d time.Duration) error { return attempt.SnoozeError{Delay: d} }
