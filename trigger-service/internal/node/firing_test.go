package node_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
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

func TestASlotRunsInAWorkerAndItsResultComesBack(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	triggers := nodetest.Cron(everySecond)
	triggers[0].Payload = json.RawMessage(`{"ledger": "eu <&> 🔔"}`)
	s.Define(definition.Job{Name: "close", Payload: json.RawMessage(`{"id": 9007199254740993, "ledger": "main", "rate": 1.10}`), Triggers: triggers})
	tasks := make(chan *nodetest.Task, 1000)
	s.Work("close", func(_ context.Context, task *nodetest.Task) error {
		assert.False(t, time.Now().Before(task.ScheduledAt), "never early")
		tasks <- task
		return task.SetOutput(task.Args)
	})

	const payload = `{"id":9007199254740993,"ledger":"eu <&> 🔔","rate":1.10}`
	first, second := nodetest.Receive(t, tasks), nodetest.Receive(t, tasks)
	assert.Equal(t, payload, string(first.Args))
	assert.Equal(t, "main", first.Trigger)
	assert.Zero(t, first.PreviousAt)
	assert.Equal(t, first.ScheduledAt, second.PreviousAt)

	run := s.Await(first.RunID, schemas.Succeeded)
	assert.Equal(t, payload, string(run.Payload))
	assert.Equal(t, payload, string(run.Output))
	assert.Equal(t, 1, run.Attempt)
	assert.Equal(t, first.ScheduledAt, run.ScheduledAt)
	assert.NotEmpty(t, run.Worker)
}

func TestFailuresRetryThenDeadLetterThenReplay(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "flaky", Retry: &definition.Retry{Attempts: new(3), Backoff: "100ms"}})
	var mended atomic.Bool
	s.Work("flaky", func(_ context.Context, task *nodetest.Task) error {
		if mended.Load() {
			return nil
		}
		return fmt.Errorf("attempt %d broke \xff%s", task.Attempt, strings.Repeat("🔔", 50_000))
	})
	replayed, discarded := s.Start("flaky", byHand), s.Start("flaky", byHand)

	run := s.Await(replayed, schemas.Failed)
	assert.True(t, run.Dead)
	assert.Equal(t, 3, run.Attempt)
	require.Len(t, run.Failures, 3)
	assert.Contains(t, run.Failures[1].Error, "attempt 2 broke")
	assert.LessOrEqual(t, len(run.Reason), schemas.MaxError)
	s.Await(discarded, schemas.Failed)
	awaitDepth(t, s, "belfry.dead.flaky", 2)

	mended.Store(true)
	step, err := s.ReplayDead(t.Context(), resource.DeadSelection{IDs: []string{replayed}})
	require.NoError(t, err)
	assert.Equal(t, 1, step.Count)
	assert.False(t, s.Await(replayed, schemas.Succeeded).Dead)
	awaitDepth(t, s, "belfry.dead.flaky", 1)

	_, err = s.DiscardDead(t.Context(), resource.DeadSelection{Job: "flaky"})
	require.NoError(t, err)
	awaitDepth(t, s, "belfry.dead.flaky", 0)
	dead, err := s.DeadLetters(t.Context(), resource.DeadQuery{})
	require.NoError(t, err)
	assert.Empty(t, dead.Items)

	_, err = s.RetryRun(t.Context(), discarded)
	require.NoError(t, err)
	s.Await(discarded, schemas.Succeeded)
	_, err = s.RetryRun(t.Context(), discarded)
	assert.ErrorContains(t, err, "is succeeded")
}

func TestRetryingARunTakesItsDeadLetterOutOfTheBroker(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "doomed"})
	s.Work("doomed", func(context.Context, *nodetest.Task) error { return worker.Permanent(errors.New("no")) })
	id := s.Start("doomed", byHand)
	s.Await(id, schemas.Failed)
	_, err := s.RetryRun(t.Context(), id)
	require.NoError(t, err)
	assert.Len(t, s.Await(id, schemas.Failed).Failures, 2)
	awaitDepth(t, s, "belfry.dead.doomed", 1)
}

