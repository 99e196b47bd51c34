package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

func TestATaskReachesItsHandlerAndItsResultComesBack(t *testing.T) {
	n := newNode(t)
	type args struct {
		ID   any
		Note string
	}
	got := make(chan worker.Task[args], 1)
	w := n.worker(worker.Config{})
	worker.Handle(w, job, func(_ context.Context, task *worker.Task[args]) error {
		got <- *task
		return task.SetOutput(map[string]any{"id": task.Args.ID, "note": task.Args.Note})
	})
	slot := time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)
	n.dispatch(task("a", func(m *schemas.Task) {
		m.Epoch, m.Trigger, m.Owner, m.ScheduledAt, m.PreviousAt = 2, "nightly", "shop-7", slot, slot.Add(-time.Hour)
		m.Payload = json.RawMessage(`{"id": 9007199254740993, "note": "<🔔>"}`)
	}))
	p := n.run(w)

	assert.EqualExportedValues(t, worker.Task[args]{Args: args{json.Number("9007199254740993"), "<🔔>"}, Meta: worker.Meta{
		RunID: "a", Shards: 1, Job: job, Trigger: "nightly", Owner: "shop-7", ScheduledAt: slot, PreviousAt: slot.Add(-time.Hour), Attempt: 1, MaxAttempts: 3,
	}}, receive(t, got))
	report := n.awaitReport("a", schemas.Succeeded)
	assert.Equal(t, schemas.Copy{RunID: "a", Epoch: 2}, report.Copy)
	assert.Equal(t, `{"id":9007199254740993,"note":"<🔔>"}`, string(report.Output))
	assert.WithinRange(t, report.StartedAt, time.Now().Add(-patience), report.FinishedAt)
	n.finish(p)
	assert.NotContains(t, n.log.String(), "run_id=a", "a success is not logged")
}

func TestReportsShareMessagesOfBoundedSize(t *testing.T) {
	n := newNode(t)
	const count = 200
	var arrived atomic.Int32
	together := make(chan struct{})
	p := n.work(worker.Config{}, func(_ context.Context, task *anyTask) error {
		if arrived.Add(1) == count {
			close(together)
		}
		<-together
		return task.SetOutput(strings.Repeat("x", 5000))
	}, worker.Concurrency(count))
	var tasks []schemas.Task
	for i := range count {
		tasks = append(tasks, task(fmt.Sprint(i)))
	}
	n.dispatch(tasks...)
	receive(t, together)
	n.finish(p)

	successes, messages := 0, 0
	for _, results := range n.received() {
		size := 0
		for _, r := range results.Reports {
			if r.State == schemas.Succeeded {
				successes++
				size += len(r.Output)
			}
		}
		assert.LessOrEqual(t, size, 256<<10)
		messages += min(size, 1)
	}
	assert.Equal(t, count, successes)
	assert.Less(t, messages, count/2)
}

func TestAFailingTaskGetsExactlyItsAttemptsAndOneDeadLetter(t *testing.T) {
	n := newNode(t)
	var calls atomic.Int32
	p := n.work(worker.Config{}, func(_ context.Context, task *anyTask) error {
		calls.Add(1)
		return fmt.Errorf("attempt %d broke", task.Attempt)
	})
	// RabbitMQ 4 would drop a message after 20 deliveries.
	limits := map[string]int{"three": 3, "many": 25}
	for id, attempts := range limits {
		n.dispatch(task(id, func(m *schemas.Task) { m.Retry.Attempts = attempts }))
	}
	for id, attempts := range limits {
		n.awaitReport(id, schemas.Failed)
		reports := n.reports(id)
		require.Len(t, reports, attempts)
		for _, r := range reports {
			assert.Equal(t, r.Hop+1, r.Attempt)
			assert.Equal(t, fmt.Sprintf("attempt %d broke", r.Attempt), r.Error)
			if r.Attempt < attempts {
				assert.Equal(t, schemas.Retrying, r.State)
				assert.Equal(t, r.Attempt+1, r.NextAttempt)
				assert.GreaterOrEqual(t, r.DelayMS, int64(100))
			}
		}
	}
	n.finish(p)
	assert.EqualValues(t, 28, calls.Load())
	assert.Equal(t, 2, n.queue(schemas.DeadQueue(job)).Ready)
}

func TestARepublishedTaskKeepsWhatTheKitDoesNotKnow(t *testing.T) {
	n := newNode(t)
	const payload = `{ "n": 1.50, "text": "<\u00e9>" }`
	seen := make(chan string, 2)
	n.work(worker.Config{}, func(_ context.Context, task *anyTask) error {
		seen <- string(task.Args)
		return errors.New("no")
	})
	message := taskMessage(job, job, "a/7", []byte(`{"schema":1,"run_id":"a","job":"`+job+`","attempt":1,
		"retry":{"attempts":2,"backoff_ms":1,"curve":"new"},"novel":[18446744073709551615],"payload":`+payload+`}`))
	message.Headers["x-custom"] = "stale"
	n.publish(message)

	dead := n.take(schemas.DeadQueue(job))
	assert.Equal(t, "a/7", dead.MessageId)
	assert.Equal(t, amqp.Persistent, dead.DeliveryMode)
	assert.Equal(t, "no", dead.Headers[schemas.ErrorHeader])
	assert.NotContains(t, dead.Headers, "x-custom")
	assert.NotContains(t, dead.Headers, "x-death")
	for _, kept := range []string{`"novel":[18446744073709551615]`, `"curve":"new"`, `"hop":1`, `"attempt":2`} {
		assert.Contains(t, string(dead.Body), kept)
	}
	assert.Equal(t, []string{payload, payload}, []string{receive(t, seen), receive(t, seen)})
}

