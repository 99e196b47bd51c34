// Package worker is the worker process of the fault suite. Every job has the same
// handler, which acts out the task's payload and writes the call to a journal.
package worker

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	kit "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/once"
)

// Settings are the program's one argument, as JSON.
type Settings struct {
	// DB is where effects go.
	AMQP, DB string
	// Dir holds the journals and the gates.
	Dir  string
	Jobs []string
	// Mapped are those of the jobs that map and reduce.
	Mapped []string
	// Zero is the kit's default.
	Lease, TakeOverAfter time.Duration
}

// Script is a task's payload. The handler takes its steps in this order.
type Script struct {
	// Crash ends the process.
	Crash bool `json:"crash,omitempty"`
	// Gated waits until the file at GatePath exists.
	Gated bool          `json:"gated,omitempty"`
	Sleep time.Duration `json:"sleep,omitempty"`
	// Effect adds a row to the table effects, through package once.
	Effect bool `json:"effect,omitempty"`
	// Subtasks is how many a mapper emits. Each, and the reduce, then acts out this script.
	Subtasks int `json:"subtasks,omitempty"`
	// Failures is how many attempts return an error.
	Failures int `json:"failures,omitempty"`
}

// EffectsSchema has no unique run id, so a repeated effect shows as a second row.
const EffectsSchema = "CREATE TABLE effects (id BIGINT AUTO_INCREMENT PRIMARY KEY, run_id VARBINARY(255) NOT NULL)"

// CrashCode is the exit code of a worker that a script has ended.
const CrashCode = 70

// Grace is how long running tasks have to finish at shutdown.
const Grace = 3 * time.Second

const concurrency = 200

// GatePath is the file that lets a job's gated tasks go on.
func GatePath(dir, job string) string { return filepath.Join(dir, job+".gate") }

// GoroutinesPath is the file in which a worker keeps the count of its goroutines.
func GoroutinesPath(dir string, pid int) string {
	return filepath.Join(dir, strconv.Itoa(pid)+".goroutines")
}

// Run works until ctx ends.
func Run(ctx context.Context, s Settings) error {
	log, err := journal.Create(s.Dir)
	if err != nil {
		return err
	}
	db, err := launcher.OpenSQL(s.DB)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	w, err := kit.New(kit.Config{URL: s.AMQP, Grace: Grace, Lease: s.Lease, TakeOverAfter: s.TakeOverAfter})
	if err != nil {
		return err
	}
	handle := func(ctx context.Context, t *kit.Task[Script]) error {
		return log.Record(callOf(t), func() error { return act(ctx, t, s.Dir, db) })
	}
	for _, job := range s.Jobs {
		if slices.Contains(s.Mapped, job) {
			kit.HandleMapReduce(w, job, mapReduce(log, handle), kit.Concurrency(concurrency))
		} else {
			kit.Handle(w, job, handle, kit.Concurrency(concurrency))
		}
	}
	go countGoroutines(ctx, GoroutinesPath(s.Dir, os.Getpid()))
	return w.Run(ctx)
}

func callOf(t *kit.Task[Script]) journal.Call {
	return journal.Call{RunID: t.RunID, Part: t.Part, Job: t.Job, Slot: t.ScheduledAt, Attempt: t.Attempt}
}

func act(ctx context.Context, t *kit.Task[Script], dir string, db *sql.DB) error {
	if t.Args.Crash {
		os.Exit(CrashCode)
	}
	for t.Args.Gated && !exists(GatePath(dir, t.Job)) {
		if !pause.For(ctx, 50*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	if t.Args.Sleep > 0 && !pause.For(ctx, t.Args.Sleep) {
		return context.Cause(ctx)
	}
	if t.Args.Effect {
		err := once.Do(ctx, db, t, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "INSERT INTO effects (run_id) VALUES (?)", schemas.Copy{RunID: t.RunID, Part: t.Part}.MessageID())
			return err
		})
		if err != nil {
			return err
		}
	}
	if t.Attempt <= t.Args.Failures {
		return errors.New("the script says to fail")
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func countGoroutines(ctx context.Context, path string) {
	for live := true; live; live = pause.For(ctx, time.Second) {
		err := os.WriteFile(path+".new", []byte(strconv.Itoa(runtime.NumGoroutine())), 0o600)
		if err := errors.Join(err, os.Rename(path+".new", path)); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}
