package node_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

var oneAttempt = &definition.Retry{Attempts: new(1)}

func awaitWorkers(t *testing.T, s *nodetest.Site, n int) {
	t.Helper()
	s.Until(func(c *assert.CollectT) {
		workers, err := s.Workers(t.Context())
		require.NoError(c, err)
		assert.Len(c, workers, n)
	})
}

func TestShardsEachGetTheirPayloadAndRetryRedoesOnlyWhatFailed(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "close", Retry: oneAttempt, Payload: []byte(`{"month":1}`), Shards: []byte(`[{"region":"eu"}, {"region":"us"}, null]`)})
	var calls [3]atomic.Int32
	s.Work("close", func(_ context.Context, task *nodetest.Task) error {
		assert.Equal(t, 3, task.Shards)
		if calls[task.Shard].Add(1) == 1 && task.Shard == 1 {
			return assert.AnError
		}
		return task.SetOutput(task.Args)
	})
	id := s.Start("close", byHand)
	run := s.Await(id, schemas.Failed)
	assert.Contains(t, run.Reason, "1 of 3 parts failed; shard 1: ")
	assert.Equal(t, &resource.Parts{Kind: "shards", Total: 3, States: map[schemas.State]int{schemas.Succeeded: 2, schemas.Failed: 1}}, run.Parts)
	failed, err := s.Parts(t.Context(), id, resource.PartQuery{State: "failed"})
	require.NoError(t, err)
	assert.Len(t, s.Await(failed.Items[0].ID, schemas.Failed).Failures, 1)
	assert.Len(t, s.List(resource.RunQuery{}), 1, "parts are not listed as runs")
	awaitDepth(t, s, "belfry.dead.close", 1)

	_, err = s.RetryRun(t.Context(), id)
	require.NoError(t, err)
	run = s.Await(id, schemas.Succeeded)
	assert.JSONEq(t, `[{"month":1,"region":"eu"},{"month":1,"region":"us"},{"month":1}]`, string(run.Output))
	assert.Equal(t, []int32{1, 2, 1}, []int32{calls[0].Load(), calls[1].Load(), calls[2].Load()})
	awaitDepth(t, s, "belfry.dead.close", 0)
}

func TestALargeRunHoldsItsLaneAndACancelReachesEveryPart(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "big", Retention: "1ms", Shards: []byte("2500")})
	g := newGate()
	stop := s.Work("big", g.handle, worker.Concurrency(200))
	first, second := s.Start("big", byHand), s.Start("big", byHand)
	s.Until(func(c *assert.CollectT) {
		last, err := s.Parts(t.Context(), first, resource.PartQuery{Paging: resource.Paging{Cursor: first + ".2499"}})
		require.NoError(c, err)
		assert.Len(c, last.Items, 1)
	})
	s.Await(second, schemas.Waiting)
	for _, id := range []string{second, first} {
		_, err := s.CancelRun(t.Context(), id)
		require.NoError(t, err)
	}
	assert.Equal(t, map[schemas.State]int{schemas.Cancelled: 2500}, s.Await(first, schemas.Cancelled).Parts.States)
	stop()

	s.Work("big", succeed, worker.Concurrency(200))
	_, err := s.RetryRun(t.Context(), first)
	require.NoError(t, err)
	s.Until(func(c *assert.CollectT) { assert.Empty(c, s.List(resource.RunQuery{State: "live"})) })
	s.StartNode()
	s.Until(func(c *assert.CollectT) {
		var left int
		require.NoError(c, s.SQL.QueryRow("SELECT COUNT(*) FROM finished_parts").Scan(&left))
		assert.Zero(c, left, "retention takes the parts with their run")
	})
}

func TestBroadcastRunsOnceOnEachLiveWorker(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "flush", Routing: "broadcast", Retry: &definition.Retry{Backoff: "1ms"}}, definition.Job{Name: "split", Shards: []byte(`"workers"`)})
	assert.Contains(t, s.Await(s.Start("flush", byHand), schemas.Failed).Reason, "no live worker")

	var calls [3]atomic.Int32
	link := testenv.Proxy(t, s.AMQP)
	for i, url := range []string{s.AMQP, s.AMQP, link.URL} {
		s.Worker(worker.Config{URL: url, Lease: 12 * time.Second}, func(w *worker.Worker) {
			worker.Handle(w, "split", succeed)
			worker.Handle(w, "flush", func(_ context.Context, task *nodetest.Task) error {
				if calls[i].Add(1); task.Attempt == 1 {
					return assert.AnError
				}
				return nil
			})
		})
	}
	awaitWorkers(t, s, 3)
	assert.Equal(t, 3, s.Await(s.Start("split", byHand), schemas.Succeeded).Parts.Total)
	s.Await(s.Start("flush", byHand), schemas.Succeeded)
	assert.Equal(t, []int32{2, 2, 2}, []int32{calls[0].Load(), calls[1].Load(), calls[2].Load()}, "each retry stays on its worker")

	link.Cut()
	run := s.Await(s.Start("flush", byHand), schemas.Succeeded)
	assert.Equal(t, map[schemas.State]int{schemas.Succeeded: 2, schemas.Expired: 1}, run.Parts.States)
	assert.Equal(t, "1 of 3 workers did not run their copy", run.Reason)
}

