package node_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

func TestQueuedSlotsWaitTheirTurnUpToMaxWaiting(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "slow", MaxWaiting: new(2), Triggers: nodetest.Cron(everySecond)})
	g := newGate()
	s.Work("slow", g.handle)
	first := nodetest.Receive(t, g.started)

	skipped := s.AwaitRuns(1, resource.RunQuery{State: "skipped"})[0]
	assert.Equal(t, first.ScheduledAt.Add(time.Second), skipped.ScheduledAt, "the oldest gives way")
	assert.Contains(t, skipped.Reason, "max_waiting")
	assert.Empty(t, g.started)
	_, err := s.PauseJob(t.Context(), "slow", resource.Pause{})
	require.NoError(t, err)
	var waiting []resource.Run
	s.Until(func(c *assert.CollectT) {
		waiting = s.List(resource.RunQuery{State: "waiting"})
		assert.Len(c, waiting, 2)
	})
	why, err := s.Explain(t.Context(), "slow", resource.ExplainQuery{At: waiting[0].ScheduledAt.Format(time.RFC3339)})
	require.NoError(t, err)
	assert.Contains(t, why[0].Sentence, "waiting behind run "+first.RunID)

	close(g.release)
	second := nodetest.Receive(t, g.started)
	assert.Equal(t, waiting[0].ID, second.RunID)
	assert.Equal(t, first.ScheduledAt, second.PreviousAt, "the skipped slots leave no gap in the periods")
	assert.Equal(t, waiting[1].ID, nodetest.Receive(t, g.started).RunID)
	requireEverySecond(t, s.List(resource.RunQuery{}))
}

func TestSkipDropsSlotsButNeverAManualRun(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "slow", Overlap: "skip", Triggers: nodetest.Cron(everySecond)})
	g := newGate()
	s.Work("slow", g.handle)
	first := nodetest.Receive(t, g.started)
	manual := s.Start("slow", byHand)

	skipped := s.AwaitRuns(2, resource.RunQuery{State: "skipped"})
	assert.Contains(t, skipped[0].Reason, first.RunID)
	s.Await(manual, schemas.Waiting)
	assert.Empty(t, g.started, "a manual run does not get past the limit")
	close(g.release)
	s.Await(manual, schemas.Succeeded)
}

func TestReplaceCancelsThePredecessorFirst(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	g := newGate()
	s.Define(definition.Job{Name: "latest", Overlap: "replace"})
	s.Work("latest", g.handle)
	s.Define(definition.Job{Name: "latest", Overlap: "replace", Triggers: nodetest.Cron("*/2 * * * * *")})
	first := nodetest.Receive(t, g.started)
	nodetest.Receive(t, g.started)
	require.NotEmpty(t, g.causes, "the first had ended before the second started")
	assert.ErrorIs(t, <-g.causes, worker.ErrCancelled)
	assert.Contains(t, s.Await(first.RunID, schemas.Cancelled).Reason, "overlap: replace")
}

func TestAllowRunsSlotsSideBySide(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "many", Overlap: "allow", Triggers: nodetest.Cron(everySecond)})
	s.Work("many", newGate().handle)
	s.AwaitRuns(3, resource.RunQuery{State: "running"})
}

