package engine

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/journal"
	"github.com/belfry/belfry/worker-kit/internal/verdict"
)

// The causes that a handler finds in its context.
var (
	ErrShutdown   = errors.New("the worker is shutting down")
	ErrLost       = errors.New("the worker lost its hold on the task")
	ErrCancelled  = errors.New("the run was cancelled")
	ErrSuperseded = errors.New("a later copy of the task has replaced this one")
)

var causes = map[verdict.Interrupt]error{
	verdict.HandBack: ErrShutdown, verdict.Lost: ErrLost, verdict.Cancel: ErrCancelled, verdict.Stop: ErrSuperseded,
}

// holding is one delivery, from its receipt until its slot is free again.
type holding struct {
	*engine
	lane       *lane
	sub        *subscription
	delivery   broker.Delivery
	receivedAt time.Time
	task       schemas.Task

	call attempt.Call

	// ctx ends at the first interrupt.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// left closes when the holding leaves the ledger, which makes it for whoever must wait for that.
	left chan struct{}

	stage stage
	// stopKeeping is set once the task is being reported as running.
	stopKeeping func()
	// alone says that the holding has closed the gate, and marked that its copy has a mark to clear.
	alone, marked bool

	mu  sync.Mutex
	why verdict.Interrupt
	// startedAt is zero until the handler has a seat.
	startedAt time.Time
	// takenOver says that the delivery is acked, and the channel no longer matters.
	takenOver bool
}

// see sees the delivery through.
func (h *holding) see() {
	attempt.GrowStack()
	defer h.lane.release(h.sub)
	if err := verdict.Decode(h.delivery.ID, h.delivery.Body, &h.task); err != nil {
		h.carryOut(verdict.Unreadable(&h.task, err, now()))
		return
	}
	h.ctx, h.cancel = context.WithCancelCause(h.base)
	defer h.cancel(nil)
	h.call = attempt.Call{Task: &h.task, Nodes: h.engine, Journal: journal.Journal{Backlog: h.backlog, Task: &h.task, Echo: h.Log}}

	v, start := h.admit()
	if start {
		v = h.run()
	}
	if h.carryOut(v) {
		h.stage = settled
	}
	h.ledger.leave(h, past{h.stage, h.call.Journal.Sequence})
	if h.marked {
		_ = h.mark().Clear(h.sub.conn) // Otherwise it expires.
	}
	if h.alone {
		h.gate.reopen()
	}
}

func (h *holding) interrupt(why verdict.Interrupt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.interruptLocked(why)
}

func (h *holding) interruptLocked(why verdict.Interrupt) {
	h.why = max(h.why, why)
	h.cancel(causes[why])
}

// interruption is the strongest interrupt so far, counting a channel that has just closed.
func (h *holding) interruption() verdict.Interrupt {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.takenOver && h.sub.channel.Life().Err() != nil {
		h.interruptLocked(verdict.Lost)
	}
	return h.why
}

// carryOut reports whether the broker confirmed all that the verdict had to publish.
func (h *holding) carryOut(v verdict.Verdict) bool {
	if v.Abandon {
		return false
	}
	var err error
	if v.Next != nil {
		var body []byte
		if body, err = verdict.Rewrite(h.delivery.Body, *v.Next); err != nil {
			return h.carryOut(verdict.Unreadable(&h.task, err, now()))
		}
		err = h.out.Retry(h.life, h.lane.source, h.delivery.ID, body, v.Delay)
	} else if v.Report.State == schemas.Failed {
		err = h.out.Bury(h.life, h.lane.Name, h.delivery.ID, h.delivery.Body, v.Report.Error)
	}
	if err == nil && v.Report.State != "" && v.Report.RunID != "" && !h.task.NoResults {
		err = h.out.Report(h.life, v.Report)
	}
	if err != nil {
		h.note(slog.LevelWarn, "task left unconfirmed", "error", err)
		return false
	}
	if !h.takenOver {
		h.sub.ack(h.delivery)
	}
	h.noteVerdict(&v)
	return true
}

func (h *holding) noteVerdict(v *verdict.Verdict) {
	switch r := &v.Report; {
	case r.State == schemas.Failed:
		h.note(slog.LevelError, "task dead-lettered", "error", r.Error)
	case r.Error != "":
		h.note(slog.LevelWarn, "task will be retried", "delay", v.Delay, "error", r.Error)
	case r.State == schemas.Cancelled || r.State == schemas.Expired:
		h.note(slog.LevelInfo, "task "+string(r.State))
	case h.Log.Enabled(h.base, slog.LevelDebug):
		h.note(slog.LevelDebug, "task settled", "state", r.State)
	}
}

func (h *holding) note(level slog.Level, message string, args ...any) {
	h.Log.Log(h.base, level, message, append([]any{"job", h.task.Job, "run_id", h.task.MessageID(), "attempt", h.task.Attempt}, args...)...)
}

func now() verdict.Moment { return verdict.Moment{Now: time.Now(), Chance: rand.Float64()} }