func TestAShortDelayDoesNotWaitBehindALongOne(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	n.work(worker.Config{}, h.handle)
	n.dispatch(task("long"))
	h.next().result <- worker.Snooze(time.Hour)
	long := n.awaitReport("long", schemas.Retrying)
	assert.Equal(t, time.Hour.Milliseconds(), long.DelayMS)
	assert.Empty(t, long.Error)

	n.dispatch(task("short"))
	first := h.next()
	snoozedAt := time.Now()
	first.result <- worker.Snooze(700 * time.Millisecond)
	second := h.next()
	assert.Equal(t, "short", second.RunID)
	assert.Equal(t, 1, second.Attempt, "a snooze uses no attempt")
	assert.GreaterOrEqual(t, time.Since(snoozedAt), 700*time.Millisecond)
}

func TestATaskThatIsBackTooSoonIsParkedAgain(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	n.work(worker.Config{}, h.handle)
	notBefore := time.Now().Add(3 * time.Second)
	n.dispatch(task("a", func(m *schemas.Task) { m.NotBefore = notBefore }))
	assert.Equal(t, 1, h.next().Attempt)
	assert.False(t, time.Now().Before(notBefore))
}

func TestARetryReturnsOnlyToItsOwnQueue(t *testing.T) {
	n := newNode(t)
	tap := n.raw()
	_, err := tap.QueueDeclare("tap", true, false, false, false, nil)
	require.NoError(t, err)
	require.NoError(t, tap.QueueBind("tap", "", schemas.JobExchange(job), false, nil))
	n.route("other", "other")
	n.work(worker.Config{}, func(context.Context, *anyTask) error { return errors.New("no") })
	n.dispatch(task("a"))
	assert.Equal(t, 3, n.awaitReport("a", schemas.Failed).Attempt)
	assert.Equal(t, 1, n.queue("tap").Ready)
	assert.Zero(t, n.queue(schemas.WorkQueue("other")).Ready)
}

func TestHopelessTasksAreDeadLetteredWithTheReason(t *testing.T) {
	n := newNode(t)
	w := n.worker(worker.Config{})
	worker.Handle(w, job, func(_ context.Context, task *worker.Task[string]) error {
		if task.Args == "verbose" {
			return worker.Permanent(errors.New(strings.Repeat("\"🔔\xff\n", 30_000)))
		}
		_ = task.SetOutput(strings.Repeat("x", schemas.MaxOutput))
		return nil
	})
	p := n.run(w)
	body := func(id, rest string) string {
		return `{"run_id":"` + id + `","epoch":4,"job":"` + job + `","retry":{"attempts":5},` + rest + `}`
	}
	for _, c := range []struct {
		id, body, reason string
		epoch            int
	}{
		{"garbage", "\x00not JSON", "the task does not decode", 0},
		{"nameless", `{}`, "run_id and job are required", 0},
		{"mistyped", body("mistyped", `"scheduled_at":5`), "the task does not decode", 4},
		{"future", body("future", `"schema":2`), "schema version 2", 4},
		{"payload", body("payload", `"payload":5`), "the payload does not decode", 4},
		{"verbose", body("verbose", `"payload":"verbose"`), "\"🔔\uFFFD\n", 4},
		{"output", body("output", `"payload":"big"`), "the output is 65538 bytes of JSON; the limit is 65536", 4},
	} {
		n.publish(taskMessage(job, job, c.id, []byte(c.body)))
		report := n.awaitReport(c.id, schemas.Failed)
		assert.Contains(t, report.Error, c.reason)
		assert.Equal(t, c.epoch, report.Epoch, c.id)
		assert.Equal(t, 1, report.Attempt)
		assert.LessOrEqual(t, len(report.Error), schemas.MaxError)
		assert.True(t, utf8.ValidString(report.Error))
		dead := n.take(schemas.DeadQueue(job))
		assert.Equal(t, c.body, string(dead.Body))
		assert.Equal(t, report.Error, dead.Headers[schemas.ErrorHeader])
	}
	n.publish(taskMessage(job, job, "", []byte("anonymous")))
	assert.Equal(t, "anonymous", string(n.take(schemas.DeadQueue(job)).Body))
	n.finish(p)
	assert.Empty(t, n.reports(""))
}

