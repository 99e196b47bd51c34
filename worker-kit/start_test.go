package worker_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

// unusedURL is for workers that fail before they connect.
const unusedURL = "amqp://user:s3cret@127.0.0.1:1/"

func TestNewRefusesABadConfig(t *testing.T) {
	for want, config := range map[string]worker.Config{
		"Config.URL: RabbitMQ: the address is not of the form": {URL: "http://user:s3cret@host"},
		"Config.Grace is -1s":                             {URL: unusedURL, Grace: -time.Second},
		"Config.TakeOverAfter is 30m0s":                   {URL: unusedURL, TakeOverAfter: 30 * time.Minute},
		"Config.Lease is 30ns; it must be at least 100ms": {URL: unusedURL, Lease: 30},
	} {
		_, err := worker.New(config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestRunNamesEveryBadRegistration(t *testing.T) {
	w, err := worker.New(worker.Config{URL: unusedURL})
	require.NoError(t, err)
	worker.Handle(w, "Upper", succeed)
	worker.Handle(w, "twice", succeed)
	worker.Handle(w, "twice", succeed, worker.Queue("elsewhere"))
	worker.Handle[int](w, "nil", nil)
	worker.Handle(w, "zero", succeed, worker.Concurrency(0))
	worker.Handle(w, "wild", succeed, worker.Queue("#"))
	worker.Handle(w, "one", succeed, worker.Queue("shared"), worker.Concurrency(1))
	worker.Handle(w, "two", succeed, worker.Queue("shared"), worker.Concurrency(2))
	err = w.Run(t.Context())
	for _, want := range []string{
		`job "Upper": "Upper" is not a valid name`,
		`job "twice": it has two handlers`,
		`job "nil": the handler is nil`,
		`job "zero": the concurrency is 0; it must be from 1 to 10000`,
		`job "wild": queue: "#" is not a valid name`,
		`job "two": the concurrency is 2, but another job on the queue "shared" set 1`,
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, w.Run(t.Context()), "twice")
	assert.PanicsWithValue(t, "worker: Handle was called after Run", func() { worker.Handle(w, "late", succeed) })

	idle, err := worker.New(worker.Config{URL: unusedURL})
	require.NoError(t, err)
	assert.ErrorContains(t, idle.Run(t.Context()), "call Handle before Run")
}

func TestARefusedLoginEndsRun(t *testing.T) {
	n := absentNode(t)
	u, err := url.Parse(n.url)
	require.NoError(t, err)
	u.User = url.UserPassword(u.User.Username(), "s3cret")
	p := n.work(worker.Config{URL: u.String()}, succeed)
	receive(t, p.done)
	require.ErrorContains(t, p.err, "cannot connect to RabbitMQ at "+u.Host)
	assert.ErrorContains(t, p.err, "username or password")
	assert.NotContains(t, p.err.Error()+n.log.String(), "s3cret")
}

func TestAQueueWithOtherSettingsEndsRun(t *testing.T) {
	n := absentNode(t)
	_, err := n.raw().QueueDeclare(schemas.WorkQueue(job), true, false, false, false, nil)
	require.NoError(t, err)
	p := n.work(worker.Config{}, succeed)
	receive(t, p.done)
	assert.ErrorContains(t, p.err, "declaring belfry.queue."+job)
	assert.ErrorContains(t, p.err, "inequivalent arg")
}

func TestAnUnreachableBrokerIsOneLineAndIsTriedAgain(t *testing.T) {
	n := newNode(t)
	link := testenv.Proxy(t, n.url)
	link.Cut()
	n.work(worker.Config{URL: link.URL}, succeed)
	n.awaitLog("cannot connect to RabbitMQ at 127.0.0.1")
	n.dispatch(task("a"))
	link.Restore()
	n.awaitReport("a", schemas.Succeeded)
	assert.Equal(t, 1, strings.Count(n.log.String(), "cannot connect"))
}

func TestAWorkerNeedsNoNode(t *testing.T) {
	n := absentNode(t)
	n.work(worker.Config{}, func(context.Context, *anyTask) error { return errors.New("no") })
	n.awaitConsumer()
	var bindings []struct{ Source string }
	n.env.API("GET", "queues/"+n.env.Name+"/"+schemas.WorkQueue(job)+"/bindings", nil, &bindings)
	assert.Equal(t, []struct{ Source string }{{""}}, bindings, "only nodes bind work queues")

	n.route(job, job)
	n.dispatch(task("a"))
	assert.Contains(t, string(n.take(schemas.DeadQueue(job)).Body), `"attempt":3`)
	n.listen()
	n.awaitReport("a", schemas.Failed)
}

func TestAWorkerWithNarrowPermissionsWaitsForANode(t *testing.T) {
	n := absentNode(t)
	narrow := n.env.User(testenv.Permissions{
		Configure: `^belfry\.(worker|dead)\.`,
		Write:     `^belfry\.(worker\.|dead\.|results$|retry$|logs$)`,
		Read:      `^belfry\.(worker\.|dead\.|queue\.|control$)`,
	})
	n.work(worker.Config{URL: narrow}, func(context.Context, *anyTask) error { return errors.New("no") })
	n.awaitLog("waiting for a trigger node")
	require.NoError(t, n.conn.DeclareResults())
	n.awaitLog("subscribing again")
	n.start()
	n.dispatch(task("a", func(m *schemas.Task) { m.Crashes = 2 }))
	n.awaitLog("publishing failed")
	assert.Empty(t, n.reports("a"), "no report goes before its retry")

	require.NoError(t, n.conn.DeclareShared())
	assert.Equal(t, 3, n.awaitReport("a", schemas.Failed).Attempt)
}

func TestAWorkerRestoresWhatIsDeletedUnderIt(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	n.work(worker.Config{}, h.handle)
	n.dispatch(task("before"))
	h.next().result <- worker.Permanent(errors.New("no"))
	n.awaitReport("before", schemas.Failed)
	n.dispatch(task("during"))
	during := h.next()

	raw := n.raw()
	for _, queue := range []string{schemas.WorkQueue(job), schemas.DeadQueue(job), schemas.ResultsQueue} {
		_, err := raw.QueueDelete(queue, false, false, false)
		require.NoError(t, err)
	}
	n.awaitConsumer()
	require.NoError(t, during.ctx.Err(), n.log.String())
	during.result <- worker.Permanent(errors.New("no"))
	assert.Equal(t, "during", n.take(schemas.DeadQueue(job)).MessageId)
	n.await("the results queue", func() bool { return n.queue(schemas.ResultsQueue).Ready > 0 })

	n.start()
	n.awaitReport("during", schemas.Failed)
	n.dispatch(task("after"))
	h.next().result <- nil
	n.awaitReport("after", schemas.Succeeded)
}

func TestAWorkerFollowsAQueueThatIsReplacedAtOnce(t *testing.T) {
	n := newNode(t)
	n.work(worker.Config{Lease: 6 * time.Second}, succeed)
	n.awaitConsumer()
	require.NoError(t, n.conn.DeleteQueue(job))
	n.route(job, job)
	n.dispatch(task("a"))
	assert.Equal(t, 1, n.awaitReport("a", schemas.Succeeded).Attempt)
}
