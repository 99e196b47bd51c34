// Package store keeps Belfry's state in MySQL. It makes no decisions, and every
// statement that runs in a loop works on a whole batch.
package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// Store is one node's way to the database.
type Store struct {
	db        *gorm.DB
	pool      *sql.DB
	connector *connector
	clock     clock
	cache     cache
}

const poolSize = 32

// Open connects to the first writable server among mysql:// URLs separated by commas.
func Open(ctx context.Context, urls string) (*Store, error) {
	connector, err := newConnector(urls)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(poolSize)
	pool.SetMaxIdleConns(poolSize)
	// The server drops a connection after idleLimit, so the pool lets go first.
	pool.SetConnMaxIdleTime(idleLimit / 3)
	// Nodes drift back to the first address once it answers again.
	pool.SetConnMaxLifetime(time.Minute)
	db, err := gorm.Open(
		gormmysql.New(gormmysql.Config{Conn: pool, SkipInitializeWithVersion: true}),
		&gorm.Config{Logger: logger.Discard, SkipDefaultTransaction: true, DisableAutomaticPing: true},
	)
	s := &Store{db: db, pool: pool, connector: connector}
	if err == nil {
		err = s.SyncClock(ctx)
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return s, nil
}

// Close ends every connection.
func (s *Store) Close() error { return s.pool.Close() }

// Tx reads and writes within one transaction, or statement by statement if it came from Read.
type Tx struct {
	store *Store
	ctx   context.Context
	db    *gorm.DB

	jobs    map[int64]*job.Job
	graphs  map[int64]job.Graph
	origins map[job.ID]origin
	effects Effects
	lost    error
}

// Effects is what must happen once a transaction has committed. Each is only a
// shortcut: if the node dies first, another finds the same work in the tables.
type Effects struct {
	// Publish holds the runs that became pending.
	Publish []Dispatch
	// Lanes may have a waiting run that can start.
	Lanes []job.Lane
	// Cancels are to be announced to workers.
	Cancels []Cancel
	// Jobs were created or changed.
	Jobs []*job.Job
	// Planned says that a trigger may be due sooner than the claimer knows.
	Planned bool
	// Events says that an event awaits publishing.
	Events bool
	// Ended holds the runs that reached a final state, without their parts.
	Ended []*job.Run
	// FollowUps says that a run is to be attended to.
	FollowUps bool
}

// Dispatch is a pending run and the job that says how to publish it.
type Dispatch struct {
	Run *job.Run
	Job *job.Job
}

// Read gives access outside any transaction.
func (s *Store) Read(ctx context.Context) *Tx { return s.newTx(ctx, s.db.WithContext(ctx)) }

func (s *Store) newTx(ctx context.Context, db *gorm.DB) *Tx {
	return &Tx{store: s, ctx: ctx, db: db, jobs: map[int64]*job.Job{}, graphs: map[int64]job.Graph{}, origins: map[job.ID]origin{}}
}

// Transact runs fn in a READ COMMITTED transaction, and again from the start if
// it loses a race. After any other error the commit may or may not have happened.
func (s *Store) Transact(ctx context.Context, fn func(*Tx) error) (Effects, error) {
	var backoff pause.Backoff
	for try := 1; ; try++ {
		var tx *Tx
		err := s.db.WithContext(ctx).Transaction(func(db *gorm.DB) error {
			tx = s.newTx(ctx, db)
			return fn(tx)
		})
		if err == nil {
			return tx.effects, nil
		}
		if !lostRace(err) || try == 8 || try > 2 && !backoff.Wait(ctx) {
			s.leaveIfCutOff(err)
			return Effects{}, err
		}
	}
}

// leaveIfCutOff closes the idle connections if err comes from a Galera member with
// no quorum. They would stay open and refuse everything; new ones find another member.
func (s *Store) leaveIfCutOff(err error) {
	if errorNumber(err) == errNoQuorum {
		s.pool.SetMaxIdleConns(0)
		s.pool.SetMaxIdleConns(poolSize)
	}
}

// Now is the database's time.
func (tx *Tx) Now() time.Time { return tx.store.Now() }

// While runs a long computation, and keeps the server from taking the node for frozen meanwhile.
func (tx *Tx) While(compute func()) {
	ctx, done := context.WithCancel(tx.ctx)
	var pinger sync.WaitGroup
	pinger.Go(func() {
		for pause.For(ctx, idleLimit/3) {
			_ = tx.exec("DO 0") // The next real statement will meet the same error.
		}
	})
	defer pinger.Wait()
	defer done()
	compute()
}

const (
	errRecordChanged   = 1020
	errNoQuorum        = 1047
	errDuplicateKey    = 1062
	errUnknownVariable = 1193
	errLockWait        = 1205
	errDeadlock        = 1213
	errTooManyPrepared = 1461
)

func errorNumber(err error) uint16 {
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return refusal.Number
	}
	return 0
}

// ErrOvertaken says that a transaction read something that has since changed, and should start again.
var ErrOvertaken = errors.New("another change got in first")

func lostRace(err error) bool {
	switch errorNumber(err) {
	case errRecordChanged, errDuplicateKey, errLockWait, errDeadlock:
		return true
	}
	return errors.Is(err, ErrOvertaken)
}

// Lock says how a read locks its rows until the transaction ends.
type Lock int

const (
	NoLock Lock = iota
	// Share keeps others from changing the rows.
	Share
	// Exclusive keeps others from locking them at all.
	Exclusive
	// TryShare and TryExclusive leave out the rows that they would have to wait for.
	TryShare
	TryExclusive
)

func (tx *Tx) locking(lock Lock) string {
	share := " FOR SHARE"
	if tx.store.connector.mariaDB.Load() {
		share = " LOCK IN SHARE MODE"
	}
	switch lock {
	case Share:
		return share
	case TryShare:
		return share + " SKIP LOCKED"
	case Exclusive:
		return " FOR UPDATE"
	case TryExclusive:
		return " FOR UPDATE SKIP LOCKED"
	}
	return ""
}
