package main

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/once"
)

type shop struct{ db *sql.DB }

func (s shop) migrate(ctx context.Context) error {
	for _, table := range []string{
		`CREATE TABLE IF NOT EXISTS orders (
			id BIGINT AUTO_INCREMENT PRIMARY KEY, state VARCHAR(10) NOT NULL, placed_at DATETIME NOT NULL, KEY (state, placed_at))`,
		`CREATE TABLE IF NOT EXISTS sweeps (placed_before DATETIME NOT NULL, closed INT NOT NULL)`,
		once.Schema,
	} {
		if _, err := s.db.ExecContext(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

type closeArgs struct {
	AfterMinutes int `json:"after_minutes"`
}

// closeUnpaid closes the orders that had waited too long by the run's slot, and logs the sweep once.
func (s shop) closeUnpaid(ctx context.Context, t *worker.Task[closeArgs]) error {
	if t.Args.AfterMinutes < 1 {
		return worker.Permanent(fmt.Errorf("after_minutes is %d; it must be at least 1", t.Args.AfterMinutes))
	}
	// Counting from the slot, not from now, makes a late or repeated run mean the same thing.
	cutoff := t.ScheduledAt.Add(-time.Duration(t.Args.AfterMinutes) * time.Minute)
	return once.Do(ctx, s.db, t, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, `UPDATE orders SET state = 'closed' WHERE state = 'unpaid' AND placed_at < ?`, cutoff)
		if err != nil {
			return err
		}
		closed, err := result.RowsAffected()
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO sweeps VALUES (?, ?)`, cutoff, closed); err != nil {
			return err
		}
		return t.SetOutput(map[string]int64{"closed": closed})
	})
}
