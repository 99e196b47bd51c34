package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/verdict"
)

// A task that ends within quietTime costs one report, not two.
const quietTime = 100 * time.Millisecond

// run calls the handler and waits for it, whatever happens to its context.
func (h *holding) run() verdict.Verdict {
	h.progress = started
	h.running.Add(1)
	defer h.running.Add(-1)
	startedAt := time.Now()
	done := attempt.Start(h.ctx, &h.task, h.lane.Handlers[h.task.Job])
	quiet := time.NewTimer(quietTime)
	var out attempt.Outcome
	select {
	case out = <-done:
		quiet.Stop()
	case <-quiet.C:
		out = h.awaitLong(done, startedAt)
	}
	return verdict.Settle(&h.task, out, h.interruption(), now())
}

func (h *holding) awaitLong(done <-chan attempt.Outcome, startedAt time.Time) attempt.Outcome {
	ctx, cancel := context.WithCancel(h.life)
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer cancel()
	keeper.Go(func() { h.keep(ctx, startedAt) })
	select {
	case out := <-done:
		return out
	case <-h.givingUp:
		h.interrupt(verdict.HandBack)
		h.note(slog.LevelError, "shutting down while a handler ignores its context")
		return attempt.Outcome{StartedAt: startedAt, FinishedAt: time.Now()}
	}
}

// keep reports the task as running until ctx ends, and takes it over before the
// broker's consumer timeout can close the channel.
func (h *holding) keep(ctx context.Context, startedAt time.Time) {
	report := schemas.Report{
		Copy: h.task.Copy, State: schemas.Running, Attempt: h.task.Attempt, StartedAt: startedAt.UTC(), LeaseMS: h.Lease.Milliseconds(),
	}
	// The lease ends here a little before it does for the nodes, so that two copies never overlap.
	reportCtx, fallSilent := context.WithCancel(ctx)
	defer fallSilent()
	lease := time.AfterFunc(attempt.Forever, func() {
		fallSilent()
		h.interrupt(verdict.Lost)
	})
	defer lease.Stop()
	takeOverAt := h.receivedAt.Add(h.TakeOverAfter)
	for overdue := 0; ; {
		sentAt := time.Now()
		if !sentAt.Before(takeOverAt) && h.interruption() != verdict.Lost {
			report.TakenOver = true
		}
		switch {
		case h.task.NoResults || h.interruption() == verdict.Stop:
			lease.Stop()
		case h.out.Report(reportCtx, report) != nil:
			return
		case !h.takenOver && time.Since(sentAt) > h.Lease/2:
			// The confirm came too late to rest a lease on. The delivery holds the task meanwhile.
			continue
		case report.TakenOver:
			lease.Reset(time.Until(sentAt.Add(h.Lease - h.beatEvery())))
		}
		if report.TakenOver && !h.takenOver {
			h.takeOver()
		}
		if timeout := attempt.Millis(h.task.TimeoutMS); h.ctx.Err() != nil || timeout > 0 && sentAt.Sub(startedAt) > timeout {
			// The first time, its context may have only just ended.
			if overdue++; overdue == 2 {
				h.note(slog.LevelWarn, "the handler ignores its context and keeps its slot until it returns")
			}
		}
		next := sentAt.Add(h.beatEvery())
		if sentAt.Before(takeOverAt) && takeOverAt.Before(next) {
			next = takeOverAt
		}
		if !pause.For(ctx, time.Until(next)) {
			return
		}
	}
}

// takeOver acks the delivery and keeps its slot.
func (h *holding) takeOver() {
	// The ack would let the subscription draw in a task that has no slot.
	h.sub.stop()
	h.mu.Lock()
	h.takenOver = h.sub.channel.Life().Err() == nil
	h.mu.Unlock()
	h.sub.ack(h.delivery)
}