func TestMisfiresAreSettledAtOnce(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	// No hourly slot is near, so the answers do not depend on when the test runs.
	minute := time.Now().UTC().Add(30 * time.Minute).Minute()
	hourly := fmt.Sprintf("%d * * * *", minute)
	for _, misfire := range []string{"once", "skip", "all"} {
		triggers := nodetest.Cron(hourly)
		triggers[0].Misfire = misfire
		s.Define(definition.Job{Name: misfire, Overlap: "allow", Triggers: triggers})
	}
	trigger, err := s.Trigger(t.Context(), resource.TriggerRef{Job: "once", Name: "main"})
	require.NoError(t, err)
	latest := trigger.Next[0].Add(-time.Hour)
	var running atomic.Int32
	order := make(chan time.Time, 200)
	s.Work("all", func(_ context.Context, task *nodetest.Task) error {
		assert.EqualValues(t, 1, running.Add(1), "missed slots run one after another")
		defer running.Add(-1)
		order <- task.ScheduledAt
		return nil
	})
	rewind(s, latest.Add(-111*time.Hour))

	once := s.AwaitRuns(2, resource.RunQuery{Job: "once"})
	assert.Equal(t, schemas.Skipped, once[0].State)
	assert.EqualValues(t, 111, once[0].Slots)
	assert.Equal(t, latest, once[1].ScheduledAt)

	skip := s.AwaitRuns(1, resource.RunQuery{Job: "skip"})
	assert.EqualValues(t, 112, skip[0].Slots)
	assert.Contains(t, skip[0].Reason, "misfire: skip")

	for i := range 112 {
		require.Equal(t, latest.Add(time.Duration(i-111)*time.Hour), nodetest.Receive(t, order))
	}
	for _, name := range []string{"once", "skip", "all"} {
		after, err := s.Trigger(t.Context(), resource.TriggerRef{Job: name, Name: "main"})
		require.NoError(t, err)
		assert.Equal(t, trigger.Next, after.Next)
	}
}

func TestAYearsOutageIsOneCountedRecord(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "tick", Triggers: nodetest.Cron(yearly)})
	s.Stop()
	s.Exec(`UPDATE triggers SET spec = '{"cron":"* * * * * *"}'`)
	rewind(s, time.Now().UTC().Truncate(time.Second).AddDate(-1, 0, 0))
	s.StartNode()
	runs := s.AwaitRuns(3, resource.RunQuery{Job: "tick"})
	assert.GreaterOrEqual(t, runs[0].Slots, int64(365*24*3600))
	requireEverySecond(t, runs)
}

func TestASlotThatPassesWhileNoNodeRunsStillFires(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "daily", Triggers: nodetest.Cron(yearly)})
	s.Stop()
	slot := time.Now().UTC().Truncate(time.Second).Add(-3 * time.Second)
	rewind(s, slot)
	s.StartNode()
	runs := s.AwaitRuns(1, resource.RunQuery{Job: "daily", State: "queued"})
	assert.Equal(t, slot, runs[0].ScheduledAt)
}

