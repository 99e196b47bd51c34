package worker_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

func shard(n, count int) func(*schemas.Task) {
	return func(m *schemas.Task) { m.Part, m.Shard, m.Shards = n+1, n, count }
}

func TestThePartsOfARunAreCancelledStoppedAndBuriedOneByOne(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{}, h.handle)
	var calls []*call
	for i := range 4 {
		n.dispatch(task("a", shard(i, 4)))
		calls = append(calls, h.next())
		assert.Equal(t, []int{i + 1, i, 4}, []int{calls[i].Part, calls[i].Shard, calls[i].Shards})
	}
	n.control(schemas.Control{Cancel: []schemas.Copy{{RunID: "a", Part: 1}}, Stop: []schemas.Copy{{RunID: "a", Part: 2}}})
	require.ErrorIs(t, calls[0].cause(t), worker.ErrCancelled)
	require.ErrorIs(t, calls[1].cause(t), worker.ErrSuperseded)
	calls[2].result <- worker.Permanent(errors.New("no"))
	for _, i := range []int{0, 1, 3} {
		calls[i].result <- calls[i].ctx.Err()
	}
	n.finish(p)
	for id, want := range map[string][]schemas.State{
		"a.1": {schemas.Cancelled}, "a.2": nil, "a.3": {schemas.Failed}, "a.4": {schemas.Succeeded},
	} {
		assert.Equal(t, want, states(n.reports(id)), id)
	}
	assert.Equal(t, "a.3", n.take(schemas.DeadQueue(job)).MessageId)
}

func TestAnUnreadablePartIsReportedUnderItsMessageID(t *testing.T) {
	n := newNode(t)
	n.work(worker.Config{}, succeed)
	n.publish(taskMessage(job, job, "a.7", []byte("{")))
	assert.Equal(t, schemas.Copy{RunID: "a", Part: 7}, n.awaitReport("a.7", schemas.Failed).Copy)
}

func TestInputsSurviveARetry(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	n.work(worker.Config{}, h.handle)
	n.dispatch(task("a", func(m *schemas.Task) { m.Inputs = map[string]json.RawMessage{"parent": []byte(`[1,2]`)} }))
	h.next().result <- errors.New("no")
	var got []int
	require.NoError(t, h.next().Input("parent", &got))
	assert.Equal(t, []int{1, 2}, got)
}

// enlist has the one worker serve its own queue, and names that queue.
func (n *node) enlist() string {
	n.await("a hello", func() bool { return len(n.heartbeats(hello)) > 0 })
	greeting := n.heartbeats(hello)[0]
	require.True(n.t, greeting.Heartbeat.Routable)
	own := schemas.OwnQueue(job, greeting.Worker)
	n.publish(controlMessage(schemas.WorkerKey(greeting.Worker), schemas.Control{Serve: []string{"unknown", job}}))
	n.await("a consumer of its own queue", func() bool { return n.queue(schemas.WorkQueue(own)).Consumers == 1 })
	n.route(job, own)
	return own
}

func TestAWorkerServesItsOwnQueueForGoodOnceAsked(t *testing.T) {
	n := newNode(t)
	link := testenv.Proxy(t, n.url)
	n.work(worker.Config{URL: link.URL}, succeed)
	own := n.enlist()
	link.Cut()
	n.await("the consumer to go", func() bool { return n.queue(schemas.WorkQueue(own)).Consumers == 0 })
	link.Restore()
	n.dispatchTo(own, task("a"))
	n.awaitReport("a", schemas.Succeeded)
}

func TestARoutedTaskIsRetriedOnItsOwnQueueAndBuriedWithTheRest(t *testing.T) {
	n := newNode(t)
	require.NoError(t, n.conn.DeclareShared())
	h := newPuppet(t)
	p := n.work(worker.Config{Grace: time.Millisecond}, h.handle)
	own := n.enlist()
	n.dispatchTo(own, task("buried"))
	h.next().result <- worker.Permanent(errors.New("no"))
	assert.Equal(t, "buried", n.take(schemas.DeadQueue(job)).MessageId)

	n.dispatchTo(own, task("retried"))
	h.next().result <- errors.New("no")
	second := h.next()
	p.cancel()
	require.ErrorIs(t, second.cause(t), worker.ErrShutdown)
	second.result <- second.ctx.Err()
	n.finish(p)
	assert.Equal(t, "retried", n.take(schemas.WorkQueue(own)).MessageId)
}

func TestBothQueuesShareTheConcurrencyAndAWaitingTaskIsReportedRunning(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{Lease: 3 * time.Second, TakeOverAfter: 700 * time.Millisecond}, h.handle, worker.Concurrency(1))
	n.dispatch(task("shared"))
	shared := h.next()
	own := n.enlist()

	n.dispatchTo(own, task("cancelled"))
	n.awaitRunning("cancelled", 1)
	n.control(schemas.Control{Cancel: []schemas.Copy{{RunID: "cancelled"}}})
	n.awaitReport("cancelled", schemas.Cancelled)

	n.dispatchTo(own, task("routed", func(m *schemas.Task) { m.TimeoutMS = 1000 }))
	n.awaitTakeOver("routed")
	assert.Zero(t, n.awaitReport("routed", schemas.Running).StartedAt)
	assert.Empty(t, h.calls)
	freed := time.Now()
	shared.result <- nil
	routed := h.next()
	deadline, _ := routed.ctx.Deadline()
	assert.True(t, deadline.After(freed.Add(time.Second)), "waiting uses none of the timeout")

	n.dispatch(task("next"))
	n.awaitRunning("next", 2)
	assert.Empty(t, h.calls)
	routed.result <- nil
	h.next().result <- nil
	n.awaitReport("routed", schemas.Succeeded)
	n.awaitReport("next", schemas.Succeeded)
	n.finish(p)
}

func TestShutdownEndsRoutingAtOnceAndHandsBackATaskThatAwaitsASlot(t *testing.T) {
	n := newNode(t)
	require.NoError(t, n.conn.DeclareShared())
	h := newPuppet(t)
	p := n.work(worker.Config{Grace: patience}, h.handle, worker.Concurrency(1))
	n.dispatchTo(n.enlist(), task("routed"))
	routed := h.next()
	n.dispatch(task("waiting"))
	n.awaitRunning("waiting", 1)
	p.cancel()
	n.await("word that it is leaving", func() bool { return len(n.heartbeats(func(b schemas.Heartbeat) bool { return !b.Routable })) > 0 })
	assert.Empty(t, n.heartbeats(goodbye))
	assert.Equal(t, "waiting", n.take(schemas.WorkQueue(job)).MessageId)
	routed.result <- nil
	n.finish(p)
	assert.Empty(t, h.calls)
}
