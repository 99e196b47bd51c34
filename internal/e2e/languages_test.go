package e2e_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

// plainSite is a real node with one job, and a plain AMQP channel beside it.
type plainSite struct {
	*testenv.Env
	t       *testing.T
	api     *client.Client
	channel *amqp.Channel
	job     string
}

func newPlainSite(t *testing.T, job definition.Job) plainSite {
	env := testenv.New(t)
	site := rig.Site{Program: testenv.Binary(t, rig.Belfry), DB: env.DB, AMQP: env.AMQP, Log: t.Output()}
	token, err := site.Token("admin")
	require.NoError(t, err)
	node, err := site.StartNode()
	require.NoError(t, err)
	t.Cleanup(node.Kill)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	require.NoError(t, node.WaitReady(ctx))
	api, err := client.New(node.URL, token)
	require.NoError(t, err)
	_, err = api.Apply(ctx, resource.Apply{Documents: []definition.File{{Jobs: []definition.Job{job}}}})
	require.NoError(t, err)

	conn, err := amqp.Dial(env.AMQP)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	s := plainSite{Env: env, t: t, api: api, job: job.Name}
	s.until(func(c *assert.CollectT) {
		s.channel, err = conn.Channel()
		require.NoError(c, err)
		require.NoError(c, s.channel.ExchangeDeclarePassive(schemas.JobExchange(job.Name), amqp.ExchangeHeaders, true, false, false, false, nil))
	})
	return s
}

func (s plainSite) until(assertions func(*assert.CollectT)) {
	s.t.Helper()
	require.EventuallyWithT(s.t, assertions, 2*time.Minute, 50*time.Millisecond)
}

func (s plainSite) start(payload string) string {
	run, err := s.api.StartRun(s.t.Context(), s.job, resource.Start{Payload: json.RawMessage(payload)})
	require.NoError(s.t, err)
	return run.ID
}

func (s plainSite) await(id string, state schemas.State) (run resource.Run) {
	s.t.Helper()
	s.until(func(c *assert.CollectT) {
		var err error
		run, err = s.api.Run(s.t.Context(), id)
		require.NoError(c, err)
		require.Equal(c, state, run.State, run.Reason)
	})
	return run
}

func (s plainSite) take(queue string) (message amqp.Delivery) {
	s.t.Helper()
	s.until(func(c *assert.CollectT) {
		got, ok, err := s.channel.Get(queue, true)
		require.NoError(c, err)
		require.True(c, ok)
		message = got
	})
	return message
}

// listen binds a queue of the test's own to an exchange, with no key and no arguments.
func (s plainSite) listen(exchange string) string {
	queue, err := s.channel.QueueDeclare("", false, false, true, false, nil)
	require.NoError(s.t, err)
	require.NoError(s.t, s.channel.QueueBind(queue.Name, "", exchange, false, nil))
	return queue.Name
}

func TestTheExampleWorkersSpeakTheProtocol(t *testing.T) {
	t.Parallel()
	const examples, jars = "../../worker-kit/examples/", "/usr/share/java/"
	for language, example := range map[string]struct{ packages, command []string }{
		"python": {[]string{"python3-pika"}, []string{"/usr/bin/python3", examples + "python/worker.py"}},
		"java": {
			[]string{"default-jdk-headless", "librabbitmq-client-java", "libgoogle-gson-java", "libslf4j-java"},
			[]string{"java", "-cp", jars + "amqp-client.jar:" + jars + "gson.jar:" + jars + "slf4j-api.jar:" + jars + "slf4j-nop.jar", examples + "java/Worker.java"},
		},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			require.NoError(t, testenv.Install(example.packages...))
			s := newPlainSite(t, definition.Job{Name: "greet", Queue: "desk.front", Retry: &definition.Retry{Attempts: new(3), Backoff: "600ms"}})
			reports := s.listen(schemas.ResultsExchange)
			require.NoError(t, s.channel.Publish("", schemas.WorkQueue("desk.front"), false, false, amqp.Publishing{Body: []byte("no task")}))
			cmd := exec.Command(example.command[0], append(example.command[1:], "greet", "desk.front")...)
			cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "BELFRY_AMQP="+s.AMQP), t.Output(), t.Output()
			worker, err := rig.Start(cmd)
			require.NoError(t, err)
			t.Cleanup(worker.Kill)

			slow := s.start(`{"name": "世界", "seconds": 7}`)
			assert.Contains(t, s.await(slow, schemas.Running).Worker, language)
			assert.JSONEq(t, `{"greeting": "Hello, 世界"}`, string(s.await(slow, schemas.Succeeded).Output))
			assert.GreaterOrEqual(t, s.runningReports(reports), 2, "a long task renews its lease")
			assert.Equal(t, "no task", string(s.take(schemas.DeadQueue("desk.front")).Body))

			retried := s.await(s.start(`{"name": "again", "failures": 2}`), schemas.Succeeded)
			assert.Equal(t, 3, retried.Attempt)
			require.Len(t, retried.Failures, 2)
			assert.GreaterOrEqual(t, retried.StartedAt.Sub(retried.Failures[0].StartedAt), 1800*time.Millisecond, "600ms, and then twice that")

			for payload, want := range map[string]struct {
				attempt int
				reason  string
			}{`{"name": "never", "failures": 9}`: {3, "not this time"}, `{"other": 1}`: {1, "the payload has no name"}} {
				failed := s.await(s.start(payload), schemas.Failed)
				assert.Equal(t, want.attempt, failed.Attempt)
				assert.Contains(t, failed.Reason, want.reason)
				dead := s.take(schemas.DeadQueue("desk.front"))
				assert.Equal(t, failed.ID, dead.MessageId)
				assert.Contains(t, dead.Headers[schemas.ErrorHeader], want.reason)
			}
			job, err := s.api.Job(t.Context(), "greet")
			require.NoError(t, err)
			assert.Equal(t, 1, job.Workers, "its heartbeats list it as a worker of the job")
		})
	}
}

// runningReports counts the running reports before the first success.
func (s plainSite) runningReports(queue string) (n int) {
	for {
		var results schemas.Results
		require.NoError(s.t, json.Unmarshal(s.take(queue).Body, &results))
		for _, report := range results.Reports {
			if report.State == schemas.Succeeded {
				return n
			}
			n++
		}
	}
}

func TestATapAndAConsumerThatNeverReports(t *testing.T) {
	t.Parallel()
	s := newPlainSite(t, definition.Job{Name: "ping", Results: new(false)})
	tap := s.listen(schemas.JobExchange("ping"))
	id := s.start(`{"n": 1}`)
	s.await(id, schemas.Delivered)

	copied, original := s.take(tap), s.take(schemas.WorkQueue("ping"))
	assert.Equal(t, original.Body, copied.Body)
	var task schemas.Task
	require.NoError(t, json.Unmarshal(original.Body, &task))
	assert.Equal(t, id, task.RunID)
	assert.True(t, task.NoResults)
	assert.JSONEq(t, `{"n": 1}`, string(task.Payload))
}
