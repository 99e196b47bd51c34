package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"sync"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
)

// MapReduce is a job that splits itself into subtasks. Each of its three
// handlers has the job's timeout and retries to itself.
type MapReduce[Args, Sub, Out any] struct {
	// Map calls emit for each subtask, from any goroutine. The subtasks start only
	// once Map has succeeded, so a Map that runs twice does not double them. If
	// emit fails, so does the attempt.
	Map func(ctx context.Context, t *Task[Args], emit func(Sub) error) error
	// Each runs one subtask, on any worker. Its task's Shard counts the subtasks from 0.
	Each func(ctx context.Context, t *Task[Sub]) (Out, error)
	// Reduce runs when every subtask has succeeded, even if there were none. It
	// gets their outputs in the order of emission, read a page at a time. An error
	// ends the sequence and fails the attempt. The task's Shards counts the
	// subtasks, and its output is the run's.
	Reduce func(ctx context.Context, t *Task[Args], outputs iter.Seq2[Out, error]) error
}

// HandleMapReduce is [Handle] for a job that splits itself into subtasks.
func HandleMapReduce[Args, Sub, Out any](w *Worker, job string, m MapReduce[Args, Sub, Out], options ...Option) {
	w.register(job, m.Steps(), options)
}

// Steps gives the handler of each step, for a worker or package workertest to
// call. It is nil unless all three are set.
func (m MapReduce[Args, Sub, Out]) Steps() map[schemas.Step]Handler {
	if m.Map == nil || m.Each == nil || m.Reduce == nil {
		return nil
	}
	return map[schemas.Step]Handler{"": Typed(m.split), schemas.StepSubtask: Typed(m.each), schemas.StepReduce: Typed(m.reduce)}
}

func (m MapReduce[Args, Sub, Out]) split(ctx context.Context, t *Task[Args]) error {
	switch {
	case t.Part != 0:
		return Permanent(errors.New("a shard or a broadcast copy cannot map: remove shards and routing: broadcast from the job"))
	case t.call.Task.NoResults:
		return Permanent(errors.New("a job with results: false cannot map, because no node would hear of its subtasks"))
	}
	// Every language can hold 53 bits.
	e := emission{nodes: t.call.Nodes, batch: schemas.Emitted{RunID: t.RunID, Emission: 1 + rand.Int64N(1<<53-1)}}
	err := m.Map(ctx, t, func(sub Sub) error { return e.add(ctx, sub) })
	t.call.Mapped, err = e.close(ctx, err)
	return err
}

func (m MapReduce[Args, Sub, Out]) each(ctx context.Context, t *Task[Sub]) error {
	out, err := m.Each(ctx, t)
	if err != nil {
		return err
	}
	return t.SetOutput(out)
}

func (m MapReduce[Args, Sub, Out]) reduce(ctx context.Context, t *Task[Args]) error {
	var failure error
	err := m.Reduce(ctx, t, func(yield func(Out, error) bool) {
		if err := readOutputs(ctx, t.call, func(out Out) bool { return yield(out, nil) }); err != nil {
			failure = err
			yield(*new(Out), err)
		}
	})
	return cmp.Or(failure, err)
}

// readOutputs gives take one output after another, until it has had all or wants no more.
func readOutputs[Out any](ctx context.Context, call *attempt.Call, take func(Out) bool) error {
	for next, count := 0, call.Task.Shards; next < count; {
		page, err := call.Nodes.Read(ctx, schemas.Read{RunID: call.Task.RunID, First: next})
		if err != nil {
			return fmt.Errorf("reading the subtasks' outputs: %w", err)
		} else if len(page) == 0 {
			return Permanent(fmt.Errorf("the subtasks' outputs are gone, after %d of %d", next, count))
		}
		for _, raw := range page[:min(len(page), count-next)] {
			var out Out
			if err := decode(raw, &out); err != nil {
				return Permanent(fmt.Errorf("the output of subtask %d does not decode: %w", next, err))
			}
			if next++; !take(out) {
				return nil
			}
		}
	}
	return nil
}

// emission sends the subtasks of one call of a mapper, a batch at a time.
type emission struct {
	nodes attempt.Nodes

	mu    sync.Mutex
	batch schemas.Emitted
	size  int
	// err lasts, so that a mapper which ignores it cannot succeed with subtasks missing.
	err error
}

func (e *emission) add(ctx context.Context, sub any) error {
	payload, err := encode(sub)
	e.mu.Lock()
	defer e.mu.Unlock()
	n := e.batch.First + len(e.batch.Payloads)
	if err == nil {
		err = attempt.CheckJSON("its payload", payload, schemas.MaxPayload)
	}
	switch {
	case e.err != nil:
	case err != nil:
		e.err = Permanent(fmt.Errorf("subtask %d: %w", n, err))
	case n == schemas.MaxParts:
		e.err = Permanent(fmt.Errorf("the mapper emitted more than %d subtasks, which is the limit", schemas.MaxParts))
	case len(e.batch.Payloads) == schemas.MaxEmittedCount || e.size+len(payload) > schemas.MaxEmittedBytes:
		e.err = e.flush(ctx)
	}
	if e.err == nil {
		e.batch.Payloads, e.size = append(e.batch.Payloads, payload), e.size+len(payload)
	}
	return e.err
}

func (e *emission) flush(ctx context.Context) error {
	if len(e.batch.Payloads) == 0 {
		return nil
	}
	if err := e.nodes.Emit(ctx, e.batch); err != nil {
		return fmt.Errorf("sending subtasks: %w", err)
	}
	e.batch.First += len(e.batch.Payloads)
	e.batch.Payloads, e.size = nil, 0
	return nil
}

// close takes what the mapper returned, and sends the last batch if all is well.
func (e *emission) close(ctx context.Context, returned error) (*schemas.Mapped, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := cmp.Or(e.err, returned)
	if err == nil {
		err = e.flush(ctx)
	}
	e.err = errors.New("emit was called after Map had returned")
	if err != nil {
		return nil, err
	}
	return &schemas.Mapped{Emission: e.batch.Emission, Count: e.batch.First}, nil
}
