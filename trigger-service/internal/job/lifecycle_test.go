package job_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

var noon = at("12:00:00")

func dispatched(t *testing.T, def definition.Job) (*job.Job, *job.Run) {
	j := newJob(t, def)
	r := job.Manual(j, job.Start{}, noon)
	r.Dispatch(j, nil, noon)
	return j, r
}

func report(t require.TestingT, r *job.Run, worker string, state schemas.State, epoch, hop int) job.Report {
	read, err := job.ReadReport(worker, schemas.Report{Copy: r.ID.Copy(epoch, hop), State: state, Attempt: hop + 1, NextAttempt: hop + 2})
	require.NoError(t, err)
	return read
}

func TestReportsInAnyOrderAndAnyNumberEndAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		_, r := dispatched(t, definition.Job{})
		var reports []job.Report
		for hop, end := range []schemas.State{schemas.Retrying, schemas.Queued, schemas.Succeeded} {
			for range 2 {
				reports = append(reports, report(t, r, "w", schemas.Running, 0, hop), report(t, r, "w", end, 0, hop))
			}
		}
		random.Shuffle(len(reports), func(a, b int) { reports[a], reports[b] = reports[b], reports[a] })
		for _, next := range reports {
			before := *r
			r.Record(next, noon)
			require.GreaterOrEqual(t, r.Hop, before.Hop)
			require.True(t, !before.State.Final() || r.State == before.State)
		}
		require.Equal(t, schemas.Succeeded, r.State)
		require.Equal(t, 3, r.Attempt)
	}
}

func TestASupersededHolderChangesNothing(t *testing.T) {
	j, r := dispatched(t, definition.Job{})
	taken := report(t, r, "frozen", schemas.Running, 0, 0)
	taken.TakenOver = true
	require.True(t, r.Record(taken, noon))
	assert.False(t, r.Record(report(t, r, "twin", schemas.Running, 0, 0), noon), "a second holder of the same copy")

	r.Lapse(j, noon.Add(time.Minute))
	assert.Equal(t, schemas.Pending, r.State)
	assert.Equal(t, 1, r.Task(j, noon).Crashes)
	for _, state := range []schemas.State{schemas.Running, schemas.Failed, schemas.Succeeded} {
		assert.False(t, r.Record(report(t, r, "frozen", state, 0, 0), noon))
	}
	assert.True(t, r.Record(report(t, r, "next", schemas.Succeeded, 1, 0), noon))
}

func TestALapsedTaskThatWasNotAckedIsLeftToTheBroker(t *testing.T) {
	j, r := dispatched(t, definition.Job{})
	r.Record(report(t, r, "w", schemas.Running, 0, 0), noon)
	r.Lapse(j, noon)
	assert.Equal(t, schemas.Queued, r.State)
	assert.Zero(t, r.Epoch)
	assert.Contains(t, r.Lost.Error, "worker w went silent")
}

func TestATaskThatKeepsVanishingFailsInTheEnd(t *testing.T) {
	j, r := dispatched(t, definition.Job{})
	for range 9 {
		r.Vanished(j, noon)
		require.Equal(t, schemas.Pending, r.State)
	}
	r.Vanished(j, noon)
	assert.Equal(t, schemas.Failed, r.State)
	assert.Contains(t, r.Reason, "results: false")
}

func TestACancelledRunIsNeverSentAgain(t *testing.T) {
	for name, mend := range map[string]func(*job.Run, *job.Job, time.Time){"republished": (*job.Run).Republish, "vanished": (*job.Run).Vanished} {
		j, r := dispatched(t, definition.Job{})
		assert.True(t, r.Cancel("stop", noon))
		assert.Equal(t, schemas.Pending, r.State)
		mend(r, j, noon)
		assert.Equal(t, schemas.Cancelled, r.State, name)
	}
}

