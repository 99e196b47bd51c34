// Package tables reads the tables of another scheduler, and never writes to them.
package tables

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/belfry/belfry/trigger-service/internal/importer"
)

// MissingError says that the database lacks a table.
type MissingError struct{ Table string }

func (e *MissingError) Error() string { return fmt.Sprintf("the database has no table %.80q", e.Table) }

// Read reads whole tables as of one moment. Their names have a prefix, and may be in any case.
func Read(ctx context.Context, db *sql.DB, prefix string, names []string) (importer.Tables, error) {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	present, err := query(ctx, tx, "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()")
	if err != nil {
		return nil, err
	}
	tables := importer.Tables{}
	for _, name := range names {
		i := slices.IndexFunc(present, func(row importer.Row) bool { return strings.EqualFold(row["table_name"], prefix+name) })
		if i < 0 {
			return nil, &MissingError{prefix + name}
		}
		quoted := "`" + strings.ReplaceAll(present[i]["table_name"], "`", "``") + "`"
		if tables[name], err = query(ctx, tx, "SELECT * FROM "+quoted); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func query(ctx context.Context, tx *sql.Tx, statement string) (all []importer.Row, _ error) {
	rows, err := tx.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := importer.Row{}
		for i, column := range columns {
			row[strings.ToLower(column)] = values[i].String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
