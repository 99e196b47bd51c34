package worker_test

import (
	"errors"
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
