// Package once makes a handler's database effect happen exactly once, although
// its task is delivered at least once. It records the run in the transaction that
// has the effect, so either both are committed or neither is.
//
// Each part of a run counts as a run of its own.
//
// It works with MySQL and MariaDB through database/sql, and imports no driver.
package once

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"

	worker "github.com/belfry/belfry/worker-kit"
)

// Schema creates the table that this package needs in the service's own
// database. Run it at start-up, or copy it into a migration.
const Schema = `CREATE TABLE IF NOT EXISTS belfry_once (
	run_id  VARBINARY(255) NOT NULL,
	part    VARBINARY(255) NOT NULL DEFAULT '',
	done_at DATETIME(6)    NOT NULL,
	PRIMARY KEY (run_id, part),
	KEY (done_at)
) ENGINE = InnoDB`

// Do calls effect in a transaction and commits it, unless the task's run has done
// so before. In that case it returns nil without calling effect.
func Do[T any](ctx context.Context, db *sql.DB, task *worker.Task[T], effect func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("once: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // After a commit there is nothing to undo.
	if first, err := Claim(ctx, tx, task); err != nil || !first {
		return err
	}
	if err := effect(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("once: %w", err)
	}
	return nil
}

// Claim records the task's run in tx, and reports whether it is the first to. If
// not, the effect has been committed already. A duplicate that is running at the
// same moment waits here until the other's transaction ends.
func Claim[T any](ctx context.Context, tx *sql.Tx, task *worker.Task[T]) (first bool, err error) {
	if task.RunID == "" {
		return false, errors.New("once: the task has no run id")
	}
	var part string
	if task.Part != 0 {
		part = strconv.Itoa(task.Part)
	}
	// ON DUPLICATE KEY UPDATE would count a duplicate as a row on a connection with clientFoundRows.
	rows, err := affected(tx.ExecContext(ctx,
		`INSERT IGNORE INTO belfry_once (run_id, part, done_at) VALUES (?, ?, UTC_TIMESTAMP(6))`, task.RunID, part))
	if err != nil {
		return false, fmt.Errorf("once: recording the run: %w", err)
	}
	return rows == 1, nil
}

// Prune forgets the runs recorded longer ago than age, and counts them. Choose
// an age beyond which nobody will retry or replay a run.
func Prune(ctx context.Context, db *sql.DB, age time.Duration) (int64, error) {
	if age <= 0 {
		return 0, fmt.Errorf("once: the age is %s; it must be positive", age)
	}
	// Small batches keep the locks brief.
	const batch = 1000
	var total int64
	for {
		rows, err := affected(db.ExecContext(ctx,
			`DELETE FROM belfry_once WHERE done_at < UTC_TIMESTAMP(6) - INTERVAL ? MICROSECOND ORDER BY done_at LIMIT ?`, age.Microseconds(), batch))
		if err != nil {
			return total, fmt.Errorf("once: pruning: %w", err)
		}
		if total += rows; rows < batch {
			return total, nil
		}
	}
}

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
