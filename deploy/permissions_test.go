package deploy_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	worker "github.com/belfry/belfry/worker-kit"
)

const permissions = "rabbitmq/permissions.sh"

// brokerLogin makes a user with only what the script grants.
func brokerLogin(t *testing.T, env *testenv.Env, role string, team ...string) string {
	t.Helper()
	login := env.User(testenv.Permissions{})
	u, err := url.Parse(login)
	require.NoError(t, err)
	definitions := run(t, exec.Command(permissions, append([]string{role, env.Name, u.User.Username()}, team...)...))
	env.API("POST", "definitions", json.RawMessage(definitions), nil)
	return login
}

// databaseLogin makes a user with only what the manual grants.
func databaseLogin(t *testing.T, env *testenv.Env) string {
	t.Helper()
	user, password := env.Name+"@'127.0.0.1'", rand.Text()
	privileges := find(t, read(t, manual), `GRANT (.+) ON belfry\.\*`)
	for _, statement := range []string{
		"CREATE USER " + user + " IDENTIFIED BY '" + password + "'",
		"GRANT " + privileges + " ON " + env.Name + ".* TO " + user,
	} {
		_, err := env.SQL.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	t.Cleanup(func() {
		_, err := env.SQL.Exec("DROP USER " + user)
		assert.NoError(t, err)
	})
	u, err := url.Parse(env.DB)
	require.NoError(t, err)
	u.User = url.UserPassword(env.Name, password)
	return u.String()
}

func installWithLeastRights(t *testing.T, env *testenv.Env) *installation {
	t.Helper()
	return install(t, testenv.Binary(t, rig.Belfry), databaseLogin(t, env), brokerLogin(t, env, "node"))
}

func dial(t *testing.T, login string) *broker.Conn {
	t.Helper()
	b, err := broker.New(login)
	require.NoError(t, err)
	var conn *broker.Conn
	// One try may time out on a busy machine.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		conn, err = b.Dial(t.Context(), broker.Role{Name: t.Name()})
		require.NoError(c, err)
	}, patience, poll)
	t.Cleanup(conn.Close)
	return conn
}

func awaitDepth(t *testing.T, conn *broker.Conn, queue string, depth int) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		info, err := conn.Inspect(queue)
		require.NoError(c, err)
		require.Equal(c, depth, info.Ready)
	}, patience, poll)
}

func TestTheLeastRightsAreEnough(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	in, team, admin := installWithLeastRights(t, env), brokerLogin(t, env, "team", "billing"), dial(t, env.AMQP)
	soon := &definition.Retry{Attempts: new(2), Backoff: "250ms"}
	in.define(
		definition.Job{Name: "billing.hello", Queue: "billing", Events: true},
		definition.Job{Name: "billing.flaky", Retry: soon},
		definition.Job{Name: "billing.doomed", Retry: soon},
		definition.Job{Name: "billing.endless"},
		definition.Job{Name: "billing.flush", Retry: soon, Routing: "broadcast"},
	)

	type task = worker.Task[json.RawMessage]
	// A node's recovery would hide a retry that the worker could not publish.
	var complaints complaintCounter
	flaky := func(_ context.Context, task *task) error {
		if task.Attempt == 1 {
			return assert.AnError
		}
		return nil
	}
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	for range 2 {
		w, err := worker.New(worker.Config{URL: team, Grace: time.Millisecond, Logger: slog.New(slog.NewTextHandler(&complaints, nil))})
		require.NoError(t, err)
		worker.Handle(w, "billing.hello", func(_ context.Context, task *task) error { task.Log().Info("hello"); return nil }, worker.Queue("billing"))
		worker.Handle(w, "billing.flaky", flaky)
		worker.Handle(w, "billing.flush", flaky)
		worker.Handle(w, "billing.doomed", func(context.Context, *task) error { return assert.AnError })
		worker.Handle(w, "billing.endless", func(ctx context.Context, _ *task) error { <-ctx.Done(); return ctx.Err() })
		workers.Go(func() { assert.NoError(t, w.Run(t.Context())) })
	}

	conn := dial(t, team)
	require.NoError(t, conn.DeclareSubscription("billing.audit", []string{schemas.EventKey("*", "billing.#")}))

	hello := in.await(in.begin("billing.hello"), schemas.Succeeded)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		log, err := in.Client.Log(t.Context(), hello.ID, "")
		require.NoError(c, err)
		require.Len(c, log.Lines, 1)
		require.Contains(c, log.Lines[0].Text, "hello")
	}, patience, poll, "logs")
	awaitDepth(t, admin, schemas.SubscriptionQueue("billing.audit"), 1)

	assert.Equal(t, 2, in.await(in.begin("billing.flaky"), schemas.Succeeded).Attempt, "retry")

	doomed := in.await(in.begin("billing.doomed"), schemas.Failed)
	awaitDepth(t, admin, schemas.DeadQueue("billing.doomed"), 1)
	_, err := in.DiscardDead(t.Context(), resource.DeadSelection{IDs: []string{doomed.ID}})
	require.NoError(t, err)
	awaitDepth(t, admin, schemas.DeadQueue("billing.doomed"), 0)

	endless := in.await(in.begin("billing.endless"), schemas.Running)
	_, err = in.CancelRun(t.Context(), endless.ID)
	require.NoError(t, err)
	in.await(endless.ID, schemas.Cancelled)

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		known, err := in.Workers(t.Context())
		require.NoError(c, err)
		require.Len(c, known, 2)
	}, patience, poll)
	assert.Equal(t, 2, in.await(in.begin("billing.flush"), schemas.Succeeded).Parts.Total, "broadcast")

	mark := broker.MarkOf("billing", schemas.Copy{RunID: hello.ID})
	assert.NoError(t, errors.Join(mark.Set(conn), mark.Clear(conn)), "the mark of a task's last chance")

	in.define(definition.Job{Name: "billing.brief"})
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, admin.InspectExchange(schemas.JobExchange("billing.brief")))
	}, patience, poll)
	_, err = in.DeleteJob(t.Context(), "billing.brief", false)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := admin.Inspect(schemas.WorkQueue("billing.brief"))
		return broker.IsNotFound(err)
	}, patience, poll, "a deleted job's queue")

	run(t, in.Command("doctor"))
	assert.Zero(t, complaints.refused.Load(), "the workers logged a refusal")
}

