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

var timers = sync.Pool{New: func() any { return time.NewTimer(quietTime) }}

// run takes a seat, calls the handler and waits for it, whatever happens to its context.
func (h *holding) run() verdict.Verdict {
	quiet := timers.Get().(*time.Timer)
	quiet.Reset(quietTime)
	defer func() {
		quiet.Stop()
		if timers.Put(quiet); h.stopKeeping != nil {
			h.stopKeeping()
		}
	}()
	select {
	case h.lane.seats <- struct{}{}:
	default:
		if v, start := h.awaitSeat(quiet.C); !start {
			return v
		}
	}
	defer func() { <-h.lane.seats }()
	h.stage = started
	h.running.Add(1)
	defer h.running.Add(-1)
	defer h.call.Journal.Close()
	h.mu.Lock()
	h.startedAt = time.Now()
	h.mu.Unlock()
	done := attempt.Start(h.ctx, &h.call, h.handler())
	for {
		select {
		case out := <-done:
			return verdict.Settle(&h.task, out, h.interruption(), now())
		case <-quiet.C:
			h.startKeeping()
		case <-h.givingUp:
			h.interrupt(verdict.HandBack)
			h.note(slog.LevelError, "shutting down while a handler ignores its context")
			return verdict.Settle(&h.task, attempt.Outcome{StartedAt: h.startedAt, FinishedAt: time.Now()}, h.interruption(), now())
		}
	}
}

// awaitSeat takes a seat once the queue's other lane gives one up, or says what to do instead.
func (h *holding) awaitSeat(quiet <-chan time.Time) (v verdict.Verdict, start bool) {
	var gateClosed <-chan struct{}
	if !h.alone {
		gateClosed = h.gate.whenClosed()
	}
	for {
		select {
		case <-quiet:
			h.startKeeping()
			continue
		case h.lane.seats <- struct{}{}:
			if !closed(gateClosed) && h.interruption() == verdict.None {
				// The task may have expired meanwhile.
				if v, start = verdict.Admit(&h.task, verdict.Arrival{Handled: true, Started: h.stage == started}, now()); !start {
					<-h.lane.seats
				}
				return v, start
			}
			<-h.lane.seats
		case <-gateClosed:
		case <-h.ctx.Done():
		}
		return h.giveWay(), false
	}
}

func (h *holding) startKeeping() {
	ctx, cancel := context.WithCancel(h.life)
	done := h.begin(func() { h.keep(ctx) })
	h.stopKeeping = func() {
		cancel()
		<-done
	}
}

// keep reports the task as running until ctx ends, and takes it over before the
// broker's consumer timeout can close the channel.
func (h *holding) keep(ctx context.Context) {
	report := schemas.Report{Copy: h.task.Copy, State: schemas.Running, Attempt: h.task.Attempt, LeaseMS: h.Lease.Milliseconds()}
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
		h.mu.Lock()
		startedAt := h.startedAt
		h.mu.Unlock()
		report.StartedAt = startedAt.UTC()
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
		if timeout := attempt.Millis(h.task.TimeoutMS); h.ctx.Err() != nil || timeout > 0 && !startedAt.IsZero() && sentAt.Sub(startedAt) > timeout {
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
