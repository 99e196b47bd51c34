package store

import (
	"database/sql"
	"slices"
	"strings"
)

const (
	// statementRows is the size of the INSERT that is prepared once and repeated
	// for a large batch. Parsing rows as text would be up to a sixth of the database's work.
	statementRows = 100
	// statementBytes, even with every byte escaped, fits MariaDB's 16 MiB packet.
	statementBytes = 4 << 20
)

// insertion gathers rows for one table.
type insertion struct {
	table, columns string
	// overwrite replaces a row that has the same key.
	overwrite bool
	rows      [][]any
}

func (in *insertion) add(values ...any) { in.rows = append(in.rows, values) }

func (tx *Tx) insert(insertions ...*insertion) error {
	for _, in := range insertions {
		if err := tx.insertRows(in); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) insertRows(in *insertion) error {
	prepared, err := tx.prepare(in)
	if prepared != nil {
		defer prepared.Close()
	}
	for rest := in.rows; len(rest) > 0 && err == nil; {
		rows := oneStatement(rest)
		args := slices.Concat(rows...)
		if prepared != nil && len(rows) == statementRows {
			err = tx.execPrepared(prepared, args...)
		} else {
			err = tx.exec(in.statement(len(rows)), args...)
		}
		rest = rest[len(rows):]
	}
	return err
}

// prepare gives nil for too few rows, or if the server's other users have taken all its prepared statements.
func (tx *Tx) prepare(in *insertion) (*sql.Stmt, error) {
	if len(in.rows) < 2*statementRows {
		return nil, nil
	}
	prepared, err := tx.db.Statement.ConnPool.PrepareContext(tx.ctx, in.statement(statementRows))
	if errorNumber(err) == errTooManyPrepared {
		return nil, nil
	}
	return prepared, err
}

// oneStatement is as many of the first rows as one statement takes.
func oneStatement(rows [][]any) [][]any {
	n, size := 0, 0
	for ; n < min(len(rows), statementRows) && size < statementBytes; n++ {
		for _, value := range rows[n] {
			if data, ok := value.([]byte); ok {
				size += len(data)
			}
		}
	}
	return rows[:n]
}

func (in *insertion) statement(rows int) string {
	columns := strings.Split(in.columns, ", ")
	row := marks(len(columns))
	statement := "INSERT INTO " + in.table + " (" + in.columns + ") VALUES " + strings.Repeat(row+",", rows-1) + row
	if !in.overwrite {
		return statement
	}
	for i, column := range columns {
		columns[i] = column + " = VALUES(" + column + ")"
	}
	return statement + " ON DUPLICATE KEY UPDATE " + strings.Join(columns, ", ")
}