// complaintCounter counts the lines of a log that tell of a refusal.
type complaintCounter struct{ refused atomic.Int32 }

func (c *complaintCounter) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "ACCESS_REFUSED") {
		c.refused.Add(1)
	}
	return len(line), nil
}

func TestATeamIsKeptOutOfWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	admin, team := dial(t, env.AMQP), dial(t, brokerLogin(t, env, "team", "billing"))
	require.NoError(t, admin.DeclareShared())
	require.NoError(t, admin.DeclareEvents())

	type deed func(*broker.Conn) error
	consume := func(queue string) deed {
		return func(conn *broker.Conn) error {
			ch, err := conn.Channel()
			require.NoError(t, err)
			defer ch.Close()
			_, err = ch.Consume(queue, 1)
			return err
		}
	}
	publish := func(exchange, key string) deed {
		return func(conn *broker.Conn) error {
			return conn.Publish(t.Context(), broker.Message{Exchange: exchange, Key: key, Body: []byte("{}")})[0]
		}
	}
	listen := func(queue string) deed {
		return func(conn *broker.Conn) error { _, err := conn.DeclareInbox("abc", []string{queue}); return err }
	}
	subscribe := func(name, key string) deed {
		return func(conn *broker.Conn) error { return conn.DeclareSubscription(name, []string{key}) }
	}
	ofWorkers := func(queue string) map[string]deed {
		own := schemas.OwnQueue(queue, "abc")
		require.NoError(t, errors.Join(admin.DeclareRoute(broker.Route{Job: queue, Queue: queue}),
			admin.DeclareRoute(broker.Route{Job: queue, Queue: own}), admin.DeclareDead(queue), admin.DeclareSubscription(queue, nil)))
		return map[string]deed{
			"take tasks":              consume(schemas.WorkQueue(queue)),
			"take one worker's tasks": consume(schemas.WorkQueue(own)),
			"take dead letters":       consume(schemas.DeadQueue(queue)),
			"add a dead letter":       publish(schemas.DeadQueue(queue), ""),
			"retry":                   publish(schemas.RetryExchange, schemas.RetryKey(queue, 0)),
			"retry on one worker":     publish(schemas.RetryExchange, schemas.RetryKey(own, 0)),
			"hear cancels":            listen(queue),
			"hear events":             subscribe("billing.audit", schemas.EventKey(schemas.Failed, queue)),
			"take a subscription":     consume(schemas.SubscriptionQueue(queue)),
		}
	}
	assertRefused := func(what string, do deed) {
		err := do(team)
		assert.True(t, broker.IsRefused(err), "%s: %v", what, err)
	}

	for what, do := range ofWorkers("billing.invoices") {
		assert.NoError(t, do(team), what)
	}
	for _, other := range []string{"shipping.labels", "billing-eu", "shipping.billing"} {
		for what, do := range ofWorkers(other) {
			assertRefused(other+": "+what, do)
		}
	}
	const other = "shipping.labels"
	for what, do := range map[string]deed{
		"start another's task":      publish(schemas.JobExchange(other), ""),
		"start its own task":        publish(schemas.JobExchange("billing.invoices"), ""),
		"use the default exchange":  publish("", schemas.WorkQueue(other)),
		"enter at a later tier":     publish(schemas.RetryQueue(1), schemas.RetryKey(other, 0)),
		"enter after the tiers":     publish(schemas.ReturnExchange, schemas.RetryKey(other, 0)),
		"take waiting retries":      consume(schemas.RetryQueue(0)),
		"take results":              consume(schemas.ResultsQueue),
		"take logs":                 consume(schemas.LogsQueue),
		"send a cancel":             publish(schemas.ControlExchange, schemas.QueueKey(other)),
		"send an event":             publish(schemas.EventsExchange, schemas.EventKey(schemas.Failed, other)),
		"hear every cancel":         listen("#"),
		"hear every event":          subscribe("billing.audit", schemas.EventKey("*", "#")),
		"delete another's queue":    func(conn *broker.Conn) error { return conn.DeleteQueue(other) },
		"delete another's exchange": func(conn *broker.Conn) error { return conn.DeleteJobExchange(other) },
	} {
		assertRefused(what, do)
	}
	assert.True(t, broker.IsRefused(consume(schemas.WorkQueue(other))(dial(t, brokerLogin(t, env, "node")))), "a node takes no tasks")
}

func TestTheScriptRefusesNamesThatWouldWidenAPattern(t *testing.T) {
	for complaint, args := range map[string][]string{
		`".*" is not a team`:         {"team", "belfry", "billing", ".*"},
		`"billing.eu" is not a team`: {"team", "belfry", "billing", "billing.eu"},
		`"" is not a team`:           {"team", "belfry", "billing", ""},
		`"a"b" is not allowed`:       {"node", "belfry", `a"b`},
		"fit neither form":           {"team", "belfry", "billing"},
	} {
		assert.Contains(t, refusal(t, exec.Command(permissions, args...)), complaint)
	}
}
