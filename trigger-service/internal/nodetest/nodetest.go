// Package nodetest runs a real node and real workers inside a test.
package nodetest

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/node"
	worker "github.com/belfry/belfry/worker-kit"
)

// Patience is how long a test waits for something that should happen.
const Patience = 60 * time.Second

// Site is one installation: a database, a virtual host, a node and an admin's client.
type Site struct {
	*testenv.Env
	*client.Client
	T *testing.T
	// URL and Token are those of the client.
	URL, Token string
	// Stop stops the node that the client uses.
	Stop func()
}

// New starts a site that ends with the test.
func New(t *testing.T, adjust ...func(*node.Config)) *Site {
	t.Helper()
	s := &Site{Env: testenv.New(t), T: t}
	db, err := node.OpenDatabase(t.Context(), s.DB)
	require.NoError(t, err)
	defer db.Close()
	token, err := db.CreateToken(t.Context(), resource.NewToken{Name: "tester", Role: resource.Admin})
	require.NoError(t, err)
	s.Token = token.Secret
	s.StartNode(adjust...)
	return s
}

// StartNode starts another node, and turns the client to it.
func (s *Site) StartNode(adjust ...func(*node.Config)) {
	s.T.Helper()
	config := node.Config{DB: s.DB, AMQP: s.AMQP, Listen: "127.0.0.1:0", Version: "test", Log: s.Logger(), Grace: 5 * time.Second}
	for _, fn := range adjust {
		fn(&config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	n, err := node.Start(ctx, config)
	if err != nil {
		cancel()
		require.NoError(s.T, err)
	}
	s.Stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(s.T, n.Wait())
	})
	s.T.Cleanup(s.Stop)
	ready, stop := context.WithTimeout(ctx, Patience)
	defer stop()
	require.NoError(s.T, n.WaitReady(ready))
	s.URL = n.URL()
	s.Client = s.ClientFor(s.Token)
}

// Logger writes to the test's output.
func (s *Site) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(s.T.Output(), nil)) }

// ClientFor is a client with another token.
func (s *Site) ClientFor(secret string) *client.Client {
	c, err := client.New(s.URL, secret)
	require.NoError(s.T, err)
	s.T.Cleanup(c.HTTP.CloseIdleConnections)
	return c
}

// As makes a token and a client that uses it.
func (s *Site) As(token resource.NewToken) *client.Client {
	s.T.Helper()
	made, err := s.CreateToken(s.T.Context(), token)
	require.NoError(s.T, err)
	return s.ClientFor(made.Secret)
}

// Define creates or replaces jobs.
func (s *Site) Define(jobs ...definition.Job) {
	s.T.Helper()
	for _, j := range jobs {
		_, err := s.PutJob(s.T.Context(), j, resource.Condition{})
		require.NoError(s.T, err)
	}
}

// Cron is a list of one trigger, named main.
func Cron(expression string) []definition.Trigger {
	return []definition.Trigger{{Name: "main", Schedule: definition.Schedule{Cron: expression}}}
}

// Task is a task whose payload is left as it came.
type Task = worker.Task[json.RawMessage]

// Work starts a worker with one handler, and returns the function that stops it.
func (s *Site) Work(job string, handler func(context.Context, *Task) error, options ...worker.Option) (stop func()) {
	return s.Worker(worker.Config{}, func(w *worker.Worker) { worker.Handle(w, job, handler, options...) })
}

// Worker starts a worker, and returns the function that stops it.
func (s *Site) Worker(config worker.Config, register func(*worker.Worker)) (stop func()) {
	s.T.Helper()
	config.URL, config.Logger, config.Grace = cmp.Or(config.URL, s.AMQP), s.Logger(), cmp.Or(config.Grace, 100*time.Millisecond)
	w, err := worker.New(config)
	require.NoError(s.T, err)
	register(w)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(s.T, <-ended)
	})
	s.T.Cleanup(stop)
	return stop
}

// Start starts a run by hand and returns its id.
func (s *Site) Start(job string, start resource.Start) string {
	s.T.Helper()
	run, err := s.StartRun(s.T.Context(), job, start)
	require.NoError(s.T, err)
	return run.ID
}

// Await waits for a run to be in a state.
func (s *Site) Await(id string, state schemas.State) (run resource.Run) {
	s.T.Helper()
	s.Until(func(c *assert.CollectT) {
		var err error
		run, err = s.Run(s.T.Context(), id)
		require.NoError(c, err)
		assert.Equal(c, state, run.State, run.Reason)
	})
	return run
}

// AwaitRuns waits for at least n runs to match, and returns them oldest first.
func (s *Site) AwaitRuns(n int, q resource.RunQuery) (runs []resource.Run) {
	s.T.Helper()
	s.Until(func(c *assert.CollectT) {
		runs = s.list(c, q)
		assert.GreaterOrEqual(c, len(runs), n, "runs that match %+v", q)
	})
	return runs
}

// List returns the runs that match, oldest first.
func (s *Site) List(q resource.RunQuery) []resource.Run { return s.list(s.T, q) }

func (s *Site) list(t require.TestingT, q resource.RunQuery) []resource.Run {
	var runs []resource.Run
	for run, err := range client.All(func(p resource.Paging) (resource.Page[resource.Run], error) {
		q.Paging = p
		return s.Runs(s.T.Context(), q)
	}) {
		require.NoError(t, err)
		runs = append(runs, run)
	}
	slices.Reverse(runs)
	return runs
}

// Until waits for the assertions to hold.
func (s *Site) Until(assertions func(*assert.CollectT)) {
	s.T.Helper()
	require.EventuallyWithT(s.T, assertions, Patience, 25*time.Millisecond)
}

// Exec changes the database behind the node's back.
func (s *Site) Exec(statement string, args ...any) {
	s.T.Helper()
	_, err := s.SQL.ExecContext(s.T.Context(), statement, args...)
	require.NoError(s.T, err)
}

// Receive waits for a value.
func Receive[T any](t *testing.T, values <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(Patience):
		require.FailNow(t, "nothing came")
	}
	return value
}

// Status is the HTTP status of a refusal, or 200 for no error.
func Status(t *testing.T, err error) int {
	t.Helper()
	if err == nil {
		return http.StatusOK
	}
	var refusal *resource.Error
	require.ErrorAs(t, err, &refusal)
	return refusal.Status
}