func TestOnlyARunThatNeverStartedExpires(t *testing.T) {
	_, r := dispatched(t, definition.Job{ExpireAfter: "1m"})
	started := *r
	started.Record(report(t, r, "w", schemas.Running, 0, 0), noon)
	assert.False(t, started.Expire(noon.Add(time.Hour), noon))
	assert.False(t, r.Expire(noon.Add(59*time.Second), noon.Add(time.Hour)), "silence is judged by what was heard")
	assert.True(t, r.Expire(noon.Add(time.Minute), noon))
}

func TestSkipAndReplaceWaitToHearOfThePredecessor(t *testing.T) {
	turn := func(clock string) job.Turn { return job.Turn{ID: job.SlotID(7, at(clock)), Lane: 7, DueAt: at(clock)} }
	active, slot := []job.Turn{turn("11:00:00")}, turn("12:00:00")
	for _, overlap := range []string{"skip", "replace"} {
		j := newJob(t, definition.Job{Overlap: overlap})
		unheard := j.Admit(active, []job.Turn{slot}, at("11:59:59"))
		assert.Equal(t, map[job.ID]time.Time{slot.ID: noon}, unheard.Unheard)
		assert.Zero(t, len(unheard.Start)+len(unheard.Skip)+len(unheard.Cancel))

		heard := j.Admit(active, []job.Turn{slot}, noon)
		assert.Equal(t, overlap == "skip", heard.Skip[slot.ID] != "")
		assert.Equal(t, overlap == "replace", heard.Cancel[active[0].ID] != "")
		assert.Equal(t, []job.ID{slot.ID}, j.Admit(nil, []job.Turn{slot}, time.Time{}).Start)
	}
}

func TestTheFirstSlotOfALineIsEnoughOnlyIfTheRestChangeNothing(t *testing.T) {
	enough := 0
	for _, overlap := range []string{"queue", "skip", "replace", "allow"} {
		j := newJob(t, definition.Job{Overlap: overlap, MaxWaiting: new(3)})
		var slots []job.Turn
		for age := range 5 {
			due := noon.Add(-time.Duration(age) * time.Minute)
			slots = slices.Insert(slots, 0, job.Turn{ID: job.SlotID(7, due), Lane: 7, DueAt: due})
			line := job.Line{First: slots[0], LastDue: noon, Length: len(slots)}
			assert.False(t, j.FirstIsEnough(line, noon.Add(-time.Second)), "the last is not due")
			if !j.FirstIsEnough(line, noon) {
				continue
			}
			enough++
			for _, active := range [][]job.Turn{nil, {{ID: job.SlotID(7, at("11:00:00")), Lane: 7}}} {
				assert.Equal(t, j.Admit(active, slices.Clone(slots), noon), j.Admit(active, slots[:1], noon))
			}
		}
	}
	assert.Equal(t, 3, enough)
}

func TestEveryProblemOfAJobIsNamed(t *testing.T) {
	_, problems := job.Compile(definition.Job{
		Name: "Nightly Job", Timeout: "10", Overlap: "wait", MaxWaiting: new(0), Payload: []byte("{"),
		Retry: &definition.Retry{Backoff: "1h", MaxBackoff: "1m"}, Results: new(false), MaxRunning: 2,
	})
	var fields []string
	for _, p := range problems {
		fields = append(fields, p.Field)
	}
	assert.Subset(t, fields, []string{"name", "timeout", "overlap", "max_waiting", "payload", "retry.max_backoff", "max_running"})
	assert.Contains(t, problems.Error(), `overlap: "wait" is not one of queue, skip, replace, allow`)
}

func TestTheDefaults(t *testing.T) {
	assert.Equal(t, job.Policy{
		Name: "job", Queue: "job", Timeout: time.Hour, Retry: schemas.Retry{Attempts: 5, BackoffMS: 10_000, MaxBackoffMS: 600_000},
		Overlap: job.OverlapQueue, Routing: job.RoutingAny, MaxWaiting: 100, Retention: 30 * 24 * time.Hour, MaxOwnerTriggers: 100, MinOwnerInterval: time.Minute,
	}, newJob(t, definition.Job{}).Policy)
}
