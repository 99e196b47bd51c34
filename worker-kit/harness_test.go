package worker_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

const (
	job = "orders.close"
	// patience only bounds a test that is failing.
	patience = 40 * time.Second
)

type anyTask = worker.Task[json.RawMessage]

func TestMain(m *testing.M) {
	if url := os.Getenv(childVariable); url != "" {
		childMain(url)
	}
	// These tests mostly wait, so there is no reason to stop at one for each core.
	_ = flag.Set("test.parallel", "16")
	testenv.Main(m, func() error {
		http.DefaultClient.CloseIdleConnections()
		return goleak.Find()
	})
}

// node plays a trigger node: it dispatches tasks, reads results and sends control messages.
type node struct {
	t    *testing.T
	env  *testenv.Env
	url  string
	conn *broker.Conn
	log  syncBuffer

	mu      sync.Mutex
	results []schemas.Results
	// onHello is what the node says to a worker that connects.
	onHello *schemas.Control
}

// newNode declares the topology of one job in a fresh virtual host, and listens.
func newNode(t *testing.T) *node {
	n := absentNode(t)
	n.start()
	return n
}

// absentNode has declared nothing yet.
func absentNode(t *testing.T) *node {
	t.Parallel()
	env := testenv.New(t)
	n := &node{t: t, env: env, url: env.AMQP}
	n.connect()
	return n
}

// privateNode has a broker of its own to break.
func privateNode(t *testing.T, adjust ...func(*launcher.Options)) (*node, *launcher.RabbitMQ) {
	t.Parallel()
	servers := testenv.Private(t, adjust...)
	servers.MySQL.Kill()
	n := &node{t: t, url: servers.RabbitMQ.URL}
	n.connect()
	n.start()
	return n, servers.RabbitMQ
}

func (n *node) connect() {
	b, err := broker.New(n.url)
	require.NoError(n.t, err)
	n.conn, err = b.Dial(n.t.Context(), broker.Role{Name: "node"})
	require.NoError(n.t, err)
	n.t.Cleanup(n.conn.Close)
	n.answerHello(&schemas.Control{Welcome: true})
}

// start leaves the retry queues, which are slow to make, to a worker that needs them.
func (n *node) start() {
	require.NoError(n.t, n.conn.DeclareResults())
	n.route(job, job)
	n.listen()
}

func (n *node) route(job, queue string) {
	require.NoError(n.t, n.conn.DeclareRoute(broker.Route{Job: job, Queue: queue}))
}

func (n *node) listen() {
	conn := n.conn
	channel, err := conn.Channel()
	require.NoError(n.t, err)
	consumer, err := channel.Consume(schemas.ResultsQueue, 1000)
	require.NoError(n.t, err)
	go func() {
		for d := range consumer.Deliveries {
			var results schemas.Results
			if err := json.Unmarshal(d.Body, &results); err != nil {
				panic(fmt.Sprintf("the worker sent bad JSON: %v: %s", err, d.Body))
			}
			n.mu.Lock()
			n.results = append(n.results, results)
			answer := n.onHello
			n.mu.Unlock()
			_ = d.Ack()
			if results.Heartbeat != nil && results.Heartbeat.Hello && answer != nil {
				conn.Publish(context.Background(), controlMessage(schemas.WorkerKey(results.Worker), *answer))
			}
		}
	}()
}

func (n *node) answerHello(answer *schemas.Control) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.onHello = answer
}

func controlMessage(key string, control schemas.Control) broker.Message {
	control.Schema = 1
	body, _ := json.Marshal(control)
	return broker.Message{Exchange: schemas.ControlExchange, Key: key, Body: body, Notice: true}
}

func (n *node) control(control schemas.Control) {
	n.publish(controlMessage(schemas.QueueKey(job), control))
}

// sync returns once the worker has obeyed every control message so far.
func (n *node) sync() string {
	answers := func() (stacks []string) {
		for _, r := range n.received() {
			if r.Stacks != "" {
				stacks = append(stacks, r.Stacks)
			}
		}
		return stacks
	}
	before := len(answers())
	n.control(schemas.Control{Stacks: true})
	n.await("stacks", func() bool { return len(answers()) > before })
	return answers()[before]
}

func (n *node) publish(messages ...broker.Message) {
	n.t.Helper()
	for _, err := range n.conn.Publish(n.t.Context(), messages...) {
		require.NoError(n.t, err)
	}
}

func task(id string, adjust ...func(*schemas.Task)) schemas.Task {
	t := schemas.Task{
		Schema: 1, Copy: schemas.Copy{RunID: id}, Job: job, ScheduledAt: time.Now().UTC(),
		Attempt: 1, Retry: schemas.Retry{Attempts: 3, BackoffMS: 100, MaxBackoffMS: 100},
	}
	for _, a := range adjust {
		a(&t)
	}
	return t
}

func taskMessage(job, queue, id string, body []byte) broker.Message {
	return broker.Message{Exchange: schemas.JobExchange(job), ID: id, Body: body, Headers: map[string]any{schemas.QueueHeader: queue}}
}

func (n *node) dispatch(tasks ...schemas.Task) { n.dispatchTo(job, tasks...) }

func (n *node) dispatchTo(queue string, tasks ...schemas.Task) {
	n.t.Helper()
	var messages []broker.Message
	for _, t := range tasks {
		body, err := json.Marshal(t)
		require.NoError(n.t, err)
		messages = append(messages, taskMessage(t.Job, queue, t.MessageID(), body))
	}
	n.publish(messages...)
}

func (n *node) received() []schemas.Results {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.results)
}

