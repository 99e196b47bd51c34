package main

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	worker "github.com/belfry/belfry/worker-kit"
)

func (b *bench) parts(ctx context.Context) error {
	n := min(b.size(100_000), schemas.MaxParts)
	heading("One run of %s parts, from its start to its recorded end", commas(n))
	plain, err := b.plain(ctx)
	if err != nil {
		return err
	}
	row("plain", "%s", plain)
	number := []byte(strconv.Itoa(n))
	for _, c := range []struct {
		consumer string
		job      definition.Job
	}{
		{kitConsumer, definition.Job{Name: "shards", Payload: []byte(payload), Shards: number}},
		{mapConsumer, definition.Job{Name: "map-reduce", Payload: fmt.Appendf(nil, `{"subtasks":%d}`, n)}},
	} {
		err := b.withSite(ctx, 1, func(s *site) error {
			took, err := s.runParts(ctx, c.consumer, c.job, n)
			if err != nil {
				return err
			}
			judgeRate(c.job.Name, "parts", float64(n)/took.Seconds(), plain.rate, 0.5)
			judgeMemory(c.job.Name+", the node's peak", s.peakMemory(), 200*megabyte)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *site) runParts(ctx context.Context, kind string, j definition.Job, n int) (time.Duration, error) {
	if err := s.define(ctx, j); err != nil {
		return 0, err
	}
	handlers, err := s.startConsumer(kind, wide, j.Name)
	if err != nil {
		return 0, err
	}
	err = until(ctx, "the worker is known", func() (bool, error) {
		workers, err := s.Workers(ctx)
		return len(workers) > 0, err
	})
	if err != nil {
		return 0, err
	}
	began := time.Now()
	run, err := s.StartRun(ctx, j.Name, resource.Start{})
	if err != nil {
		return 0, err
	}
	if _, err := handlers.await(ctx, n); err != nil {
		return 0, err
	}
	run, err = s.awaitSuccess(ctx, run.ID)
	return run.EndedAt.Sub(began), err
}

type addition struct{ Subtasks int }

// adder fails its run unless the output of every subtask reaches the reducer.
func adder(note func(time.Time)) worker.MapReduce[addition, int, int] {
	return worker.MapReduce[addition, int, int]{
		Map: func(_ context.Context, t *worker.Task[addition], emit func(int) error) (err error) {
			for i := 1; i <= t.Args.Subtasks && err == nil; i++ {
				err = emit(i)
			}
			return err
		},
		Each: func(_ context.Context, t *worker.Task[int]) (int, error) {
			note(t.ScheduledAt)
			return t.Args, nil
		},
		Reduce: func(_ context.Context, t *worker.Task[addition], outputs iter.Seq2[int, error]) error {
			sum, n := 0, t.Args.Subtasks
			for output, err := range outputs {
				if err != nil {
					return err
				}
				sum += output
			}
			if sum != n*(n+1)/2 {
				return worker.Permanent(fmt.Errorf("the outputs of %d subtasks add up to %d", n, sum))
			}
			return nil
		},
	}
}