func TestSingleRoutingSticksToOneWorkerUntilItGoes(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "solo", Routing: "single", Overlap: "allow"})
	early := s.Start("solo", byHand)
	s.Until(func(c *assert.CollectT) { assert.Contains(c, s.List(resource.RunQuery{})[0].Reason, "no live worker") })
	link := testenv.Proxy(t, s.AMQP)
	s.Worker(worker.Config{URL: link.URL, Lease: 12 * time.Second}, func(w *worker.Worker) { worker.Handle(w, "solo", succeed) })
	first := s.Await(early, schemas.Succeeded).Worker
	s.Work("solo", succeed)
	awaitWorkers(t, s, 2)
	for range 6 {
		assert.Equal(t, first, s.Await(s.Start("solo", byHand), schemas.Succeeded).Worker)
	}
	link.Cut()
	assert.NotEqual(t, first, s.Await(s.Start("solo", byHand), schemas.Succeeded).Worker)
}

func TestAMapperThatRunsTwiceDoesNotDoubleItsSubtasks(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.StartNode()
	s.Define(definition.Job{Name: "sum", Overlap: "allow", Retry: &definition.Retry{Backoff: "1ms"}})
	var reduces atomic.Int32
	s.Worker(worker.Config{}, func(w *worker.Worker) {
		worker.HandleMapReduce(w, "sum", worker.MapReduce[int, int, int]{
			Map: func(_ context.Context, task *worker.Task[int], emit func(int) error) error {
				for i := range task.Args {
					if err := emit(i); err != nil || i == 1500 && task.Attempt == 1 {
						return assert.AnError
					}
				}
				return nil
			},
			Each: func(_ context.Context, task *worker.Task[int]) (int, error) { return 2 * task.Args, nil },
			Reduce: func(_ context.Context, task *worker.Task[int], outputs iter.Seq2[int, error]) error {
				reduces.Add(1)
				sum := 0
				for n, err := range outputs {
					if err != nil {
						return err
					}
					sum += n
				}
				return task.SetOutput(sum)
			},
		}, worker.Concurrency(200))
	})
	run := s.Await(s.Start("sum", resource.Start{Payload: []byte("2200")}), schemas.Succeeded)
	assert.Equal(t, fmt.Sprint(2200*2199), string(run.Output))
	assert.Equal(t, map[schemas.State]int{schemas.Succeeded: 2201}, run.Parts.States)
	assert.Equal(t, "0", string(s.Await(s.Start("sum", resource.Start{Payload: []byte("0")}), schemas.Succeeded).Output))
	assert.EqualValues(t, 2, reduces.Load())
	var left int
	require.NoError(t, s.SQL.QueryRow("SELECT COUNT(*) FROM subtasks").Scan(&left))
	assert.Zero(t, left)
}

func flowStates(t *testing.T, s *nodetest.Site, id string, want string) (steps []resource.FlowStep) {
	t.Helper()
	s.Until(func(c *assert.CollectT) {
		var err error
		steps, err = s.Flow(t.Context(), id)
		require.NoError(c, err)
		var states []string
		for _, step := range steps {
			if step.Run != nil {
				states = append(states, fmt.Sprint(step.Job, " ", step.Run.State))
			}
		}
		assert.Equal(c, want, strings.Join(states, ", "))
	})
	return steps
}

func TestDependentsFollowTheirParentsAndRetryReleasesThem(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.StartNode()
	jobs := []definition.Job{
		{Name: "root"}, {Name: "a", After: []string{"root"}, Shards: []byte("2")}, {Name: "b", After: []string{"root"}, Retry: oneAttempt},
		{Name: "join", After: []string{"a", "b"}}, {Name: "last", After: []string{"join"}},
		{Name: "page", After: []string{"b:failed"}}, {Name: "tidy", After: []string{"last:any"}},
	}
	s.Define(jobs...)
	var mended atomic.Bool
	var joins atomic.Int32
	s.Worker(worker.Config{}, func(w *worker.Worker) {
		for _, j := range jobs {
			worker.Handle(w, j.Name, func(_ context.Context, task *nodetest.Task) error {
				assert.Equal(t, 2020, task.ScheduledAt.Year())
				switch {
				case task.Job == "b" && !mended.Load():
					return assert.AnError
				case task.Job == "join":
					var a, b json.RawMessage
					joins.Add(1)
					assert.NoError(t, task.Input("a", &a))
					assert.NoError(t, task.Input("b", &b))
					assert.Equal(t, `["a0","a1"] "b0"`, fmt.Sprintf("%s %s", a, b))
				}
				return task.SetOutput(fmt.Sprint(task.Job, task.Shard))
			})
		}
	})
	past := resource.Start{At: "2020-01-01"}
	root := s.Start("root", past)
	steps := flowStates(t, s, root, "root succeeded, a succeeded, b failed, join skipped, last skipped, tidy succeeded, page succeeded")
	assert.Contains(t, steps[4].Run.Reason, "its parent join was skipped: its parent b failed: ")

	mended.Store(true)
	_, err := s.RetryRun(t.Context(), root)
	require.NoError(t, err)
	flowStates(t, s, root, "root succeeded, a succeeded, b succeeded, join succeeded, last succeeded, tidy succeeded, page succeeded")

	const flows = 20
	for range flows {
		s.Start("root", past)
	}
	s.AwaitRuns(1+flows, resource.RunQuery{Job: "tidy", State: "succeeded"})
	assert.EqualValues(t, 1+flows, joins.Load(), "each join runs once")
	flowStates(t, s, s.Start("a", past), "a succeeded, join skipped, last skipped, tidy succeeded")
}

