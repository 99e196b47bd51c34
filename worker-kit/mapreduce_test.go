package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

type batch struct{ Count, Size int }

// lengths fails its first attempt halfway, and ignores the errors of its reading.
var lengths = worker.MapReduce[batch, string, int]{
	Map: func(_ context.Context, t *worker.Task[batch], emit func(string) error) error {
		for i := range t.Args.Count {
			if t.Attempt == 1 && i > t.Args.Count/2 {
				return errors.New("halfway")
			}
			_ = emit(strings.Repeat("x", t.Args.Size))
		}
		return nil
	},
	Each: func(_ context.Context, t *worker.Task[string]) (int, error) { return len(t.Args), nil },
	Reduce: func(_ context.Context, t *worker.Task[batch], outputs iter.Seq2[int, error]) error {
		all := []int{}
		for out := range outputs {
			all = append(all, out)
		}
		return t.SetOutput(all)
	},
}

func (n *node) mapReduce() {
	w := n.worker(worker.Config{Lease: 1200 * time.Millisecond})
	worker.HandleMapReduce(w, job, lengths)
	n.run(w)
}

func withPayload(text string) func(*schemas.Task) {
	return func(m *schemas.Task) { m.Payload = json.RawMessage(text) }
}

func reduceOf(count int) func(*schemas.Task) {
	return func(m *schemas.Task) { m.Step, m.Part, m.Shards = schemas.StepReduce, count+1, count }
}

func TestOnlyTheLastEmissionCountsAndAllOfItPrecedesTheReport(t *testing.T) {
	n := newNode(t)
	n.mapReduce()
	n.dispatch(task("many", withPayload(`{"Count": 2500}`)), task("large", withPayload(`{"Count": 7, "Size": 200000}`)), task("none"))
	for id, count := range map[string]int{"many": 2500, "large": 7, "none": 0} {
		mapped := n.awaitReport(id, schemas.Succeeded).Mapped
		require.NotNil(t, mapped)
		assert.Equal(t, count, mapped.Count)
		arrived, abandoned := 0, 0
		for _, results := range n.received() {
			switch e := results.Emitted; {
			case e != nil && e.Emission == mapped.Emission:
				assert.Equal(t, arrived, e.First)
				assert.LessOrEqual(t, len(e.Payloads), schemas.MaxEmittedCount)
				assert.LessOrEqual(t, len(e.Payloads)*len(e.Payloads[0]), schemas.MaxEmittedBytes)
				arrived += len(e.Payloads)
			case e != nil && e.RunID == id:
				abandoned++
			}
			for _, r := range results.Reports {
				if r.RunID == id && r.Mapped != nil {
					assert.Equal(t, count, arrived)
				}
			}
		}
		assert.Equal(t, min(count, 1), abandoned, "the first attempt had sent a batch")
	}
}

func TestASubtaskReportsItsOutput(t *testing.T) {
	n := newNode(t)
	n.mapReduce()
	n.dispatch(task("a", shard(0, 1), withPayload(`"four"`), func(m *schemas.Task) { m.Step = schemas.StepSubtask }))
	report := n.awaitReport("a.1", schemas.Succeeded)
	assert.Equal(t, "4", string(report.Output))
	assert.Nil(t, report.Mapped)
}

// answer replies to a read once it has been asked for this many times.
func (n *node) answer(read schemas.Read, times int, page string) {
	var askers []string
	n.await("a read", func() bool {
		askers = nil
		for _, results := range n.received() {
			if results.Read != nil && *results.Read == read {
				askers = append(askers, results.Worker)
			}
		}
		return len(askers) >= times
	})
	outputs := schemas.Outputs{Read: read}
	require.NoError(n.t, json.Unmarshal([]byte(page), &outputs.Outputs))
	for _, asker := range askers {
		n.publish(controlMessage(schemas.WorkerKey(asker), schemas.Control{Outputs: &outputs}))
	}
}

func TestAReduceReadsPageByPageAndAsksUntilANodeAnswers(t *testing.T) {
	n := newNode(t)
	n.mapReduce()
	n.dispatch(task("a", reduceOf(4)), task("none", reduceOf(0)))
	n.answer(schemas.Read{RunID: "a"}, 3, `[1, null]`)
	n.answer(schemas.Read{RunID: "a", First: 2}, 1, `[3, 4]`)
	assert.Equal(t, "[1,0,3,4]", string(n.awaitReport("a.5", schemas.Succeeded).Output))
	assert.Equal(t, "[]", string(n.awaitReport("none.1", schemas.Succeeded).Output))
}

func TestAReduceCannotSucceedIfItsReadingFailed(t *testing.T) {
	n := newNode(t)
	n.mapReduce()
	n.dispatch(task("gone", reduceOf(2)), task("odd", reduceOf(2)),
		task("unanswered", reduceOf(2), func(m *schemas.Task) { m.TimeoutMS, m.Retry.Attempts = 50, 1 }))
	n.answer(schemas.Read{RunID: "gone"}, 1, `[]`)
	n.answer(schemas.Read{RunID: "odd"}, 1, `[1, "two"]`)
	for id, text := range map[string]string{"gone.3": "outputs are gone", "odd.3": "subtask 1 does not decode", "unanswered.3": "timed out"} {
		report := n.awaitReport(id, schemas.Failed)
		assert.Contains(t, report.Error, text)
		assert.Equal(t, 1, report.Attempt)
	}
}

func TestAJobWithoutResultsCannotMap(t *testing.T) {
	n := newNode(t)
	n.mapReduce()
	n.dispatch(task("a", func(m *schemas.Task) { m.NoResults = true }))
	assert.Contains(t, n.take(schemas.DeadQueue(job)).Headers[schemas.ErrorHeader], "results: false")
}

func TestAPlainHandlerNeverRunsAStep(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	n.work(worker.Config{}, h.handle)
	n.dispatch(task("a", reduceOf(0), func(m *schemas.Task) { m.Deferrals = 60 }), task("b", reduceOf(0)))
	assert.Contains(t, n.awaitReport("a.1", schemas.Failed).Error, "map-reduce handler")
	n.awaitReport("b.1", schemas.Retrying)
	assert.Empty(t, h.calls)
}

func TestAMapReduceNeedsAllThreeHandlers(t *testing.T) {
	w := absentNode(t).worker(worker.Config{})
	worker.HandleMapReduce(w, job, worker.MapReduce[batch, string, int]{Map: lengths.Map, Each: lengths.Each})
	assert.ErrorContains(t, w.Run(t.Context()), "handler is nil")
}
