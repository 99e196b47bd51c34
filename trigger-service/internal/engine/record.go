package engine

import (
	"context"
	"errors"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const (
	resultsPrefetch = 256
	// deafAfter is how long without even a tick means that the channel has gone deaf,
	// as RabbitMQ 3.10 makes it when the queue is replaced. A new channel cures that.
	deafAfter = 20 * tickEvery
	// gatherTime lets a steady trickle of reports share a transaction, which costs as much as dozens of runs.
	gatherTime  = 10 * time.Millisecond
	maxWorkerID = 200
	maxResults  = 4 << 20
	maxStacks   = 2 << 20
)

// record reads belfry.results for as long as one connection lasts.
func (e *Engine) record(ctx context.Context, conn *broker.Conn) error {
	var backoff pause.Backoff
	for {
		err := e.consumeResults(ctx, conn)
		if err == nil {
			continue
		}
		if !errors.Is(err, errNotStored) || ctx.Err() != nil {
			return err
		}
		// The reports are back with the broker, in order, for a node that can store them.
		e.Log.Warn("trouble recording results; they wait in RabbitMQ", "error", err)
		for backoff.Wait(ctx) {
			if e.Store.SyncClock(ctx) == nil {
				break
			}
		}
	}
}

var errNotStored = errors.New("not stored")

// consumeResults returns nil to ask for a new channel.
func (e *Engine) consumeResults(ctx context.Context, conn *broker.Conn) error {
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	defer e.pulse.setListening(false)
	defer ch.Close()
	consumer, err := ch.Consume(schemas.ResultsQueue, resultsPrefetch)
	if err != nil {
		return err
	}
	e.pulse.setListening(true)
	for {
		var last broker.Delivery
		var open bool
		select {
		case last, open = <-consumer.Deliveries:
		case <-time.After(deafAfter):
			return nil
		}
		if !open {
			return errors.New("the broker ended the subscription to " + schemas.ResultsQueue)
		}
		e.claimer.rush.sitOut(ctx)
		var in intake
		e.read(&in, last)
		for len(in.reports) < 2*store.BatchSize && len(consumer.Deliveries) > 0 {
			last = <-consumer.Deliveries
			e.read(&in, last)
		}
		if err := e.store(ctx, &in); err != nil {
			return errors.Join(errNotStored, err)
		}
		if err := last.AckThrough(); err != nil {
			return err
		}
		if len(consumer.Deliveries) > 0 && len(in.reports) < firstBatch {
			pause.For(ctx, gatherTime)
		}
	}
}

// intake is what some messages from belfry.results held.
type intake struct {
	reports []job.Report
	emitted []*schemas.Emitted
	// news are the messages with a heartbeat, a read or stacks.
	news []schemas.Results
	tick time.Time
}

func (e *Engine) read(in *intake, d broker.Delivery) {
	var results schemas.Results
	if len(d.Body) > maxResults {
		e.Log.Warn("dropped a message in "+schemas.ResultsQueue+" that is over 4 MiB", "bytes", len(d.Body))
		return
	}
	if err := wire.Unmarshal(d.Body, &results); err != nil {
		e.Log.Warn("dropped a message in "+schemas.ResultsQueue+" that does not decode", "error", err)
		return
	}
	results.Worker = wire.Clip(results.Worker, maxWorkerID)
	for _, raw := range results.Reports {
		if report, err := job.ReadReport(results.Worker, raw); err == nil {
			in.reports = append(in.reports, report)
		}
	}
	if results.Emitted != nil {
		in.emitted = append(in.emitted, results.Emitted)
	}
	if results.Heartbeat != nil || results.Read != nil || results.Stacks != "" {
		in.news = append(in.news, results)
	}
	if !results.Tick.IsZero() {
		in.tick = results.Tick
	}
}

func (e *Engine) store(ctx context.Context, in *intake) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	for _, emitted := range in.emitted {
		if err := e.Transact(ctx, func(tx *store.Tx) error { return storeEmitted(tx, emitted) }); err != nil {
			return err
		}
	}
	if err := e.storeReports(ctx, in.reports); err != nil {
		return err
	}
	for _, results := range in.news {
		if err := e.storeNews(e.Store.Read(ctx), results); err != nil {
			return err
		}
	}
	if !in.tick.IsZero() {
		e.pulse.recorded(in.tick)
	}
	return nil
}

func (e *Engine) storeReports(ctx context.Context, reports []job.Report) error {
	if len(reports) == 0 {
		return nil
	}
	defer e.lanework.begin()()
	byRun := make(map[job.ID][]int, len(reports))
	ids := make([]job.ID, len(reports))
	var failures []job.Attempt
	for i, report := range reports {
		ids[i], byRun[report.ID] = report.ID, append(byRun[report.ID], i)
		if attempt, failed := report.Failure(); failed {
			failures = append(failures, attempt)
		}
	}

	type effect struct{ counted, cancelled bool }
	var effects []effect
	var moved []job.ID
	reached := map[string]time.Time{}
	err := e.Transact(ctx, func(tx *store.Tx) error {
		effects, moved = make([]effect, len(reports)), nil
		now := tx.Now()
		err := tx.ChangeRuns(ids, []store.Shelf{store.Active}, func(r *job.Run) (changed bool) {
			for _, i := range byRun[r.ID] {
				effects[i] = effect{r.Record(reports[i], now), r.Cancelling != ""}
				changed = changed || effects[i].counted
			}
			if changed {
				moved = append(moved, r.ID)
				if r.SentAt.After(reached[r.Queue]) {
					reached[r.Queue] = r.SentAt
				}
			}
			return changed
		})
		if err != nil {
			return err
		}
		// Before anything that the commit sets off can hand the outbox the same run again.
		e.outbox.release(moved)
		return tx.SaveAttempts(failures)
	})
	if err != nil {
		return err
	}
	e.recovery.reach(reached)

	answers := map[string]schemas.Control{}
	for i, report := range reports {
		if report.State != schemas.Running || effects[i].counted && !effects[i].cancelled {
			continue
		}
		answer := answers[report.Worker]
		if effects[i].counted {
			answer.Cancel = append(answer.Cancel, report.Copy)
		} else {
			answer.Stop = append(answer.Stop, report.Copy)
		}
		answers[report.Worker] = answer
	}
	for worker, answer := range answers {
		e.announcer.tell(schemas.WorkerKey(worker), answer)
	}
	return nil
}

func (e *Engine) storeNews(tx *store.Tx, results schemas.Results) error {
	if results.Stacks != "" {
		if err := tx.SaveStacks(results.Worker, wire.Clip(results.Stacks, maxStacks)); err != nil {
			return err
		}
	}
	if results.Read != nil {
		if err := e.answerRead(tx, results.Worker, *results.Read); err != nil {
			return err
		}
	}
	beat := results.Heartbeat
	if beat == nil {
		return nil
	}
	job.BoundHeartbeat(beat)
	if err := tx.SaveHeartbeat(results.Worker, beat); err != nil || !beat.Hello {
		return err
	}
	var queues []string
	for _, queue := range beat.Queues {
		queues = append(queues, queue.Name)
	}
	cancels, err := tx.Cancels(queues)
	if err == nil {
		key := schemas.WorkerKey(results.Worker)
		e.announcer.tellCancels(key, cancels)
		e.announcer.tell(key, schemas.Control{Welcome: true})
	}
	return err
}
