package node_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

func channel(t *testing.T, s *nodetest.Site) *amqp.Channel {
	conn, err := amqp.Dial(s.AMQP)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	require.NoError(t, err)
	return ch
}

func tap(t *testing.T, ch *amqp.Channel, job string, args amqp.Table) {
	q, err := ch.QueueDeclare("", false, false, true, false, args)
	require.NoError(t, err)
	require.NoError(t, ch.QueueBind(q.Name, "", schemas.JobExchange(job), false, nil))
}

func TestAVanishedTaskIsSentAgainAndABacklogIsNot(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "purged"}, definition.Job{Name: "hidden"}, definition.Job{Name: "backlog"}, definition.Job{Name: "gone"})
	ch := channel(t, s)
	tap(t, ch, "hidden", nil)
	ids := map[string]string{}
	for _, job := range []string{"backlog", "purged", "hidden", "gone"} {
		ids[job] = s.Start(job, byHand)
		s.Await(ids[job], schemas.Queued)
	}
	_, err := s.CancelRun(t.Context(), ids["gone"])
	require.NoError(t, err)
	for _, job := range []string{"purged", "gone"} {
		_, err := ch.QueuePurge(schemas.WorkQueue(job), false)
		require.NoError(t, err)
	}
	_, err = ch.QueueDelete("belfry.queue.hidden", false, false, false)
	require.NoError(t, err)

	awaitDepth(t, s, "belfry.queue.purged", 1)
	awaitDepth(t, s, "belfry.queue.hidden", 1)
	s.Await(ids["gone"], schemas.Cancelled)
	awaitDepth(t, s, "belfry.queue.backlog", 1)
	s.Work("purged", succeed)
	s.Await(ids["purged"], schemas.Succeeded)
}

func TestATaskLostFromABusyQueueIsFoundByTheOnesBehindIt(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "busy", Overlap: "allow"})
	lost := s.Start("busy", byHand)
	s.Await(lost, schemas.Queued)
	ch := channel(t, s)
	// From here on the queue is never empty: new tasks come before the old one is taken.
	s.Define(definition.Job{Name: "busy", Overlap: "allow", Triggers: nodetest.Cron(everySecond)})
	s.AwaitRuns(5, resource.RunQuery{State: "queued"})
	stolen, _, err := ch.Get("belfry.queue.busy", true)
	require.NoError(t, err)
	require.Equal(t, lost, stolen.MessageId)
	s.Work("busy", func(context.Context, *nodetest.Task) error {
		time.Sleep(1100 * time.Millisecond) // The work, slower than the schedule.
		return nil
	}, worker.Concurrency(1))
	s.Await(lost, schemas.Succeeded)
}

func TestMissingTopologyIsMendedOnTheNextRun(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "job"})
	s.Work("job", succeed)
	ch := channel(t, s)
	for _, damage := range []func() error{
		func() error { return ch.ExchangeDelete("belfry.job.job", false, false) },
		func() error {
			return ch.QueueUnbind("belfry.queue.job", "", "belfry.job.job", amqp.Table{schemas.QueueHeader: "job"})
		},
		func() error { _, err := ch.QueueDelete("belfry.queue.job", false, false, false); return err },
		func() error { _, err := ch.QueueDelete(schemas.ResultsQueue, false, false, false); return err },
		func() error { return ch.ExchangeDelete(schemas.ResultsExchange, false, false) },
		func() error { return ch.ExchangeDelete(schemas.ControlExchange, false, false) },
	} {
		s.Await(s.Start("job", byHand), schemas.Succeeded)
		require.NoError(t, damage())
	}
	running := newGate()
	s.Define(definition.Job{Name: "long"})
	s.Worker(worker.Config{Lease: 2 * time.Second}, func(w *worker.Worker) { worker.Handle(w, "long", running.handle) })
	id := s.Start("long", byHand)
	s.Await(id, schemas.Running)
	require.NoError(t, ch.ExchangeDelete(schemas.ControlExchange, false, false))
	_, err := s.CancelRun(t.Context(), id)
	require.NoError(t, err)
	s.Await(id, schemas.Cancelled)
}

