// Package stage runs a workload on real nodes and workers for a test to disturb,
// and then has package check judge what happened.
package stage

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/check"
	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/worker-kit/once"
)

// WorkerProgram is the import path of the worker's command.
const WorkerProgram = "github.com/belfry/belfry/internal/faults/worker/cmd"

// patience bounds every wait. It is far beyond what any recovery needs.
const patience = 3 * time.Minute

// Stage is one trial. Its exported fields apply to the processes added afterwards.
type Stage struct {
	rig.Site
	Worker        worker.Settings
	WorkerProgram string
	// Token is an admin's.
	Token string

	t    *testing.T
	dir  string
	db   string
	jobs []Job

	mu      sync.Mutex
	nodes   []*Node
	workers []*Worker
	journal *journal.Reader
	record  check.Record
}

// New prepares a database for the jobs. It starts no process and defines no job yet.
func New(t *testing.T, db, amqp string, jobs ...Job) *Stage {
	t.Helper()
	dir, err := os.MkdirTemp("", "belfry-stage-")
	require.NoError(t, err)
	s := &Stage{
		Site:          rig.Site{Program: testenv.Binary(t, rig.Belfry), DB: db, AMQP: amqp, Log: t.Output()},
		Worker:        worker.Settings{DB: db, Dir: dir},
		WorkerProgram: testenv.Binary(t, WorkerProgram),
		t:             t, dir: dir, db: db, jobs: jobs, journal: journal.NewReader(dir),
	}
	t.Cleanup(s.clear)
	for _, j := range jobs {
		s.record.Jobs = append(s.record.Jobs, j.expectation())
		if !j.Unserved {
			s.Worker.Jobs = append(s.Worker.Jobs, j.Name)
		}
		if j.Script.Subtasks > 0 {
			s.Worker.Mapped = append(s.Worker.Mapped, j.Name)
		}
	}
	s.Token, err = s.Site.Token("stage")
	require.NoError(t, err)
	pool, err := launcher.OpenSQL(db)
	require.NoError(t, err)
	defer pool.Close()
	for _, schema := range []string{once.Schema, worker.EffectsSchema} {
		_, err := pool.ExecContext(t.Context(), schema)
		require.NoError(t, err)
	}
	return s
}

// clear fails the test if a process crashed, and keeps the logs of a failed one.
func (s *Stage) clear() {
	logs, _ := filepath.Glob(filepath.Join(s.dir, "*.log"))
	for _, path := range logs {
		log, err := os.ReadFile(path)
		assert.NoError(s.t, err)
		for _, sign := range []string{"panic: ", "fatal error: ", "DATA RACE"} {
			if _, rest, found := strings.Cut(string(log), sign); found {
				s.t.Errorf("%s: %s%.3000s", path, sign, rest)
			}
		}
	}
	if s.t.Failed() {
		s.t.Logf("The logs and journals are in %s", s.dir)
	} else {
		assert.NoError(s.t, os.RemoveAll(s.dir))
	}
}

// Await fails the test unless done comes true in good time.
func (s *Stage) Await(what string, done func() bool) {
	s.t.Helper()
	require.True(s.t, s.Within(patience, done), "gave up waiting for %s", what)
}

// Within reports whether done came true before the limit.
func (s *Stage) Within(limit time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); {
		if waited := time.Since(began); waited > limit || !pause.For(s.t.Context(), min(20*time.Millisecond+waited/20, 250*time.Millisecond)) {
			return false
		}
	}
	return true
}

// Retry calls try until it gives no error.
func (s *Stage) Retry(what string, try func() error) {
	s.t.Helper()
	var err error
	s.Within(patience, func() bool { err = try(); return err == nil })
	require.NoError(s.t, err, "gave up trying to %s", what)
}

// Calls lists the handlers' calls so far for a job.
func (s *Stage) Calls(job string) []journal.Call {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	all, err := s.journal.Calls()
	require.NoError(s.t, err)
	var calls []journal.Call
	for _, call := range all {
		if call.Job == job {
			calls = append(calls, call)
		}
	}
	return calls
}

// Release lets a job's gated tasks end, now and from now on.
func (s *Stage) Release(job string) {
	s.t.Helper()
	require.NoError(s.t, os.WriteFile(worker.GatePath(s.dir, job), nil, 0o600))
}

// Now is the time by the database's clock.
func (s *Stage) Now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now().Round(0)
	if n := len(s.record.Clock); n > 0 {
		return now.Add(s.record.Clock[n-1].Offset)
	}
	return now
}

// NoteJump tells the checker that the database's clock has jumped.
func (s *Stage) NoteJump(jump check.Jump) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.Clock = append(s.record.Clock, jump)
}

// NoteBlackout tells the checker that the workers have been on their own.
func (s *Stage) NoteBlackout(blackout check.Blackout) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.Blackouts = append(s.record.Blackouts, blackout)
}