func TestRetryingAParentDoesNotRepeatWhatItsFailureStarted(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "close", Retry: oneAttempt}, definition.Job{Name: "rollback", After: []string{"close:failed"}, Retry: oneAttempt})
	var mended atomic.Bool
	for _, name := range []string{"close", "rollback"} {
		s.Work(name, func(context.Context, *nodetest.Task) error {
			if !mended.Load() {
				return assert.AnError
			}
			return nil
		})
	}
	root := s.Start("close", byHand)
	flowStates(t, s, root, "close failed, rollback failed")
	mended.Store(true)
	_, err := s.RetryRun(t.Context(), root)
	require.NoError(t, err)
	flowStates(t, s, root, "close succeeded, rollback failed")
}

func TestCancellingARootReachesItsDependents(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "root"}, definition.Job{Name: "slow", After: []string{"root"}}, definition.Job{Name: "then", After: []string{"slow:any"}})
	g := newGate()
	s.Work("root", succeed)
	s.Work("slow", g.handle)
	s.Work("then", succeed)
	root := s.Start("root", byHand)
	flowStates(t, s, root, "root succeeded, slow running")
	_, err := s.CancelRun(t.Context(), root)
	require.NoError(t, err)
	flowStates(t, s, root, "root succeeded, slow cancelled, then cancelled")

	close(g.release)
	_, err = s.RetryRun(t.Context(), root)
	require.NoError(t, err)
	flowStates(t, s, root, "root succeeded, slow succeeded, then succeeded")
}

func TestDependenciesThatCouldNeverBeMetAreRefused(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "a"}, definition.Job{Name: "b", After: []string{"a"}}, definition.Job{Name: "c", After: []string{"b"}}, definition.Job{Name: "other"})
	for want, def := range map[string]definition.Job{
		"in a circle: a after c after b after a":     {Name: "a", After: []string{"c"}},
		`there is no such job; did you mean "other"`: {Name: "d", After: []string{"othr"}},
		"c after b after a, but other is a root":     {Name: "d", After: []string{"c", "other"}},
		"is not one of succeeded, failed, any":       {Name: "d", After: []string{"a:always"}},
		"which has results: false":                   {Name: "a", Results: new(false)},
		"100001 is out of range":                     {Name: "d", Shards: []byte("100001")},
		"cannot be combined with routing":            {Name: "d", Shards: []byte("2"), Routing: "single"},
	} {
		_, err := s.PutJob(t.Context(), def, always)
		assert.ErrorContains(t, err, want)
	}
	_, err := s.DeleteJob(t.Context(), "b", true)
	assert.ErrorContains(t, err, "c comes after b")
}

func TestAHandlersLogAndProgressAreKeptWithItsRun(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "chatty", Shards: []byte("2")})
	s.Work("chatty", func(_ context.Context, task *nodetest.Task) error {
		task.Log().Info("closing", "shard", task.Shard)
		task.Progress(3, 4, "nearly")
		return nil
	})
	id := s.Start("chatty", byHand)
	s.Until(func(c *assert.CollectT) {
		whole, err := s.Log(t.Context(), id, "")
		require.NoError(c, err)
		require.Len(c, whole.Lines, 2)
		rest, err := s.Log(t.Context(), id, whole.Next)
		require.NoError(c, err)
		assert.Empty(c, rest.Lines)
		one, err := s.Log(t.Context(), id+".2", "")
		require.NoError(c, err)
		require.Len(c, one.Lines, 1)
		assert.Contains(c, one.Lines[0].Text, "shard=1")
		part, err := s.Run(t.Context(), id+".2")
		require.NoError(c, err)
		assert.Equal(c, &schemas.Progress{Done: 3, Total: 4, Note: "nearly"}, part.Progress)
	})
}
