package store

import (
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// Triggers and runs move by the thousand, and GORM's reflection would cost more
// than the database does. These helpers write to GORM's connection directly.

const (
	// BatchSize is the most rows that one statement names.
	BatchSize = 1000
	// BatchBytes bounds the payloads that one batch holds in memory.
	BatchBytes = 16 << 20
)

func (tx *Tx) exec(statement string, args ...any) error {
	return tx.write(func() (sql.Result, error) { return tx.db.Statement.ConnPool.ExecContext(tx.ctx, statement, args...) })
}

func (tx *Tx) execPrepared(statement *sql.Stmt, args ...any) error {
	return tx.write(func() (sql.Result, error) { return statement.ExecContext(tx.ctx, args...) })
}

func (tx *Tx) write(execute func() (sql.Result, error)) error {
	// A deadlock rolls the transaction back, and a later statement would commit by itself.
	if tx.lost != nil {
		return tx.lost
	}
	_, err := execute()
	if errorNumber(err) == errDeadlock {
		tx.lost = err
	}
	return err
}

// query calls scan for each row, until it returns false.
func (tx *Tx) query(scan func(*sql.Rows) (bool, error), statement string, args ...any) error {
	rows, err := tx.db.Statement.ConnPool.QueryContext(tx.ctx, statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if more, err := scan(rows); err != nil || !more {
			return err
		}
	}
	return rows.Err()
}

// collect reads every row into a T, through the pointers that fields gives.
func collect[T any](tx *Tx, fields func(*T) []any, statement string, args ...any) ([]T, error) {
	var all []T
	var row T
	targets := fields(&row)
	err := tx.query(func(rows *sql.Rows) (bool, error) {
		err := rows.Scan(targets...)
		all = append(all, row)
		return true, err
	}, statement, args...)
	return all, err
}

func (tx *Tx) numbers(statement string, args ...any) ([]int64, error) {
	return collect(tx, func(n *int64) []any { return []any{n} }, statement, args...)
}

func (tx *Tx) texts(statement string, args ...any) ([]string, error) {
	return collect(tx, func(s *string) []any { return []any{s} }, statement, args...)
}

func (tx *Tx) ids(statement string, args ...any) ([]job.ID, error) {
	return collect(tx, func(id *job.ID) []any { return []any{(*idColumn)(id)} }, statement, args...)
}

// marks is a list of n placeholders, in brackets.
func marks(n int) string { return "(" + strings.Repeat("?,", n-1) + "?)" }

func arguments[T any](values []T) []any {
	args := make([]any, len(values))
	for i := range values {
		if id, ok := any(&values[i]).(*job.ID); ok {
			args[i] = id[:]
		} else {
			args[i] = values[i]
		}
	}
	return args
}

// execIn runs a statement that ends in "IN" for each batch of the values.
func execIn[T any](tx *Tx, statement string, values []T, leading ...any) error {
	for batch := range slices.Chunk(values, BatchSize) {
		if err := tx.exec(statement+" "+marks(len(batch)), append(slices.Clip(leading), arguments(batch)...)...); err != nil {
			return err
		}
	}
	return nil
}

// deleteIn names the index, since on a small table a scan would wait for rows that others have locked.
func deleteIn[T any](tx *Tx, table, key string, values []T) error {
	return execIn(tx, "DELETE t FROM "+table+" t FORCE INDEX (PRIMARY) WHERE "+key+" IN", values)
}

type idColumn job.ID

func (id *idColumn) Scan(value any) error {
	data, _ := value.([]byte)
	copy(id[:], data)
	return nil
}

// timeColumn reads NULL as the zero time, and orNull writes it.
type timeColumn time.Time

func (t *timeColumn) Scan(value any) error {
	read, _ := value.(time.Time)
	*t = timeColumn(read)
	return nil
}

func orNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t
}

// A pause that does not decode still pauses.
func decodePause(data []byte) *job.Pause {
	if data == nil {
		return nil
	}
	var p job.Pause
	_ = wire.Unmarshal(data, &p)
	return &p
}

func encodePause(p *job.Pause) []byte {
	if p == nil {
		return nil
	}
	return wire.MustMarshal(p)
}