func TestATriggerThatNoLongerLoadsIsParkedAndBlocksNothing(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "bad", Triggers: nodetest.Cron(everySecond)}, definition.Job{Name: "bad-job", Triggers: nodetest.Cron(everySecond)},
		definition.Job{Name: "good", Triggers: nodetest.Cron(everySecond)})
	s.Exec(`UPDATE triggers SET spec = '{"cron":"* * * * * *","timezone":"Mars/Olympus"}' WHERE job_id = (SELECT id FROM jobs WHERE name = 'bad')`)
	s.Exec(`UPDATE jobs SET spec = 'not JSON', version = 7 WHERE name = 'bad-job'`)
	s.Until(func(c *assert.CollectT) {
		findings, err := s.Doctor(t.Context())
		require.NoError(c, err)
		assert.Contains(c, fmt.Sprint(findings), "trigger bad/main is parked")
		assert.Contains(c, fmt.Sprint(findings), "trigger bad-job/main is parked")
	})
	trigger, err := s.Trigger(t.Context(), resource.TriggerRef{Job: "bad", Name: "main"})
	require.NoError(t, err)
	assert.Equal(t, "parked", trigger.State)
	assert.Contains(t, trigger.Reason, "Mars/Olympus")
	s.AwaitRuns(len(s.List(resource.RunQuery{Job: "good"}))+2, resource.RunQuery{Job: "good"})

	for _, name := range []string{"bad", "bad-job"} {
		s.Define(definition.Job{Name: name, Triggers: nodetest.Cron(everySecond)})
		s.AwaitRuns(len(s.List(resource.RunQuery{Job: name}))+1, resource.RunQuery{Job: name})
	}
}

func TestAfterFinishFollowsTheEndOfEachRun(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "poll", Triggers: []definition.Trigger{{Name: "main", MaxRuns: 3, Schedule: definition.Schedule{AfterFinish: "1s"}}}})
	s.Work("poll", succeed)
	runs := s.AwaitRuns(3, resource.RunQuery{Job: "poll", State: "succeeded"})
	for i := 1; i < 3; i++ {
		assert.WithinDuration(t, runs[i-1].EndedAt.Add(time.Second), runs[i].ScheduledAt, time.Millisecond)
	}
}

func TestALeadSendsEarlyAndAPauseCancelsWhatIsHeld(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	at := func(d time.Duration) definition.Schedule {
		return definition.Schedule{At: time.Now().UTC().Add(d).Format(time.RFC3339)}
	}
	tasks := make(chan *nodetest.Task, 2)
	s.Define(definition.Job{Name: "sale", Lead: "1m"})
	s.Work("sale", func(_ context.Context, task *nodetest.Task) error {
		assert.False(t, time.Now().Before(task.ScheduledAt))
		tasks <- task
		return nil
	})
	s.Define(definition.Job{Name: "sale", Lead: "1m", Triggers: []definition.Trigger{{Name: "soon", Schedule: at(4 * time.Second)}, {Name: "later", Schedule: at(55 * time.Second)}}})
	assert.Equal(t, "soon", nodetest.Receive(t, tasks).Trigger)

	held := s.AwaitRuns(1, resource.RunQuery{Job: "sale", Trigger: "later", State: "queued"})[0]
	_, err := s.PauseJob(t.Context(), "sale", resource.Pause{})
	require.NoError(t, err)
	s.Await(held.ID, schemas.Cancelled)
	assert.Empty(t, tasks)
}

func TestAnEditWithinTheLeadCostsNoSlot(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	tasks := make(chan *nodetest.Task, 4)
	sale := definition.Job{Name: "sale", Lead: "1m", Payload: json.RawMessage(`"old"`)}
	s.Define(sale)
	s.Work("sale", func(_ context.Context, task *nodetest.Task) error {
		tasks <- task
		return nil
	})
	opening := time.Now().UTC().Add(12 * time.Second).Truncate(time.Second)
	sale.Triggers = []definition.Trigger{{Name: "opening", MaxRuns: 1, Schedule: definition.Schedule{At: opening.Format(time.RFC3339)}}}
	s.Define(sale)
	s.AwaitRuns(1, resource.RunQuery{State: "queued"})

	sale.Payload = json.RawMessage(`"new"`)
	s.Define(sale)
	_, err := s.PauseJob(t.Context(), "sale", resource.Pause{})
	require.NoError(t, err)
	_, err = s.ResumeJob(t.Context(), "sale")
	require.NoError(t, err)

	task := nodetest.Receive(t, tasks)
	assert.JSONEq(t, `"new"`, string(task.Args))
	assert.True(t, opening.Equal(task.ScheduledAt))
	assert.Zero(t, task.PreviousAt, "the cancelled runs covered no period")
	s.Await(task.RunID, schemas.Succeeded)
	s.AwaitRuns(2, resource.RunQuery{State: "cancelled"})
	assert.Len(t, s.List(resource.RunQuery{}), 3)
}

