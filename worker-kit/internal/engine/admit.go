package engine

import (
	"log/slog"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/verdict"
)

// admit waits until the handler may start, or says what to do instead.
func (h *holding) admit() (v verdict.Verdict, start bool) {
	arrival, v, ok := h.enter()
	if !ok {
		return v, false
	}
	arrival.Handled = h.handler() != nil
	if arrival.Crashed && verdict.LastChance(&h.task) {
		// The broker also redelivers tasks that never started. Only a mark proves that this one had its turn.
		if !h.withConn(func(conn *broker.Conn) (err error) { h.marked, err = h.mark().IsSet(conn); return err }) {
			return h.giveWay(), false
		}
		arrival.Crashed = h.marked
	}
	h.stage = max(h.stage, received)
	if v, start = verdict.Admit(&h.task, arrival, now()); !start {
		if !arrival.Handled && h.task.Deferrals == 0 && v.Next != nil {
			h.note(slog.LevelWarn, "this worker has no handler for the job", "queue", h.lane.Name)
		}
		return v, false
	}
	gateClosed := h.gate.whenClosed()
	if hold := verdict.Hold(&h.task, h.receivedAt); hold > 0 && h.interruption() == verdict.None {
		select {
		case <-time.After(time.Until(h.receivedAt.Add(hold))):
		case <-h.ctx.Done():
		case <-gateClosed:
		}
	}
	if closed(gateClosed) || h.interruption() != verdict.None {
		return h.giveWay(), false
	}
	if verdict.LastChance(&h.task) {
		return h.isolate()
	}
	return v, true
}

func (h *holding) handler() attempt.Func { return h.lane.Handlers[Kind{h.task.Job, h.task.Step}] }

// enter makes this the one copy of its work in the process.
func (h *holding) enter() (a verdict.Arrival, v verdict.Verdict, ok bool) {
	var timeout <-chan time.Time
	for {
		holder, before, cancelled := h.ledger.enter(h)
		if holder == nil {
			if !h.delivery.Redelivered && timeout == nil {
				// Someone has published the same copy anew, and means it to run.
				before.stage = unseen
			}
			h.stage, h.call.Journal.Sequence = before.stage, before.logged
			a = verdict.Arrival{Cancelled: cancelled, Crashed: h.delivery.Redelivered && h.stage == unseen, Started: h.stage == started}
			return a, verdict.Drop, h.stage != settled
		}
		switch rank := order(h.task.Copy, holder.task.Copy); {
		case rank > 0:
			holder.interrupt(verdict.Stop)
		case rank < 0 || holder.interruption() != verdict.Lost:
			// The holder answers for the run.
			return a, verdict.Drop, false
		}
		if timeout == nil {
			timeout = time.After(h.patience())
		}
		select {
		case <-holder.left:
			continue
		case <-timeout:
			return a, verdict.Blocked(&h.task, h.patience(), now()), false
		case <-h.sub.channel.Life().Done():
		case <-h.gate.whenClosed():
		}
		return a, h.giveWay(), false
	}
}

// giveWay ends a task that has not started, because of an interrupt or else the gate.
func (h *holding) giveWay() verdict.Verdict {
	if h.interruption() == verdict.None {
		// Otherwise it could come straight back here.
		h.sub.stop()
	}
	return verdict.Interrupted(&h.task, h.interruption(), now())
}

// isolate empties the worker, so that nothing else is charged if this task kills it.
func (h *holding) isolate() (v verdict.Verdict, start bool) {
	if h.alone = h.gate.close(); !h.alone {
		return h.giveWay(), false
	}
	vacant := h.awaitVacant(1, h.patience(), h.ctx.Done(), h.stopping)
	if closed(h.stopping) || h.interruption() != verdict.None {
		return h.giveWay(), false
	}
	if !vacant {
		if v, start = verdict.Crowded(&h.task, h.patience(), now()); !start {
			return v, false
		}
	}
	<-h.syncLanes()
	if h.marked = h.withConn(h.mark().Set); !h.marked {
		return h.giveWay(), false
	}
	h.note(slog.LevelWarn, "intake is stopped while a task has its last chance", "crashes", h.task.Crashes, "alone", vacant)
	return v, true
}

// mark is set while the copy has its last chance.
func (h *holding) mark() broker.Mark { return broker.MarkOf(h.lane.Name, h.task.Copy) }

// withConn reports whether fn succeeded before the task was interrupted.
func (h *holding) withConn(fn func(*broker.Conn) error) bool {
	var backoff pause.Backoff
	var trouble complainer
	for {
		err := fn(h.sub.conn)
		if err == nil {
			return true
		}
		if h.interruption() != verdict.None || !backoff.Wait(h.ctx) {
			return false
		}
		trouble.warn(h.Log, "a task's last chance must wait", err, "run_id", h.task.MessageID())
	}
}