func TestOneBadJobHarmsNoOther(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	ch := channel(t, s)
	_, err := ch.QueueDeclare("belfry.queue.clash", true, false, false, false, amqp.Table{"x-queue-type": "classic"})
	require.NoError(t, err)
	s.Define(definition.Job{Name: "clash", Triggers: nodetest.Cron(everySecond)}, definition.Job{Name: "tapped", Triggers: nodetest.Cron(everySecond)},
		definition.Job{Name: "good", Triggers: nodetest.Cron(everySecond)})
	tap(t, ch, "tapped", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
	s.Work("good", succeed)
	s.Work("tapped", succeed)
	s.AwaitRuns(4, resource.RunQuery{Job: "good", State: "succeeded"})
	s.AwaitRuns(4, resource.RunQuery{Job: "tapped", State: "succeeded"})
	s.Until(func(c *assert.CollectT) {
		pending := s.List(resource.RunQuery{Job: "clash", State: "pending"})
		require.Len(c, pending, 1)
		assert.Contains(c, pending[0].Reason, "x-queue-type")
	})
}

func TestRunsAreStoredWhileTheBrokerIsAway(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Stop()
	link := testenv.Proxy(t, s.AMQP)
	s.StartNode(func(c *node.Config) { c.AMQP = link.URL })
	s.Define(definition.Job{Name: "job", Overlap: "allow"})
	link.Cut()
	s.Until(func(c *assert.CollectT) {
		response, err := s.HTTP.Get(s.URL + "/readyz")
		require.NoError(c, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		assert.Equal(c, http.StatusServiceUnavailable, response.StatusCode)
		assert.Contains(c, string(body), "RabbitMQ")
	})
	s.Define(definition.Job{Name: "job", Overlap: "allow", Triggers: nodetest.Cron(everySecond)})
	pending := s.AwaitRuns(2, resource.RunQuery{State: "pending"})
	s.Work("job", succeed)
	link.Restore()
	s.Await(pending[0].ID, schemas.Succeeded)
	s.Await(pending[1].ID, schemas.Succeeded)
}

func TestANodeThatLosesTheBrokerLetsGoOfWhatItWasPublishing(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	link := testenv.Proxy(t, s.AMQP)
	s.StartNode(func(c *node.Config) { c.AMQP = link.URL })
	s.Define(definition.Job{Name: "job", Overlap: "allow"})
	s.Work("job", succeed)
	s.Await(s.Start("job", byHand), schemas.Succeeded)
	link.BlackHole()
	// More batches than it publishes at once.
	const runs = 8
	for range runs {
		s.Start("job", byHand)
	}
	link.Cut()
	s.AwaitRuns(1+runs, resource.RunQuery{State: "succeeded"})
}

func TestADatabaseOutageLosesNoResultAndRestartsNoTask(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Stop()
	link := testenv.Proxy(t, s.DB)
	s.StartNode(func(c *node.Config) { c.DB = link.URL })
	s.Define(definition.Job{Name: "long"}, definition.Job{Name: "ending"})
	long, ending := newGate(), newGate()
	const lease = 3 * time.Second
	s.Worker(worker.Config{Lease: lease, TakeOverAfter: time.Millisecond}, func(w *worker.Worker) {
		worker.Handle(w, "long", long.handle)
		worker.Handle(w, "ending", ending.handle)
	})
	longID, endingID := s.Start("long", byHand), s.Start("ending", byHand)
	s.Await(longID, schemas.Running)
	s.Await(endingID, schemas.Running)

	link.Cut()
	close(ending.release)
	// Enough heartbeats have piled up for the lease to look long over.
	conn, cut := dial(t, s), time.Now()
	s.Until(func(c *assert.CollectT) {
		info, err := conn.Inspect(schemas.ResultsQueue)
		require.NoError(c, err)
		assert.True(c, info.Ready > 10 && time.Since(cut) > 2*lease)
	})
	link.Restore()
	s.Await(endingID, schemas.Succeeded)
	back := time.Now()
	s.Until(func(c *assert.CollectT) {
		nodes, err := s.Nodes(t.Context())
		require.NoError(c, err)
		assert.True(c, len(nodes) == 1 && nodes[0].HeardAt.Sub(back) > lease)
	})
	close(long.release)
	assert.Empty(t, s.Await(longID, schemas.Succeeded).Failures)
	assert.Len(t, long.started, 1)
}

func TestATakenOverTaskMovesWhenItsWorkerGoesSilent(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "long"})
	link := testenv.Proxy(t, s.AMQP)
	g := newGate()
	s.Worker(worker.Config{URL: link.URL, Lease: 2 * time.Second, TakeOverAfter: time.Millisecond}, func(w *worker.Worker) { worker.Handle(w, "long", g.handle) })
	id := s.Start("long", byHand)
	s.Until(func(c *assert.CollectT) {
		var n int
		require.NoError(c, s.SQL.QueryRow(`SELECT COUNT(*) FROM active_runs WHERE details LIKE '%taken_over%'`).Scan(&n))
		assert.Equal(c, 1, n)
	})
	link.Cut()
	s.Work("long", succeed)
	assert.Error(t, nodetest.Receive(t, g.causes))
	assert.NotEmpty(t, s.Await(id, schemas.Succeeded).Failures)
}

