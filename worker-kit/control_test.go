package worker_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

func inEpoch(epoch int) func(*schemas.Task) { return func(m *schemas.Task) { m.Epoch = epoch } }

func TestACancelEndsARunningTaskAndIsRememberedForLaterOnes(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{}, h.handle)
	n.dispatch(task("running"))
	running := h.next()
	n.control(schemas.Control{Cancel: []schemas.Copy{{RunID: "later", Epoch: 1}, {RunID: "running"}}})
	require.ErrorIs(t, running.cause(t), worker.ErrCancelled)
	running.result <- running.ctx.Err()
	assert.NotZero(t, n.awaitReport("running", schemas.Cancelled).StartedAt)

	n.dispatch(task("later", inEpoch(1), func(m *schemas.Task) { m.Hop = 5 }))
	assert.Zero(t, n.awaitReport("later", schemas.Cancelled).StartedAt)
	assert.Empty(t, h.calls)

	n.dispatch(task("later", inEpoch(2)))
	h.next().result <- nil
	n.awaitReport("later", schemas.Succeeded)
	n.finish(p)
}

func TestAStopEndsExactlyThatCopyInSilence(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{}, h.handle)
	n.dispatch(task("a", inEpoch(1)))
	c := h.next()
	n.control(schemas.Control{Stop: []schemas.Copy{{RunID: "a"}, {RunID: "a", Epoch: 1, Hop: 1}, {RunID: "a", Epoch: 2}}})
	n.sync()
	require.NoError(t, c.ctx.Err())

	n.control(schemas.Control{Stop: []schemas.Copy{{RunID: "a", Epoch: 1}}})
	require.ErrorIs(t, c.cause(t), worker.ErrSuperseded)
	c.result <- errors.New("stopped")
	n.finish(p)
	assert.Empty(t, n.reports("a"))
}

func TestCopiesOfARunNeverRunTogether(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{Lease: 1500 * time.Millisecond}, h.handle)
	n.dispatch(task("a", inEpoch(1)))
	first := h.next()

	n.dispatch(task("a", inEpoch(1)), task("a", inEpoch(0)))
	n.awaitRunning("a", 3)
	require.NoError(t, first.ctx.Err(), "a duplicate and an older copy are dropped")

	n.dispatch(task("a", inEpoch(2)))
	require.ErrorIs(t, first.cause(t), worker.ErrSuperseded)
	assert.Equal(t, 2, n.awaitReport("a", schemas.Retrying).Epoch, "the newer copy does not wait here for ever")
	assert.Empty(t, h.calls)

	first.result <- first.ctx.Err()
	h.next().result <- nil
	assert.Equal(t, 2, n.awaitReport("a", schemas.Succeeded).Epoch)
	n.finish(p)
	assert.Empty(t, h.calls)
}

func TestAWorkerHearsOfCancelsBeforeItTakesTasks(t *testing.T) {
	n := newNode(t)
	n.answerHello(&schemas.Control{Welcome: true, Cancel: []schemas.Copy{{RunID: "a"}}})
	n.dispatch(task("a"))
	h := newPuppet(t)
	n.work(worker.Config{}, h.handle)
	n.awaitReport("a", schemas.Cancelled)
	assert.Empty(t, h.calls)
}

func TestAWorkerThatGetsNoWelcomeStartsAnyway(t *testing.T) {
	n := newNode(t)
	n.answerHello(nil)
	n.dispatch(task("a"))
	began := time.Now()
	n.work(worker.Config{}, succeed)
	assert.GreaterOrEqual(t, n.awaitReport("a", schemas.Succeeded).StartedAt.Sub(began), 2*time.Second)
}

func TestAWorkerSaysWhatItServesAndShowsItsStacks(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{Lease: 600 * time.Millisecond}, h.handle, worker.Concurrency(3))
	n.dispatch(task("a"))
	c := h.next()
	n.await("a busy heartbeat", func() bool { return len(n.heartbeats(func(b schemas.Heartbeat) bool { return b.Running == 1 })) > 0 })

	garbage := controlMessage(schemas.QueueKey(job), schemas.Control{})
	garbage.Body = []byte("{")
	n.publish(garbage)
	stacks := n.sync()
	assert.Contains(t, stacks, "goroutine ")
	assert.LessOrEqual(t, len(stacks), 1<<20)

	c.result <- nil
	n.finish(p)
	hellos := n.heartbeats(hello)
	require.Len(t, hellos, 1)
	assert.Equal(t, os.Getpid(), hellos[0].Heartbeat.PID)
	assert.Equal(t, []schemas.ServedQueue{{Name: job, Jobs: []string{job}, Concurrency: 3}}, hellos[0].Heartbeat.Queues)
	for _, results := range n.received() {
		assert.Equal(t, hellos[0].Worker, results.Worker)
		assert.Equal(t, schemas.Version, results.Schema)
	}
}

func TestCancelsArriveAgainAfterTheControlExchangeIsDeleted(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	n.work(worker.Config{Lease: 600 * time.Millisecond}, h.handle)
	n.dispatch(task("a"))
	c := h.next()
	require.NoError(t, n.raw().ExchangeDelete(schemas.ControlExchange, false, false))
	require.NoError(t, n.conn.DeclareResults())
	n.await("the cancel", func() bool {
		n.control(schemas.Control{Cancel: []schemas.Copy{{RunID: "a"}}})
		return c.ctx.Err() != nil
	})
}