func TestJobsShareAQueueAndOneWithNoHandlerIsPutOffWithinABound(t *testing.T) {
	n := newNode(t)
	n.route("sibling", job)
	n.route("stranger", job)
	w := n.worker(worker.Config{})
	for _, name := range []string{job, "sibling"} {
		worker.Handle(w, name, func(_ context.Context, task *anyTask) error { return task.SetOutput(name) }, worker.Queue(job))
	}
	n.run(w)
	n.dispatch(task("own"), task("sibling", func(m *schemas.Task) { m.Job = "sibling" }),
		task("new", func(m *schemas.Task) { m.Job = "stranger" }),
		task("old", func(m *schemas.Task) { m.Job, m.Deferrals = "stranger", 60 }))

	assert.JSONEq(t, `"`+job+`"`, string(n.awaitReport("own", schemas.Succeeded).Output))
	assert.JSONEq(t, `"sibling"`, string(n.awaitReport("sibling", schemas.Succeeded).Output))
	assert.Contains(t, n.awaitReport("old", schemas.Failed).Error, `a handler for the job "stranger"`)
	n.await("two snoozes", func() bool { return len(n.reports("new")) >= 2 })
	second := n.reports("new")[1]
	assert.Equal(t, []any{schemas.Retrying, 1, int64(500)}, []any{second.State, second.NextAttempt, second.DelayMS})
}

func TestOnlyARunThatNeverStartedExpires(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	p := n.work(worker.Config{}, h.handle)
	n.dispatch(task("stale", func(m *schemas.Task) { m.ExpiresAt = time.Now().Add(-time.Minute) }))
	n.awaitReport("stale", schemas.Expired)

	expiry := time.Now().Add(4 * time.Second)
	n.dispatch(task("fresh", func(m *schemas.Task) { m.ExpiresAt = expiry }))
	first := h.next()
	assert.Equal(t, "fresh", first.RunID)
	first.result <- worker.Snooze(time.Until(expiry) + time.Millisecond)
	h.next().result <- nil
	n.awaitReport("fresh", schemas.Succeeded)
	n.finish(p)
	assert.Zero(t, n.queue(schemas.DeadQueue(job)).Ready)
}

func TestAnEarlyTaskIsHeldUntilItsTimeButNoLongerThanItsLead(t *testing.T) {
	n := newNode(t)
	p := n.work(worker.Config{}, succeed)
	n.awaitConsumer()
	sent := time.Now()
	early := func(id string, in, lead time.Duration) schemas.Task {
		return task(id, func(m *schemas.Task) { m.ScheduledAt, m.HoldMS = sent.Add(in), lead.Milliseconds() })
	}
	n.dispatch(early("cancelled", time.Hour, time.Hour), early("left", time.Hour, time.Hour),
		early("punctual", time.Second, time.Hour), early("skewed", time.Hour, time.Second))
	for _, id := range []string{"punctual", "skewed"} {
		assert.False(t, n.awaitReport(id, schemas.Succeeded).StartedAt.Before(sent.Add(time.Second)), id)
	}
	n.control(schemas.Control{Cancel: []schemas.Copy{{RunID: "cancelled"}}})
	assert.Zero(t, n.awaitReport("cancelled", schemas.Cancelled).StartedAt)

	require.NoError(t, n.conn.DeclareShared())
	require.NoError(t, p.stop())
	assert.Contains(t, string(n.take(schemas.WorkQueue(job)).Body), `"hold_ms":3600000`, "the next worker holds it too")
}

func TestATaskWithNoResultsIsRetriedAndDeadLetteredInSilence(t *testing.T) {
	n := newNode(t)
	p := n.work(worker.Config{}, func(ctx context.Context, _ *anyTask) error {
		<-ctx.Done()
		return ctx.Err()
	})
	n.dispatch(task("a", func(m *schemas.Task) { m.NoResults, m.TimeoutMS = true, 200 }))
	assert.Contains(t, string(n.take(schemas.DeadQueue(job)).Body), `"attempt":3`)
	n.finish(p)
	for _, results := range n.received() {
		assert.Empty(t, results.Reports)
	}
}

func TestATimedOutHandlerIsWaitedForAndKeepsItsSlot(t *testing.T) {
	n := newNode(t)
	h := newPuppet(t)
	n.work(worker.Config{Lease: 600 * time.Millisecond}, h.handle, worker.Concurrency(1))
	n.dispatch(task("slow", func(m *schemas.Task) { m.TimeoutMS = 50 }), task("next", func(m *schemas.Task) { m.TimeoutMS = 50 }))
	slow := h.next()
	require.ErrorIs(t, slow.cause(t), worker.ErrTimeout)
	n.awaitLog("ignores its context")
	n.awaitRunning("slow", 2)
	assert.EqualValues(t, 600, n.reports("slow", schemas.Running)[0].LeaseMS)
	assert.Empty(t, n.reports("slow"))
	assert.Empty(t, h.calls)
	assert.Equal(t, 1, n.queue(schemas.WorkQueue(job)).Ready, "prefetch is no larger than concurrency")

	slow.result <- slow.ctx.Err()
	assert.Contains(t, n.awaitReport("slow", schemas.Retrying).Error, "timed out after 50ms")
	late := h.next()
	require.ErrorIs(t, late.cause(t), worker.ErrTimeout)
	late.result <- nil
	n.awaitReport("next", schemas.Succeeded)
}
