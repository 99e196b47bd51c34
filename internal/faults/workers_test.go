//go:build faults

package faults_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	kit "github.com/belfry/belfry/worker-kit"
)

func TestAWorkerIsKilledMidRunAndTheJobCarriesOn(t *testing.T) {
	t.Parallel()
	for name, takenOver := range map[string]bool{"the broker holds the task": false, "a lease holds the task": true} {
		t.Run(name, func(t *testing.T) {
			takeTurn(t)
			env := testenv.New(t)
			s := stage.New(t, env.DB, env.AMQP, gated)
			if takenOver {
				s.Worker.Lease, s.Worker.TakeOverAfter = 8*time.Second, time.Second
			}
			_, workers := s.Add(1, 1)
			s.Begin()
			first := awaitCalls(s, gated.Name, 1)[0]
			if awaitRuns(s, gated.Name, "running"); takenOver {
				awaitTakeOver(t, s, env.DB, 1)
			}
			workers[0].Kill()
			s.Release(gated.Name)
			workers[0].Start()
			s.Flow(gated.Name, 0)

			s.Verify()
			failures := showRun(s, first.RunID).Failures
			require.NotEmpty(t, failures)
			assert.Contains(t, failures[0].Error, "lost")
		})
	}
}

func TestAWorkerThatWakesAfterItsLeaseChangesNothing(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, gated)
	s.Worker.Lease, s.Worker.TakeOverAfter = 8*time.Second, time.Second
	_, sleepers := s.Add(1, 1)
	s.Begin()
	first := awaitCalls(s, gated.Name, 1)[0]
	s.Pause(gated.Name)
	awaitTakeOver(t, s, env.DB, 1)
	sleeper := showRun(s, first.RunID).Worker

	sleepers[0].Freeze()
	s.Worker.Lease = schemas.DefaultLease
	s.Add(0, 1)
	var successor string
	s.Await("the other worker to have the run", func() bool {
		run := showRun(s, first.RunID)
		successor = run.Worker
		return run.State == schemas.Running && successor != sleeper
	})
	sleepers[0].Thaw()
	s.Await("the first call to be cancelled", func() bool { return callsOf(s, first)[0].Error != "" })
	s.Release(gated.Name)

	s.Verify()
	assert.Equal(t, successor, showRun(s, first.RunID).Worker)
	// If the freeze came before the take-over's ack, the broker brings that copy back too, and it is stopped.
	calls := callsOf(s, first)
	assert.False(t, calls[0].Succeeded())
	stood := slices.DeleteFunc(calls, func(c journal.Call) bool {
		return c.Error == kit.ErrLost.Error() || c.Error == kit.ErrSuperseded.Error()
	})
	require.Len(t, stood, 1)
	assert.True(t, stood[0].Succeeded())
}

func TestBadJobsHarmNoOther(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, append(mixed(), gated,
		stage.Job{Name: "unserved", Triggers: 5, Unserved: true},
		stage.Job{Name: "poison", Every: 2 * time.Second, Attempts: 2, InTurn: true, Script: worker.Script{Crash: true}})...)
	// The worker that the poison kills has the healthy jobs too.
	_, workers := s.Add(2, 1)
	s.Begin()
	awaitCalls(s, "poison", 1)
	s.Pause("poison")
	deaths := 0
	s.Await("the poison to be dead-lettered", func() bool {
		if workers[0].Died() {
			deaths++
			s.Release(gated.Name)
			workers[0].Start()
		}
		return len(s.Runs(resource.RunQuery{Job: "poison", State: "live"}).Items) == 0
	})
	s.Flow("plain", time.Second)

	s.Verify()
	assert.Equal(t, len(s.Calls("poison")), deaths)
}

func TestARollingRestartLosesAndFailsNothing(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP,
		stage.Job{Name: "plain", Triggers: sized(50, 200)},
		stage.Job{Name: "in-turn", Triggers: 10, Every: 2 * time.Second, InTurn: true},
		// Any attempt that a restart used up would fail these.
		stage.Job{Name: "slow", Triggers: 10, Attempts: 1, Script: worker.Script{Sleep: 1500 * time.Millisecond, Effect: true}})
	nodes, workers := s.Add(3, 3)
	s.Begin()
	for range sized(1, 3) {
		for i := range nodes {
			s.Flow("plain", 0)
			nodes[i].Stop()
			nodes[i].Start()
			nodes[i].AwaitReady()
			workers[i].Stop()
			workers[i].Start()
		}
	}
	s.Flow("plain", 0)
	s.Verify()
}

func TestSavingAJobAsItsSlotsFallDueDisturbsNothing(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	job := stage.Job{Name: "plain", Triggers: 10, Script: worker.Script{Failures: 1}}
	s := stage.New(t, env.DB, env.AMQP, job)
	nodes, workers := s.Add(1, 1)
	s.Begin()
	for end := time.Now().Add(3 * time.Second); time.Now().Before(end); {
		s.Save(job)
	}
	// A new retry policy is no reason for the broker to refuse a queue.
	job.Attempts = 7
	s.Save(job)
	nodes[0].Stop()
	workers[0].Stop()
	s.Add(1, 1)
	s.Flow(job.Name, 0)
	s.Verify()
}
