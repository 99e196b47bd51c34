//go:build faults

package faults_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/check"
	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
)

// What a client sends at the points where these tests break in.
const (
	insertsRuns    = "INSERT INTO active_runs"
	insertsResults = "INSERT INTO finished_runs"
	commits        = "COMMIT"
	// publishesTask is a job's exchange, behind the header of basic.publish.
	publishesTask = "\x00\x3c\x00\x28\x00\x00\x10belfry.job.plain"
	// acks is the size and header of basic.ack.
	acks = "\x00\x00\x00\x0d\x00\x3c\x00\x50"
)

// timed has a scenario measure alone, except under -short, when its times are only printed.
func timed(t *testing.T) {
	if testing.Short() {
		takeTurn(t)
	}
}

func claim(t *testing.T, what string, measured, limit time.Duration) {
	t.Helper()
	t.Logf("%s: %s (the limit is %s)", what, measured.Round(time.Millisecond), limit)
	if !testing.Short() {
		assert.Less(t, measured, limit, what)
	}
}

// onTime is the most delay that counts as none: the run starts before its next slot.
const onTime = time.Second

// delays gives the longest delay of the runs that are picked and of the others, from a slot on.
func delays(record *check.Record, since time.Time, picked func(run check.Run, start time.Time) bool) (those, others time.Duration) {
	starts := map[string]time.Time{}
	for _, call := range record.Calls {
		if first, seen := starts[call.RunID]; !seen || call.Start.Before(first) {
			starts[call.RunID] = call.Start
		}
	}
	for _, run := range record.Runs {
		switch start := starts[run.ID]; {
		case run.Slot.Before(since):
		case picked(run, start):
			those = max(those, start.Sub(run.Slot))
		default:
			others = max(others, start.Sub(run.Slot))
		}
	}
	return those, others
}

func TestANodeIsKilledBetweenCommitAndPublish(t *testing.T) {
	timed(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, stage.Job{Name: "plain", Triggers: sized(30, 300)})
	wire := testenv.Wire(t, env.AMQP)
	victim := s.AddNode(env.DB, wire.URL)
	s.Add(1, 1)
	s.Begin()
	s.Flow("plain", 2*time.Second)

	awaitTrip(t, wire.Hold(publishesTask))
	victim.Kill()
	killedAt := s.Now()
	s.Flow("plain", 6*time.Second)

	_, record := s.Verify()
	claimed, unclaimed := delays(record, killedAt.Add(-time.Minute), func(run check.Run, start time.Time) bool {
		return run.CreatedAt.Before(killedAt) && start.After(killedAt)
	})
	assert.Positive(t, claimed, "the node died with no run in hand")
	claim(t, "longest delay of the runs that the killed node had claimed", claimed, 5*time.Second)
	claim(t, "longest delay of the other runs", unclaimed, onTime)
}

func TestANodeFreezesInsideItsClaim(t *testing.T) {
	timed(t)
	env := testenv.New(t)
	// One batch cannot hold them all.
	s := stage.New(t, env.DB, env.AMQP, stage.Job{Name: "plain", Triggers: 300})
	wire := testenv.Wire(t, env.DB)
	victim := s.AddNode(wire.URL, env.AMQP)
	s.Add(1, 1)
	s.Begin()
	s.Flow("plain", 2*time.Second)

	awaitTrip(t, wire.Hold("UPDATE triggers"))
	victim.Freeze()
	frozenAt := s.Now()
	// The other node holds a trigger only for a moment.
	free := map[string]bool{}
	for range 10 {
		names, err := column[string](t.Context(), env.SQL, "SELECT name FROM triggers FOR UPDATE SKIP LOCKED")
		require.NoError(t, err)
		for _, name := range names {
			free[name] = true
		}
		time.Sleep(50 * time.Millisecond)
	}
	s.Flow("plain", 10*time.Second)
	victim.Thaw()
	victim.AwaitReady()

	_, record := s.Verify()
	own, others := delays(record, frozenAt.Add(-time.Second), func(run check.Run, _ time.Time) bool { return !free[run.Trigger] })
	claim(t, fmt.Sprintf("longest delay in the frozen node's batch of %d", 300-len(free)), own, 5*time.Second)
	claim(t, fmt.Sprintf("longest delay of the other %d triggers", len(free)), others, onTime)
}

func TestAVanishedTaskIsSentAgain(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, stage.Job{Name: "plain", Triggers: 5})
	s.Add(2, 0)
	s.Begin()
	awaitRuns(s, "plain", "queued")
	s.Pause("plain")
	purged, err := purge(env.AMQP, schemas.WorkQueue("plain"))
	require.NoError(t, err)
	require.Positive(t, purged)
	purgedAt := time.Now()
	s.Add(0, 1)

	_, record := s.Verify()
	last := slices.MaxFunc(record.Calls, func(a, b journal.Call) int { return a.Start.Compare(b.Start) })
	claim(t, fmt.Sprintf("time until the last of %d purged tasks started", purged), last.Start.Sub(purgedAt), time.Minute)
}

func TestAWorkerIsKilledBetweenReportAndAck(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, stage.Job{Name: "effect", Script: worker.Script{Gated: true, Effect: true}, InTurn: true})
	s.Add(1, 0)
	wire := testenv.Wire(t, env.AMQP)
	victim := s.AddWorker(wire.URL)
	s.Begin()
	first := awaitCalls(s, "effect", 1)[0]
	sprung := wire.Hold(acks)
	s.Release("effect")
	awaitTrip(t, sprung)
	s.Await("the report", func() bool { return showRun(s, first.RunID).State == schemas.Succeeded })
	reported := showRun(s, first.RunID)
	victim.Kill()
	s.Add(0, 1)
	s.Await("the task to run again", func() bool {
		calls := callsOf(s, first)
		return len(calls) > 1 && calls[1].Succeeded()
	})

	verdict, _ := s.Verify()
	assert.Positive(t, verdict.Duplicates)
	run := showRun(s, first.RunID)
	run.Failures = nil
	assert.Equal(t, reported, run, "the second delivery changes nothing but the list of failures")
}

func TestACommitsAnswerIsLost(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, mixed()...)
	wire := testenv.Wire(t, env.DB)
	s.AddNode(wire.URL, env.AMQP)
	s.Add(0, 1)
	// This one cuts into the creation of a job.
	sprung := wire.LoseAnswer("INSERT INTO triggers", commits)
	s.Begin()
	awaitTrip(t, sprung)
	for range 3 {
		for _, statement := range []string{"UPDATE triggers", insertsRuns, insertsResults} {
			awaitTrip(t, wire.LoseAnswer(statement, commits))
		}
	}
	s.Flow("plain", time.Second)
	s.Verify()
}
