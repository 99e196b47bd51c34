package once_test

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/once"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func database(t *testing.T) *sql.DB {
	t.Parallel()
	db := testenv.New(t).SQL
	for _, statement := range []string{once.Schema, once.Schema, `CREATE TABLE effects (run VARBINARY(50) NOT NULL)`} {
		_, err := db.Exec(statement)
		require.NoError(t, err)
	}
	return db
}

func task(id string) *worker.Task[any] { return &worker.Task[any]{Meta: worker.Meta{RunID: id}} }

// do has a run's effect, and then ends with the given error.
func do(t *testing.T, db *sql.DB, id string, end func() error) error {
	return once.Do(t.Context(), db, task(id), func(tx *sql.Tx) error {
		_, err := tx.Exec(`INSERT INTO effects VALUES (?)`, id)
		return errors.Join(err, end())
	})
}

func succeed() error { return nil }

func effects(t *testing.T, db *sql.DB, id string) (count int) {
	require.NoError(t, db.QueryRow(`SELECT COUNT(*) FROM effects WHERE run = ?`, id).Scan(&count))
	return count
}

func TestConcurrentDuplicatesHaveOneEffect(t *testing.T) {
	db := database(t)
	for round := range 10 {
		id := fmt.Sprint("run-", round)
		var calls atomic.Int32
		var copies sync.WaitGroup
		for range 8 {
			copies.Go(func() { assert.NoError(t, do(t, db, id, func() error { calls.Add(1); return nil })) })
		}
		copies.Wait()
		assert.EqualValues(t, 1, calls.Load())
		assert.Equal(t, 1, effects(t, db, id))
	}
}

func TestADuplicateTakesOverFromOneThatRollsBack(t *testing.T) {
	db := database(t)
	boom := errors.New("boom")
	duplicate := make(chan error)
	require.ErrorIs(t, do(t, db, "a", func() error {
		go func() { duplicate <- do(t, db, "a", succeed) }()
		require.Eventually(t, func() bool {
			var waiting int
			err := db.QueryRow(`SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT IGNORE%'`).Scan(&waiting)
			return err == nil && waiting == 1
		}, 30*time.Second, 10*time.Millisecond)
		return boom
	}), boom)
	require.NoError(t, <-duplicate)
	assert.Equal(t, 1, effects(t, db, "a"))
}

func TestRunIDsAreComparedExactlyAndRequired(t *testing.T) {
	db := database(t)
	for _, id := range []string{"a", "A", "a "} {
		require.NoError(t, do(t, db, id, succeed))
		assert.Equal(t, 1, effects(t, db, id))
	}
	assert.ErrorContains(t, do(t, db, "", succeed), "no run id")
}

func TestPruneForgetsOnlyOldRuns(t *testing.T) {
	db := database(t)
	require.NoError(t, do(t, db, "new", succeed))
	_, err := db.Exec(`INSERT INTO belfry_once (run_id, done_at)
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50)
		SELECT CONCAT(a.i, '-', b.i), UTC_TIMESTAMP() - INTERVAL 2 HOUR FROM n a, n b`)
	require.NoError(t, err)
	pruned, err := once.Prune(t.Context(), db, time.Hour)
	require.NoError(t, err)
	assert.EqualValues(t, 2500, pruned)
	require.NoError(t, do(t, db, "new", succeed))
	assert.Equal(t, 1, effects(t, db, "new"))

	_, err = once.Prune(t.Context(), db, 0)
	assert.ErrorContains(t, err, "must be positive")
}

func TestEachPartOfARunHasItsOwnEffectOnce(t *testing.T) {
	db := database(t)
	var done []int
	for _, part := range []int{0, 1, 2, 1, 0} {
		task := task("a")
		task.Part = part
		require.NoError(t, once.Do(t.Context(), db, task, func(*sql.Tx) error { done = append(done, part); return nil }))
	}
	assert.Equal(t, []int{0, 1, 2}, done)
}
