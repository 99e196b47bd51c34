package worker

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/pause"
	kit "github.com/belfry/belfry/worker-kit"
)

// mapTime is how long a mapper lingers after emitting, so that it can be killed with its subtasks sent.
const mapTime = 500 * time.Millisecond

// mapReduce fails a run for good unless its reduce gets each subtask's output once and in order.
func mapReduce(log *journal.Writer, handle func(context.Context, *kit.Task[Script]) error) kit.MapReduce[Script, Script, int] {
	return kit.MapReduce[Script, Script, int]{
		Map: func(ctx context.Context, t *kit.Task[Script], emit func(Script) error) error {
			return log.Record(callOf(t), func() error {
				for range t.Args.Subtasks {
					if err := emit(t.Args); err != nil {
						return err
					}
				}
				pause.For(ctx, mapTime)
				return context.Cause(ctx)
			})
		},
		Each: func(ctx context.Context, t *kit.Task[Script]) (int, error) { return t.Shard, handle(ctx, t) },
		Reduce: func(ctx context.Context, t *kit.Task[Script], outputs iter.Seq2[int, error]) error {
			count := 0
			for shard, err := range outputs {
				if err != nil {
					return err
				}
				if shard != count {
					return kit.Permanent(fmt.Errorf("output %d is that of subtask %d", count, shard))
				}
				count++
			}
			if count != t.Args.Subtasks {
				return kit.Permanent(fmt.Errorf("there are %d outputs of %d subtasks", count, t.Args.Subtasks))
			}
			return handle(ctx, t)
		},
	}
}