func TestLimitsHoldAcrossNodes(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.StartNode()
	s.StartNode()
	triggers := crowdOf(8, definition.Trigger{Schedule: definition.Schedule{Cron: everySecond}, MaxRuns: 3})
	jobs := []definition.Job{
		{Name: "per-trigger", Triggers: triggers},
		{Name: "per-job", OverlapScope: "job", Triggers: triggers},
		{Name: "three", Overlap: "allow", MaxRunning: 3, Triggers: triggers},
		{Name: "three-apart", MaxRunning: 3, Triggers: triggers},
	}
	var mu sync.Mutex
	running, most := map[string]int{}, map[string]int{}
	count := func(task *nodetest.Task, step int) {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range []string{task.Job, task.Job + "/" + task.Trigger} {
			running[key] += step
			most[key] = max(most[key], running[key])
		}
	}
	s.Define(jobs...)
	for range 2 {
		s.Worker(worker.Config{}, func(w *worker.Worker) {
			for _, j := range jobs {
				worker.Handle(w, j.Name, func(_ context.Context, task *nodetest.Task) error {
					count(task, 1)
					defer count(task, -1)
					time.Sleep(20 * time.Millisecond) // The work, long enough for an overlap to show.
					return nil
				})
			}
		})
	}
	for _, j := range jobs {
		for _, trigger := range triggers {
			s.Start(j.Name, resource.Start{Trigger: trigger.Name})
			s.Start(j.Name, resource.Start{Trigger: trigger.Name})
		}
	}
	s.AwaitRuns(4*8*5, resource.RunQuery{State: "succeeded"})

	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, 1, most["per-job"])
	assert.LessOrEqual(t, most["three"], 3)
	assert.LessOrEqual(t, most["three-apart"], 3)
	for _, trigger := range triggers {
		assert.Equal(t, 1, most["per-trigger/"+trigger.Name])
		assert.Equal(t, 1, most["three-apart/"+trigger.Name])
	}
}

func TestMaxRunningIsUsedToTheFull(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "pool", MaxRunning: 3})
	g := newGate()
	s.Work("pool", g.handle)
	for i := range 5 {
		s.Start("pool", resource.Start{Key: fmt.Sprint(i)})
	}
	s.AwaitRuns(3, resource.RunQuery{State: "running"})
	assert.Len(t, s.List(resource.RunQuery{State: "waiting"}), 2)
	close(g.release)
	s.AwaitRuns(5, resource.RunQuery{State: "succeeded"})
}

func TestRunsOfADeletedTriggerStillTakeTurns(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "orphans", Triggers: nodetest.Cron(everySecond)})
	s.AwaitRuns(2, resource.RunQuery{State: "waiting"})
	_, err := s.DeleteTrigger(t.Context(), resource.TriggerRef{Job: "orphans", Name: "main"})
	require.NoError(t, err)
	all := s.List(resource.RunQuery{})
	s.Work("orphans", succeed)
	assert.Len(t, s.AwaitRuns(len(all), resource.RunQuery{State: "succeeded"}), len(all))
}

func TestRunsThatNobodyTakesExpire(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "stale", ExpireAfter: "1s", Triggers: nodetest.Cron(everySecond)})
	expired := s.AwaitRuns(4, resource.RunQuery{State: "expired"})
	g := newGate()
	close(g.release)
	s.Work("stale", g.handle)
	assert.True(t, nodetest.Receive(t, g.started).ScheduledAt.After(expired[len(expired)-1].ScheduledAt))
}

func TestCancelReachesARunWhereverItIs(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "job", Overlap: "allow"}, definition.Job{Name: "retrier", Retry: &definition.Retry{Backoff: "1h"}})
	cancel := func(id string) resource.Run {
		run, err := s.CancelRun(t.Context(), id)
		require.NoError(t, err)
		return run
	}

	queued := s.Start("job", byHand)
	s.Await(queued, schemas.Queued)
	assert.True(t, cancel(queued).Cancelling)
	g := newGate()
	s.Work("job", g.handle)
	assert.Equal(t, "cancelled by tester", s.Await(queued, schemas.Cancelled).Reason)

	running := s.Start("job", byHand)
	s.Await(running, schemas.Running)
	cancel(running)
	s.Await(running, schemas.Cancelled)

	_, err := s.RetryRun(t.Context(), running)
	require.NoError(t, err)
	s.Await(running, schemas.Running)

	s.Work("retrier", fail)
	retrying := s.Start("retrier", byHand)
	s.Await(retrying, schemas.Retrying)
	assert.Equal(t, schemas.Cancelled, cancel(retrying).State, "a far-off retry need not be waited for")
}
