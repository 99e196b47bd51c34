package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/belfry/belfry/migrations"
)

// Migrate brings the schema up to date, and returns its version and how many
// steps that took. Nodes that start together take turns.
func (s *Store) Migrate(ctx context.Context) (version int64, steps int, err error) {
	pool := sql.OpenDB(&connector{servers: s.connector.servers, hosts: s.connector.hosts, patient: true})
	defer pool.Close()
	locker, err := lock.NewMySQLTableLocker(lock.WithTableLockTimeout(200*time.Millisecond, 3000))
	if err != nil {
		return 0, 0, err
	}
	provider, err := goose.NewProvider(goose.DialectMySQL, pool, migrations.Files, goose.WithLocker(locker))
	if err != nil {
		return 0, 0, err
	}
	applied, err := provider.Up(ctx)
	if err != nil {
		return 0, 0, fmt.Errorf("migrating the database: %w", err)
	}
	sources := provider.ListSources()
	return sources[len(sources)-1].Version, len(applied), nil
}

// Installation is the name that this database goes by on the broker.
func (tx *Tx) Installation() (name string, err error) {
	return name, tx.db.Raw("SELECT name FROM installation").Scan(&name).Error
}

// LockDefinitions makes the changes to jobs and calendars take turns.
func (tx *Tx) LockDefinitions() error {
	// A write, so that Galera sees the conflict too.
	return tx.exec("UPDATE installation SET edits = edits + 1")
}