func TestAnEditThatWaitsForALockLeavesTheRunThatStartedMeanwhile(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	started, edited := make(chan string, 2), make(chan struct{})
	sale := definition.Job{Name: "sale", Lead: "1m"}
	s.Define(sale)
	s.Work("sale", func(ctx context.Context, task *nodetest.Task) error {
		started <- task.RunID
		select {
		case <-edited:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	opening := time.Now().UTC().Add(5 * time.Second).Truncate(time.Second)
	_, err := s.PutTrigger(t.Context(), "sale", definition.Trigger{Name: "opening", Schedule: definition.Schedule{At: opening.Format(time.RFC3339)}}, always)
	require.NoError(t, err)
	s.AwaitRuns(1, resource.RunQuery{})

	lock, err := s.SQL.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = lock.Exec("SELECT id FROM triggers FOR UPDATE")
	require.NoError(t, err)
	go func() {
		defer close(edited)
		sale.Description = "edited"
		_, err := s.PutJob(t.Context(), sale, always)
		assert.NoError(t, err)
	}()
	id := nodetest.Receive(t, started)
	require.NoError(t, lock.Rollback())
	s.Await(id, schemas.Succeeded)
	assert.Len(t, s.List(resource.RunQuery{}), 1)
}

func TestADelayedKeyedRunIsTwoCalls(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "close-order"})
	ids := make([]string, 8)
	var calls sync.WaitGroup
	for i := range ids {
		calls.Go(func() { ids[i] = s.Start("close-order", resource.Start{Delay: "30m", Key: "order 1"}) })
	}
	calls.Wait()
	assert.Len(t, s.List(resource.RunQuery{}), 1, "one key, one run")
	run, err := s.CancelKeyed(t.Context(), "close-order", resource.RunKey{Key: "order 1"})
	require.NoError(t, err)
	assert.Equal(t, schemas.Cancelled, run.State)
	assert.Equal(t, ids[7], run.ID)

	g := newGate()
	s.Work("close-order", g.handle)
	asked := time.Now()
	s.Start("close-order", resource.Start{Delay: "700ms", Key: "order 2"})
	s.Start("close-order", resource.Start{At: "2020-01-01 09:00", Key: "order 3"})
	nodetest.Receive(t, g.started)
	nodetest.Receive(t, g.started)
	assert.GreaterOrEqual(t, time.Since(asked), 700*time.Millisecond)
	triggers, err := s.Triggers(t.Context(), resource.TriggerQuery{})
	require.NoError(t, err)
	assert.Empty(t, triggers.Items)
}

func TestTheLargestPayloadsGetThroughInBulk(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	payload := json.RawMessage(`"` + strings.Repeat(`\\`, schemas.MaxPayload/2-1) + `"`)
	s.Define(definition.Job{Name: "heavy", Overlap: "allow", Payload: payload, Triggers: nodetest.Cron(yearly)})
	s.Work("heavy", func(_ context.Context, task *nodetest.Task) error {
		assert.Len(t, task.Args, schemas.MaxPayload)
		return nil
	}, worker.Concurrency(100))
	for request := (resource.Backfill{From: "1970-01-02", To: "2026-01-02"}); ; {
		step, err := s.Backfill(t.Context(), "heavy", request)
		require.NoError(t, err)
		if request.Cursor = step.Next; step.Next == "" {
			break
		}
	}
	s.AwaitRuns(56, resource.RunQuery{State: "succeeded"})
}