func TestGarbageInTheResultsQueueHoldsUpNothing(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "job"})
	id := s.Start("job", byHand)
	s.Await(id, schemas.Queued)
	for _, body := range []string{
		`not JSON`, `[]`, `{"reports":[{"run_id":"?"}],"tick":"9999-01-01T00:00:00Z"}`, `{"heartbeat":{"sent_at":"0000-01-01T00:00:00Z","started_at":"2027-01-01T00:00:00+24:00"}}`,
		fmt.Sprintf(`{"reports":[{"run_id":%q,"state":"exploded"},{"run_id":%[1]q,"state":"retrying","hop":-4,"epoch":99999999999,"error":"x"}]}`, id),
		fmt.Sprintf(`{"worker":"py","reports":[{"run_id":%q,"state":"running","lease_ms":9000000000000000000,"started_at":"0000-01-01T00:00:00+23:00"}]}`, id),
		fmt.Sprintf(`{"worker":"py","reports":[{"run_id":%q,"state":"succeeded","new_field":1}]}`, id),
	} {
		require.NoError(t, dial(t, s).Publish(t.Context(), broker.Message{Exchange: schemas.ResultsExchange, Body: []byte(body)})[0])
	}
	assert.Equal(t, "py", s.Await(id, schemas.Succeeded).Worker)
	_, err := s.Workers(t.Context())
	assert.NoError(t, err)
}

func TestNodesThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	var starts sync.WaitGroup
	steps := make([]int, 5)
	var version int64
	for i := range steps {
		starts.Go(func() {
			db, err := node.OpenDatabase(t.Context(), env.DB)
			if assert.NoError(t, err) {
				if steps[i] = db.Steps; i == 0 {
					version = db.Version
				}
				db.Close()
			}
		})
	}
	starts.Wait()
	assert.EqualValues(t, version, steps[0]+steps[1]+steps[2]+steps[3]+steps[4])
}

func TestANodeRefusesAVirtualHostThatServesAnotherDatabase(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	n, err := node.Start(t.Context(), node.Config{DB: testenv.New(t).DB, AMQP: s.AMQP, Listen: "127.0.0.1:0", Log: s.Logger()})
	require.NoError(t, err)
	assert.ErrorContains(t, n.Wait(), "serves another Belfry database")
}

func TestRetentionSparesLiveRunsAndDeadLetters(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "brief", Retention: "1ms", Overlap: "allow"}, definition.Job{Name: "kept"})
	s.Work("kept", succeed)
	s.Work("brief", func(_ context.Context, task *nodetest.Task) error {
		if string(task.Args) == "true" {
			return worker.Permanent(assert.AnError)
		}
		return nil
	})
	done, dead, kept := s.Start("brief", resource.Start{Key: "k"}), s.Start("brief", resource.Start{Payload: []byte("true")}), s.Start("kept", resource.Start{At: "2001-01-01"})
	s.Await(done, schemas.Succeeded)
	s.Await(dead, schemas.Failed)
	s.Await(kept, schemas.Succeeded)
	s.Start("brief", resource.Start{Delay: "1h"})
	s.StartNode()
	s.Until(func(c *assert.CollectT) { assert.Len(c, s.List(resource.RunQuery{}), 3) })
	_, err := s.Run(t.Context(), done)
	assert.Equal(t, http.StatusNotFound, nodetest.Status(t, err))
	assert.NotEqual(t, done, s.Start("brief", resource.Start{Key: "k"}), "a key goes with its run")
}

func TestDoctorFindsWorkersInTheWrongPlace(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "invoice", Queue: "billing"})
	s.Work("invoice", succeed)
	s.Until(func(c *assert.CollectT) {
		findings, err := s.Doctor(t.Context())
		require.NoError(c, err)
		text := fmt.Sprint(findings)
		assert.Contains(c, text, `worker.Queue("billing")`)
		assert.Contains(c, text, "belfry.queue.billing has no consumer")
		assert.Contains(c, findings, resource.Finding{Check: "results", Level: resource.Fine, Message: "workers' reports are recorded as they come"})
	})
	workers, err := s.Workers(t.Context())
	require.NoError(t, err)
	stacks, err := s.WorkerStacks(t.Context(), workers[0].ID)
	require.NoError(t, err)
	assert.Contains(t, stacks.Text, "goroutine")
}
