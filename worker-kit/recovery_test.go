package worker_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

func TestAfterALostConnectionTheRedeliveryWaitsForTheOldHandlerAndIsNotCharged(t *testing.T) {
	n := newNode(t)
	link := testenv.Proxy(t, n.url)
	h := newPuppet(t)
	p := n.work(worker.Config{URL: link.URL, Lease: 3 * patience}, h.handle, worker.Concurrency(4))
	n.dispatch(task("unfinished"))
	unfinished := h.next()
	n.dispatch(task("finished"))
	finished := h.next()

	link.Cut()
	require.ErrorIs(t, unfinished.cause(t), worker.ErrLost)
	require.ErrorIs(t, finished.cause(t), worker.ErrLost)
	link.Restore()
	n.await("the redeliveries", func() bool {
		return len(n.heartbeats(hello)) == 2 && n.queue(schemas.WorkQueue(job)).Ready == 0
	})
	n.sync()
	assert.Empty(t, h.calls)

	finished.result <- nil
	n.awaitReport("finished", schemas.Succeeded)
	unfinished.result <- unfinished.ctx.Err()
	again := h.next()
	assert.Equal(t, "unfinished", again.RunID)
	again.result <- nil
	n.awaitReport("unfinished", schemas.Succeeded)
	n.finish(p)
	assert.Empty(t, h.calls, "the task that had succeeded does not run again")
	for _, id := range []string{"finished", "unfinished"} {
		require.Equal(t, []schemas.State{schemas.Succeeded}, states(n.reports(id)))
		assert.Zero(t, n.reports(id)[0].Hop)
	}
}

func TestATakenOverTaskKeepsItsSlotAndOutlivesItsChannel(t *testing.T) {
	n := newNode(t)
	link := testenv.Proxy(t, n.url)
	h := newPuppet(t)
	p := n.work(worker.Config{URL: link.URL, Lease: 9 * time.Second, TakeOverAfter: 200 * time.Millisecond}, h.handle, worker.Concurrency(1))
	n.dispatch(task("long"), task("next"))
	long := h.next()
	n.awaitTakeOver("long")
	assert.Equal(t, 1, n.queue(schemas.WorkQueue(job)).Ready)

	link.Cut()
	link.Restore()
	n.await("a second hello", func() bool { return len(n.heartbeats(hello)) == 2 })
	n.awaitRunning("long", 1)
	require.NoError(t, long.ctx.Err())
	assert.Equal(t, 1, n.queue(schemas.WorkQueue(job)).Ready, "it is not delivered again")
	assert.Empty(t, h.calls)
	running := n.reports("long", schemas.Running)
	assert.True(t, running[len(running)-1].TakenOver)

	long.result <- nil
	h.next().result <- nil
	n.finish(p)
	assert.Equal(t, []schemas.State{schemas.Succeeded}, states(n.reports("long")))
}

func TestTheOtherSlotsKeepWorkingBesideATakenOverTask(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{Lease: 6 * time.Second, TakeOverAfter: 200 * time.Millisecond}, h.handle, worker.Concurrency(3))
	n.dispatch(task("long"))
	long := h.next()
	n.awaitTakeOver("long")
	n.dispatch(task("a"), task("b"), task("c"))
	a, b := h.next(), h.next()
	n.awaitTakeOver("b")
	assert.Empty(t, h.calls)

	long.result <- nil
	c := h.next()
	for _, call := range []*call{a, b, c} {
		call.result <- nil
	}
	n.finish(p)
}

func TestATakenOverTaskEndsWithItsLeaseAndSaysNothing(t *testing.T) {
	n := newNode(t)
	link := testenv.Proxy(t, n.url)
	h := newPuppet(t)
	p := n.work(worker.Config{URL: link.URL, Lease: 4 * time.Second, TakeOverAfter: 200 * time.Millisecond}, h.handle)
	n.dispatch(task("a"))
	c := h.next()
	n.awaitTakeOver("a")
	link.BlackHole()
	require.ErrorIs(t, c.cause(t), worker.ErrLost)
	c.result <- c.ctx.Err()

	link.Restore()
	n.dispatch(task("a", inEpoch(1)))
	h.next().result <- nil
	n.finish(p)
	assert.Len(t, n.reports("a", schemas.Succeeded), 1)
	for _, r := range n.reports("a") {
		assert.Equal(t, 1, r.Epoch)
	}
}

func TestATakeOverWaitsForAPromptConfirm(t *testing.T) {
	n := newNode(t)
	link := testenv.Proxy(t, n.url)
	h := newPuppet(t)
	n.work(worker.Config{URL: link.URL, Lease: 2400 * time.Millisecond, TakeOverAfter: time.Millisecond}, h.handle)
	n.awaitConsumer()
	// A round trip now takes longer than the lease.
	link.Slow(1300 * time.Millisecond)
	n.dispatch(task("a"))
	c := h.next()
	n.awaitRunning("a", 2)
	require.NoError(t, c.ctx.Err())
	link.Restore()
}

func TestLongTasksOutlastTheConsumerTimeoutAndARestartOfTheBroker(t *testing.T) {
	n, rabbit := privateNode(t, func(o *launcher.Options) {
		o.RabbitMQConfig = []string{"consumer_timeout = 3000"}
		// The broker checks once a minute unless told otherwise, and only this file can tell it.
		dir := filepath.Join(o.Dir, "rabbitmq")
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "advanced.config"), []byte("[{rabbit, [{channel_tick_interval, 200}]}]."), 0o600))
	})
	h := newPuppet(t)
	p := n.work(worker.Config{Lease: 3 * patience, TakeOverAfter: 200 * time.Millisecond}, h.handle)
	n.dispatch(task("reported"), task("silent", func(m *schemas.Task) { m.NoResults = true }))
	calls := []*call{h.next(), h.next()}

	// A plain consumer that starts later shows when the timeout has struck.
	n.route("plain", "plain")
	n.dispatchTo("plain", task("plain", func(m *schemas.Task) { m.Job = "plain" }))
	plain := n.raw()
	closed := plain.NotifyClose(make(chan *amqp.Error, 1))
	_, err := plain.Consume(schemas.WorkQueue("plain"), "", false, false, false, false, nil)
	require.NoError(t, err)
	require.Equal(t, amqp.PreconditionFailed, receive(t, closed).Code)

	require.NoError(t, rabbit.Stop())
	require.NoError(t, rabbit.Start(t.Context()))
	n.connect()
	n.listen()
	n.dispatch(task("after"))
	after := h.next()
	assert.Equal(t, "after", after.RunID)
	for _, c := range append(calls, after) {
		require.NoError(t, c.ctx.Err())
		c.result <- nil
	}
	n.awaitReport("reported", schemas.Succeeded)
	n.finish(p)
	assert.Empty(t, h.calls)
}
