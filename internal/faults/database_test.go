//go:build faults

package faults_test

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/check"
	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
)

func TestKilledConnectionsCostNoSlot(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, mixed()...)
	s.Add(2, 1)
	s.Begin()
	total := 0
	for end := time.Now().Add(sized(5*time.Second, time.Minute)); time.Now().Before(end); time.Sleep(70 * time.Millisecond) {
		total += killConnections(t.Context(), env.SQL)
	}
	t.Logf("killed %d connections", total)
	assert.Positive(t, total)
	s.Flow("plain", 0)
	s.Verify()
}

func TestNodesSurviveDeadlocks(t *testing.T) {
	takeTurn(t)
	env, mysql := testenv.New(t), testenv.PrivateMySQL(t)
	s := stage.New(t, mysql.URL, env.AMQP, mixed()...)
	admin := openSQL(t, mysql.AdminURL)
	_, err := admin.ExecContext(t.Context(), "CREATE TABLE ballast (n INT AUTO_INCREMENT PRIMARY KEY)")
	require.NoError(t, err)
	s.Add(2, 1)
	s.Begin()
	s.Flow("plain", 0)

	// The claim locks triggers and then writes active runs; the recorder locks those and then writes finished ones.
	for _, tables := range [][2]string{{"active_runs", "triggers"}, {"finished_runs", "active_runs"}} {
		before := deadlocks(t, admin)
		s.Retry("make a node lose a deadlock", func() error {
			if err := lockInReverse(s, t, admin, tables[0], tables[1]); err != nil || deadlocks(t, admin) > before {
				return err
			}
			return errors.New("there was no deadlock")
		})
		s.Flow("plain", 0)
	}
	s.Verify()
}

func deadlocks(t *testing.T, admin *sql.DB) int {
	count, err := column[int](t.Context(), admin, "SELECT `count` FROM information_schema.innodb_metrics WHERE name = 'lock_deadlocks'")
	require.NoError(t, err)
	return count[0]
}

// lockInReverse locks one table, waits until a node is trying to write to it, and locks another.
func lockInReverse(s *stage.Stage, t *testing.T, admin *sql.DB, first, second string) error {
	tx, err := admin.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	require.NoError(t, err)
	defer tx.Rollback() //nolint:errcheck // The server may have rolled it back.
	// InnoDB rolls back the transaction that has written less.
	for _, statement := range []string{"INSERT INTO ballast VALUES ()" + strings.Repeat(", ()", 5000), "SELECT COUNT(details) FROM " + first + " FOR UPDATE"} {
		if _, err := tx.ExecContext(t.Context(), statement); err != nil {
			return err
		}
	}
	s.Within(3*time.Second, func() bool {
		waiting, _ := column[int64](t.Context(), admin, "SELECT id FROM information_schema.processlist WHERE info LIKE ?", "INSERT INTO "+first+"%")
		return len(waiting) > 0
	})
	_, err = tx.ExecContext(t.Context(), "SELECT * FROM "+second+" FOR UPDATE")
	return err
}

func TestALongDatabaseOutageStartsNoTaskTwice(t *testing.T) {
	takeTurn(t)
	const tasks = 10
	lease, outage := sized(15*time.Second, schemas.DefaultLease), sized(22*time.Second, time.Minute)
	env, mysql := testenv.New(t), testenv.PrivateMySQL(t)
	outlasts, ends := gated, gated
	outlasts.Name, outlasts.Triggers, ends.Name, ends.Triggers = "outlasts", tasks, "ends", tasks
	s := stage.New(t, mysql.URL, env.AMQP, outlasts, ends)
	s.Worker.Lease, s.Worker.TakeOverAfter = lease, time.Second
	nodes, _ := s.Add(2, 2)
	s.Begin()
	long := slices.Concat(awaitCalls(s, "outlasts", tasks), awaitCalls(s, "ends", tasks))
	s.Pause("outlasts")
	s.Pause("ends")
	awaitTakeOver(t, s, mysql.URL, len(long))

	mysql.Kill()
	assert.ErrorContains(t, nodes[0].Ready(), "MySQL")
	time.Sleep(outage / 2)
	s.Release("ends")
	time.Sleep(outage / 2)
	require.NoError(t, mysql.Start(t.Context()))
	awaitRuns(s, "ends", "succeeded")
	time.Sleep(judgingDelay + 4*time.Second)
	s.Release("outlasts")

	s.Verify()
	for _, call := range long {
		assert.Len(t, callsOf(s, call), 1)
		assert.Empty(t, showRun(s, call.RunID).Failures)
	}
}

// awaitTakeOver waits until the nodes know that workers have acked n running tasks.
func awaitTakeOver(t *testing.T, s *stage.Stage, url string, n int) {
	db := openSQL(t, url)
	s.Await("the tasks to be taken over", func() bool {
		ids, err := column[string](t.Context(), db, `SELECT id FROM active_runs WHERE details LIKE '%"taken_over":true%'`)
		require.NoError(t, err)
		return len(ids) >= n
	})
}

func TestWorkersRetryAndDeadLetterWithNoNodeAndNoDatabase(t *testing.T) {
	takeTurn(t)
	env, mysql := testenv.New(t), testenv.PrivateMySQL(t)
	s := stage.New(t, mysql.URL, env.AMQP,
		stage.Job{Name: "retried", Triggers: 5, Script: worker.Script{Failures: 2}},
		stage.Job{Name: "doomed", Triggers: 5, Attempts: 3, Script: worker.Script{Failures: 3}})
	nodes, _ := s.Add(1, 0)
	s.Begin()
	retried, doomed := awaitRuns(s, "retried", "queued"), awaitRuns(s, "doomed", "queued")
	nodes[0].Kill()
	mysql.Kill()

	s.Add(0, 2)
	var dead map[string]bool
	s.Await("every third attempt and dead letter", func() bool {
		dead, _ = peek(env.AMQP, schemas.DeadQueue("doomed"))
		retries, failures := s.Calls("retried"), s.Calls("doomed")
		return len(dead) >= len(doomed) && len(retries) >= 3*len(retried) &&
			!slices.ContainsFunc(failures, func(c journal.Call) bool { return !dead[c.RunID] }) &&
			!slices.ContainsFunc(retries, func(c journal.Call) bool { return !slices.ContainsFunc(callsOf(s, c), journal.Call.Succeeded) })
	})
	s.NoteBlackout(check.Blackout{Until: time.Now(), Dead: dead})

	require.NoError(t, mysql.Start(t.Context()))
	nodes[0].Start()
	s.Verify()
}
