//go:build faults

package faults_test

import (
	"context"
	"database/sql"
	"flag"
	"log"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

func TestMain(m *testing.M) {
	// The turns below are the limit.
	if err := flag.Set("test.parallel", "100"); err != nil {
		log.Fatal(err)
	}
	testenv.Main(m)
}

// Scenarios spend most of their time waiting, so more run at once than there are cores.
var turns = make(chan struct{}, 5)

// takeTurn runs a scenario beside a few others. The storm and the soak take no
// turn, because the suite would last far longer if they started late.
func takeTurn(t *testing.T) {
	t.Parallel()
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })
}

// sized picks a value by whether the run is -short.
func sized[T any](short, full T) T {
	if testing.Short() {
		return short
	}
	return full
}

// mixed is a light workload with a job for each way that a run can go.
func mixed() []stage.Job {
	return []stage.Job{
		{Name: "plain", Triggers: 20},
		{Name: "in-turn", Triggers: 5, Every: 2 * time.Second, InTurn: true},
		{Name: "retried", Triggers: 3, Script: worker.Script{Effect: true, Failures: 1}},
		{Name: "doomed", Attempts: 2, Script: worker.Script{Failures: 2}},
	}
}

// gated is a job whose runs last until the test releases them.
var gated = stage.Job{Name: "gated", Script: worker.Script{Gated: true}, InTurn: true}

// queueAge is how old a quorum queue must be for RabbitMQ 3.10 to recover it after SIGKILL.
const queueAge = 7 * time.Second

// judgingDelay is how long a node listens before it takes any worker's silence for death.
const judgingDelay = 7 * time.Second

// awaitCalls waits for a job's handlers to have been called n times.
func awaitCalls(s *stage.Stage, job string, n int) []journal.Call {
	s.Await("calls of "+job, func() bool { return len(s.Calls(job)) >= n })
	return s.Calls(job)
}

// callsOf lists the calls that were made for the same run as first.
func callsOf(s *stage.Stage, first journal.Call) []journal.Call {
	return slices.DeleteFunc(s.Calls(first.Job), func(c journal.Call) bool { return c.RunID != first.RunID })
}

// awaitRuns waits until a job has a run in a state, and lists those that it has.
func awaitRuns(s *stage.Stage, job, state string) (runs []resource.Run) {
	s.Await("a "+state+" run of "+job, func() bool {
		runs = s.Runs(resource.RunQuery{Job: job, State: state}).Items
		return len(runs) > 0
	})
	return runs
}

func showRun(s *stage.Stage, id string) resource.Run {
	return stage.Ask(s, "read a run", func(ctx context.Context, c *client.Client) (resource.Run, error) { return c.Run(ctx, id) })
}

func awaitTrip(t *testing.T, sprung <-chan struct{}) {
	t.Helper()
	select {
	case <-sprung:
	case <-time.After(2 * time.Minute):
		require.FailNow(t, "nothing touched the tripwire; have the statements or messages changed?")
	}
}

func openSQL(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := launcher.OpenSQL(url)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// column reads the one column of a query.
func column[T any](ctx context.Context, db *sql.DB, query string, args ...any) (values []T, err error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value T
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// killConnections kills Belfry's connections to the database that admin is in, and counts them.
func killConnections(ctx context.Context, admin *sql.DB) (killed int) {
	// MySQL fails to list them while one is running a statement with binary values.
	ids, _ := column[int64](ctx, admin, "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND user = 'belfry'")
	for _, id := range ids {
		// One may have closed meanwhile.
		if _, err := admin.ExecContext(ctx, "KILL CONNECTION ?", id); err == nil {
			killed++
		}
	}
	return killed
}

// onBroker lends use a channel.
func onBroker(url string, use func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(ch)
}

func purge(url, queue string) (purged int, err error) {
	err = onBroker(url, func(ch *amqp.Channel) (err error) {
		purged, err = ch.QueuePurge(queue, false)
		return err
	})
	return purged, err
}

func deleteQueue(url, queue string) error {
	return onBroker(url, func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(queue, false, false, false)
		return err
	})
}

func deleteExchange(url, exchange string) error {
	return onBroker(url, func(ch *amqp.Channel) error { return ch.ExchangeDelete(exchange, false, false) })
}

// findQueue gives an error unless the queue exists.
func findQueue(url, queue string) error {
	return onBroker(url, func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		return err
	})
}

// peek gives the ids of a queue's messages, and leaves them there.
func peek(url, queue string) (map[string]bool, error) {
	ids := map[string]bool{}
	return ids, onBroker(url, func(ch *amqp.Channel) error {
		for {
			message, found, err := ch.Get(queue, false)
			if !found {
				return err
			}
			ids[message.MessageId] = true
		}
	})
}
