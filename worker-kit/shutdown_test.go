package worker_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

func TestShutdownStopsIntakeAndLetsTasksFinishWithinTheGrace(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{Grace: patience, Lease: 600 * time.Millisecond}, h.handle, worker.Concurrency(1))
	n.dispatch(task("running"), task("waiting"))
	c := h.next()
	p.cancel()
	n.awaitRunning("running", 3)
	require.NoError(t, c.ctx.Err())
	c.result <- nil
	require.NoError(t, p.stop())

	n.awaitReport("running", schemas.Succeeded)
	left := n.take(schemas.WorkQueue(job))
	assert.Equal(t, "waiting", left.MessageId)
	assert.False(t, left.Redelivered)
	assert.Zero(t, left.MessageCount)
}

func TestShutdownHandsBackWhatOutlastsTheGraceWithNoAttemptUsed(t *testing.T) {
	n := newNode(t)
	require.NoError(t, n.conn.DeclareShared())
	h := newPuppet(t)
	p := n.work(worker.Config{Grace: 100 * time.Millisecond}, h.handle)
	oneAttempt := func(m *schemas.Task) { m.Retry.Attempts = 1 }
	n.dispatch(task("polite", oneAttempt))
	polite := h.next()
	n.dispatch(task("stubborn", oneAttempt))
	h.next()
	p.cancel()
	require.ErrorIs(t, polite.cause(t), worker.ErrShutdown)
	polite.result <- polite.ctx.Err()
	receive(t, p.done)
	require.NoError(t, p.err)

	next := n.work(worker.Config{}, succeed)
	for _, id := range []string{"polite", "stubborn"} {
		done := n.awaitReport(id, schemas.Succeeded)
		assert.Equal(t, []int{1, 1}, []int{done.Attempt, done.Hop})
		assert.Equal(t, []schemas.State{schemas.Queued, schemas.Succeeded}, states(n.reports(id)))
		assert.Empty(t, n.reports(id)[0].Error)
	}
	n.finish(next)
	assert.Zero(t, n.queue(schemas.DeadQueue(job)).Ready)
}

func TestUnderAnAlarmNothingIsAckedAndShutdownStillEnds(t *testing.T) {
	n, rabbit := privateNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{Grace: 100 * time.Millisecond}, h.handle)
	n.dispatch(task("a"), task("b"))
	a, b := h.next(), h.next()
	require.NoError(t, rabbit.SetMemoryAlarm(t.Context(), true))
	a.result <- nil
	b.result <- errors.New("no")
	p.cancel()
	receive(t, p.done)
	require.NoError(t, p.err)
	n.awaitLog("before RabbitMQ confirmed every task")

	require.NoError(t, rabbit.SetMemoryAlarm(t.Context(), false))
	n.await("both tasks to be back", func() bool { return n.queue(schemas.WorkQueue(job)).Ready == 2 })
}

func TestRollingRestartsUnderLoadLoseRepeatAndFailNothing(t *testing.T) {
	n := newNode(t)
	require.NoError(t, n.conn.DeclareShared())
	const count, share = 3000, 250
	tasks := make([]schemas.Task, count)
	for i := range tasks {
		tasks[i] = task(fmt.Sprint(i), func(m *schemas.Task) { m.Retry.Attempts = 1 })
	}
	n.dispatch(tasks...)
	var calls atomic.Int32
	tally := func() (succeeded, failed int) {
		for _, results := range n.received() {
			for _, r := range results.Reports {
				switch r.State {
				case schemas.Succeeded:
					succeeded++
				case schemas.Failed:
					failed++
				}
			}
		}
		return succeeded, failed
	}
	for calls.Load() < count {
		enough, target := make(chan struct{}), min(calls.Load()+share, count)
		p := n.work(worker.Config{}, func(context.Context, *anyTask) error {
			if calls.Add(1) == target {
				close(enough)
			}
			return nil
		}, worker.Concurrency(50))
		receive(t, enough)
		require.NoError(t, p.stop())
	}
	n.await("every report", func() bool { succeeded, _ := tally(); return succeeded >= count })
	succeeded, failed := tally()
	assert.Equal(t, []int{count, count, 0}, []int{int(calls.Load()), succeeded, failed})

}
