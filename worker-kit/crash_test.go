package worker_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

const childVariable = "WORKER_TEST_CHILD"

// childMain is a worker that prints each start, and dies of a run called poison.
func childMain(url string) {
	w, err := worker.New(worker.Config{URL: url})
	if err != nil {
		panic(err)
	}
	worker.Handle(w, job, func(_ context.Context, task *anyTask) error {
		fmt.Println(task.RunID)
		if task.RunID == "poison" {
			os.Exit(3)
		}
		// Long enough to be in flight when a neighbour strikes.
		time.Sleep(300 * time.Millisecond)
		return nil
	})
	panic(w.Run(context.Background()))
}

func TestATaskThatKillsItsProcessIsDeadLetteredAndItsNeighboursAreNot(t *testing.T) {
	n := newNode(t)
	require.NoError(t, n.conn.DeclareShared())
	healthy := []string{"a", "b", "c", "d", "e"}
	for i, id := range healthy {
		n.dispatch(task(id, func(m *schemas.Task) { m.Retry.Attempts = 1 + i%3 }))
	}
	n.dispatch(task("poison"))

	var starts syncBuffer
	ctx, cancel := context.WithCancel(t.Context())
	supervisor := make(chan struct{})
	go func() {
		defer close(supervisor)
		for ctx.Err() == nil {
			child := exec.CommandContext(ctx, os.Args[0])
			child.Env, child.Stdout, child.Stderr = append(os.Environ(), childVariable+"="+n.url), &starts, &n.log
			_ = child.Run()
		}
	}()
	defer func() { cancel(); <-supervisor }()

	assert.Contains(t, n.awaitReport("poison", schemas.Failed).Error, "the worker was lost 3 times")
	for _, id := range healthy {
		assert.Equal(t, 1, n.awaitReport(id, schemas.Succeeded).Attempt)
	}
	assert.Equal(t, 3, strings.Count(starts.String(), "poison"))
	assert.Equal(t, 1, n.queue(schemas.DeadQueue(job)).Ready)
	assert.NotContains(t, n.log.String(), "DATA RACE")
}

func TestARedeliveryIsChargedACrashButNoAttempt(t *testing.T) {
	n := newNode(t)
	n.dispatch(task("a"))
	n.holdAndVanish()
	p := n.work(worker.Config{}, succeed)
	done := n.awaitReport("a", schemas.Succeeded)
	assert.Equal(t, []int{1, 1}, []int{done.Attempt, done.Hop})
	crash := n.awaitReport("a", schemas.Retrying)
	assert.Contains(t, crash.Error, "the worker was lost")
	assert.Equal(t, []int{0, 1}, []int{crash.Hop, crash.NextAttempt})
	n.finish(p)
}

func lastChance(m *schemas.Task) { m.Crashes = m.Retry.Attempts - 1 }

func TestALastChanceThatNeverStartedIsNotUsedUp(t *testing.T) {
	n := newNode(t)
	n.dispatch(task("innocent", lastChance), task("spent", func(m *schemas.Task) { m.Crashes = 3 }))
	n.holdAndVanish()
	n.work(worker.Config{}, succeed)
	n.awaitReport("innocent", schemas.Succeeded)
	assert.Zero(t, n.awaitReport("spent", schemas.Failed).StartedAt)
}

func TestALastChanceRunsAlone(t *testing.T) {
	n := newNode(t)
	require.NoError(t, n.conn.DeclareShared())
	n.route("other", "other")
	h := newPuppet(t)
	w := n.worker(worker.Config{Lease: 3 * patience})
	worker.Handle(w, job, h.handle)
	worker.Handle(w, "other", h.handle)
	n.run(w)
	other := func(m *schemas.Task) { m.Job = "other" }
	n.dispatchTo("other", task("held", other, func(m *schemas.Task) { m.ScheduledAt, m.HoldMS = time.Now().Add(time.Hour), 3_600_000 }),
		task("neighbour", other))
	neighbour := h.next()

	n.dispatch(task("last", lastChance))
	n.awaitReport("held", schemas.Queued)
	assert.Empty(t, h.calls)
	neighbour.result <- nil
	last := h.next()
	assert.Equal(t, "last", last.RunID)
	n.dispatch(task("later"))
	n.awaitRunning("last", 1)
	assert.Empty(t, h.calls)
	assert.Equal(t, 1, n.queue(schemas.WorkQueue("other")).Ready)
	assert.Equal(t, 1, n.queue(schemas.WorkQueue(job)).Ready)

	last.result <- nil
	assert.Equal(t, "later", h.next().RunID)
}

func TestALongNeighbourStallsNeitherTheWorkerNorTheLastChanceForEver(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	n.work(worker.Config{Lease: 150 * time.Millisecond}, h.handle)
	n.dispatch(task("long"))
	h.next()
	n.dispatch(task("last", lastChance))
	assert.Empty(t, n.awaitReport("last", schemas.Retrying).Error)
	n.dispatch(task("later"))
	assert.ElementsMatch(t, []string{"later", "last"}, []string{h.next().RunID, h.next().RunID})
	assert.Len(t, n.reports("last", schemas.Retrying), 5)
}

func TestACrowdOfLastChancesAllSucceed(t *testing.T) {
	n := newNode(t)
	var tasks []schemas.Task
	for i := range 40 {
		tasks = append(tasks, task(fmt.Sprint(i), lastChance))
	}
	n.dispatch(tasks...)
	p := n.work(worker.Config{}, succeed, worker.Concurrency(40))
	for _, task := range tasks {
		n.awaitReport(task.RunID, schemas.Succeeded)
	}
	n.finish(p)
}