// reports gives the reports of a run or part in the given states, or all but the running ones.
func (n *node) reports(id string, states ...schemas.State) (found []schemas.Report) {
	for _, results := range n.received() {
		for _, r := range results.Reports {
			if r.MessageID() == id && (slices.Contains(states, r.State) || len(states) == 0 && r.State != schemas.Running) {
				found = append(found, r)
			}
		}
	}
	return found
}

func (n *node) heartbeats(match func(schemas.Heartbeat) bool) (found []schemas.Results) {
	for _, results := range n.received() {
		if results.Heartbeat != nil && match(*results.Heartbeat) {
			found = append(found, results)
		}
	}
	return found
}

func hello(b schemas.Heartbeat) bool   { return b.Hello }
func goodbye(b schemas.Heartbeat) bool { return b.Goodbye }

func (n *node) await(what string, done func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("gave up waiting for %s; the worker logged:\n%s", what, n.log.String())
		}
	}
}

func (n *node) awaitReport(id string, state schemas.State) schemas.Report {
	n.t.Helper()
	n.await(fmt.Sprintf("%s to be %s", id, state), func() bool { return len(n.reports(id, state)) > 0 })
	return n.reports(id, state)[0]
}

// awaitRunning waits for count more running reports, which is how a test lets time pass.
func (n *node) awaitRunning(id string, count int) {
	n.t.Helper()
	want := len(n.reports(id, schemas.Running)) + count
	n.await(id+" to keep running", func() bool { return len(n.reports(id, schemas.Running)) >= want })
}

func (n *node) awaitTakeOver(id string) {
	n.t.Helper()
	n.await(id+" to be taken over", func() bool {
		// The ack goes out between the first such report and the second.
		return len(slices.DeleteFunc(n.reports(id, schemas.Running), func(r schemas.Report) bool { return !r.TakenOver })) >= 2
	})
}

func (n *node) awaitLog(text string) {
	n.t.Helper()
	n.await("a log line with "+text, func() bool { return strings.Contains(n.log.String(), text) })
}

func (n *node) queue(name string) broker.QueueInfo {
	info, err := n.conn.Inspect(name)
	if !broker.IsNotFound(err) {
		require.NoError(n.t, err)
	}
	return info
}

func (n *node) awaitConsumer() {
	n.t.Helper()
	n.await("a consumer", func() bool { return n.queue(schemas.WorkQueue(job)).Consumers == 1 })
}

// raw gives a channel for what no node does.
func (n *node) raw() *amqp.Channel {
	conn, err := amqp.Dial(n.url)
	require.NoError(n.t, err)
	n.t.Cleanup(func() { conn.Close() })
	channel, err := conn.Channel()
	require.NoError(n.t, err)
	return channel
}

// take removes the next message from a queue.
func (n *node) take(queue string) amqp.Delivery {
	n.t.Helper()
	n.await("a message in "+queue, func() bool { return n.queue(queue).Ready > 0 })
	d, ok, err := n.raw().Get(queue, true)
	require.NoError(n.t, err)
	require.True(n.t, ok)
	return d
}

// holdAndVanish takes the next task as a worker would, and is gone before it acks.
func (n *node) holdAndVanish() {
	channel := n.raw()
	_, ok, err := channel.Get(schemas.WorkQueue(job), false)
	require.NoError(n.t, err)
	require.True(n.t, ok)
	require.NoError(n.t, channel.Close())
}

// finish stops the worker, waits for all that it sent, and checks that it left nothing in the queue.
func (n *node) finish(w *process) {
	n.t.Helper()
	before := len(n.heartbeats(goodbye))
	require.NoError(n.t, w.stop())
	n.await("a goodbye", func() bool { return len(n.heartbeats(goodbye)) > before })
	require.Zero(n.t, n.queue(schemas.WorkQueue(job)).Ready, "tasks left in the queue")
}

func (n *node) worker(config worker.Config) *worker.Worker {
	if config.URL == "" {
		config.URL = n.url
	}
	config.Logger = slog.New(slog.NewTextHandler(&n.log, nil))
	w, err := worker.New(config)
	require.NoError(n.t, err)
	return w
}

// work runs a worker with one handler.
func (n *node) work(config worker.Config, handler worker.Handler, options ...worker.Option) *process {
	w := n.worker(config)
	worker.Handle(w, job, handler, options...)
	return n.run(w)
}

type process struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (n *node) run(w *worker.Worker) *process {
	ctx, cancel := context.WithCancel(n.t.Context())
	p := &process{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.err = w.Run(ctx)
	}()
	n.t.Cleanup(func() { _ = p.stop() })
	return p
}

func (p *process) stop() error {
	p.cancel()
	<-p.done
	return p.err
}

// puppet is a handler whose every call waits for the test to say how it ends.
type puppet struct {
	t     *testing.T
	calls chan *call
}

type call struct {
	*anyTask
	ctx    context.Context
	result chan error
}

func newPuppet(t *testing.T) *puppet { return &puppet{t: t, calls: make(chan *call, 100)} }

func (p *puppet) handle(ctx context.Context, task *anyTask) error {
	c := &call{anyTask: task, ctx: ctx, result: make(chan error, 1)}
	p.calls <- c
	select {
	case err := <-c.result:
		return err
	case <-p.t.Context().Done():
		return nil
	}
}

func (p *puppet) next() *call {
	p.t.Helper()
	return receive(p.t, p.calls)
}

// cause waits for the call's context to end.
func (c *call) cause(t *testing.T) error {
	t.Helper()
	receive(t, c.ctx.Done())
	return context.Cause(c.ctx)
}

func receive[T any](t *testing.T, ch <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return value
}

func succeed(context.Context, *anyTask) error { return nil }

func states(reports []schemas.Report) (list []schemas.State) {
	for _, r := range reports {
		list = append(list, r.State)
	}
	return list
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
