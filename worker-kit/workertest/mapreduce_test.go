package workertest_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/workertest"
)

type words struct{ Count, Size int }

// letters ignores the errors of emit.
var letters = worker.MapReduce[words, string, int]{
	Map: func(_ context.Context, t *worker.Task[words], emit func(string) error) error {
		for range t.Args.Count {
			_ = emit(strings.Repeat("x", t.Args.Size))
		}
		return nil
	},
	Each: func(_ context.Context, t *worker.Task[string]) (int, error) {
		if t.Shard == 1 && t.Args == "" {
			return 0, errors.New("empty")
		}
		return len(t.Args), nil
	},
	Reduce: func(_ context.Context, t *worker.Task[words], outputs iter.Seq2[int, error]) error {
		sum := 0
		for n, err := range outputs {
			if err != nil {
				return err
			}
			sum += n
		}
		return t.SetOutput([]int{t.Args.Size, t.Shards, sum})
	},
}

func TestAWholeMapReduceRunsInMemory(t *testing.T) {
	result := workertest.RunMapReduce(t, letters, words{Count: 1250, Size: 2})
	assert.Equal(t, "[2,1250,2500]", string(result.Output))
	assert.Len(t, result.Subtasks, 1250)
	assert.Equal(t, "[2,0,0]", string(workertest.RunMapReduce(t, letters, words{Size: 2}).Output))
}

func TestAFailedSubtaskKeepsTheReduceFromRunning(t *testing.T) {
	result := workertest.RunMapReduce(t, letters, words{Count: 3})
	assert.Equal(t, schemas.Retrying, result.State)
	assert.EqualError(t, result.Err, "empty")
	assert.Equal(t, schemas.Succeeded, result.Subtasks[2].State)
}

func TestAMapperPastALimitFailsForGood(t *testing.T) {
	for text, result := range map[string]workertest.MapReduceResult{
		"more than 100000 subtasks":                workertest.RunMapReduce(t, letters, words{Count: schemas.MaxParts + 1}),
		"subtask 0: its payload is 262145 bytes":   workertest.RunMapReduce(t, letters, words{Count: 1, Size: schemas.MaxPayload - 1}),
		"a shard or a broadcast copy cannot map: ": workertest.RunMapReduce(t, letters, words{Count: 1}, workertest.Shard(0, 1)),
	} {
		assert.Equal(t, schemas.Failed, result.State)
		assert.ErrorContains(t, result.Err, text)
		assert.Empty(t, result.Subtasks)
	}
}

func TestAHandlerReadsInputsAndLeavesLogsAndProgress(t *testing.T) {
	result := workertest.Run(t, func(_ context.Context, task *task) error {
		var totals []int
		assert.NoError(t, task.Input("close", &totals))
		assert.ErrorIs(t, task.Input("silent", &totals), worker.ErrNoInput)
		assert.ErrorIs(t, task.Input("stranger", &totals), worker.ErrNoInput)
		task.Log().Info("read", "totals", totals)
		task.Progress(int64(task.Shard), int64(task.Shards), "shards")
		return task.Input("close", new(string))
	}, nil, workertest.Shard(2, 4), workertest.Input("close", []int{1, 2}), workertest.Input("silent", (*int)(nil)))
	assert.Equal(t, schemas.Failed, result.State)
	assert.ErrorContains(t, result.Err, `the input from "close"`)
	require.Len(t, result.Logs, 1)
	assert.Equal(t, `read totals="[1 2]"`, result.Logs[0].Text)
	assert.Equal(t, &schemas.Progress{Done: 2, Total: 4, Note: "shards"}, result.Progress)
}
