package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const crowd = 8000

// seed stores one job with a crowd of each kind of row.
func seed(t *testing.T, s *Store) (*job.Job, *job.Trigger) {
	j, _ := job.Compile(definition.Job{Name: "job"})
	var triggers []*job.Trigger
	_, err := s.Transact(t.Context(), func(tx *Tx) error {
		require.NoError(t, tx.SaveJobs([]*job.Job{j}))
		now, timings := tx.Now(), job.Timings{}
		var runs []*job.Run
		tx.While(func() {
			for i := range crowd {
				trigger, _ := job.CompileTrigger(j, definition.Trigger{Name: "t", Owner: fmt.Sprint(i), Schedule: definition.Schedule{Cron: "@yearly"}}, nil, timings)
				trigger.ID = job.NewNumber()
				trigger.Plan(j, nil, now)
				triggers = append(triggers, trigger)
				slot := now.Add(-time.Duration(i+1) * time.Second).Truncate(time.Second)
				queued, done := job.Manual(j, job.Start{Key: fmt.Sprint("q", i)}, slot), job.Backfill(j, trigger, slot, slot, "", slot)
				queued.Dispatch(j, nil, slot)
				queued.State = schemas.Queued
				done.Skip("", slot)
				runs = append(runs, queued, done, job.Backfill(j, triggers[0], slot.Add(-24*time.Hour), slot, "", slot),
					job.Manual(j, job.Start{Key: fmt.Sprint("d", i), At: now.Add(time.Hour)}, now))
			}
		})
		require.NoError(t, tx.SaveTriggers(triggers, nil))
		return tx.SaveRuns(runs)
	})
	require.NoError(t, err)
	require.NoError(t, s.db.Exec("ANALYZE TABLE triggers, waiting_runs, active_runs, finished_runs").Error)
	return j, triggers[0]
}

func migrated(t *testing.T, url string) *Store {
	s, err := Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	_, _, err = s.Migrate(t.Context())
	require.NoError(t, err)
	return s
}

func TestQueriesInLoopsReadLittleHoweverMuchIsStored(t *testing.T) {
	s := migrated(t, testenv.New(t).DB)
	j, backfilled := seed(t, s)
	now, jobs := s.Now(), []int64{j.ID}
	lanes := []job.Lane{{Job: j.ID, ID: backfilled.ID}, {Job: j.ID, ID: job.HandLane}}
	free := job.Lane{Job: j.ID, ID: job.FreeLane}

	assertLittleIsRead(t, s, map[string]func(*Tx) error{
		"next due":          func(tx *Tx) error { return ignore(tx.NextDue()) },
		"count due":         func(tx *Tx) error { return ignore(tx.CountDue(now, 100)) },
		"claim":             func(tx *Tx) error { return ignore(tx.ClaimTriggers(Claim{Limit: 100}, now)) },
		"busy lanes":        func(tx *Tx) error { return ignore(tx.BusyLanes(lanes, now)) },
		"jobs with waiting": func(tx *Tx) error { return ignore(tx.JobsWithWaiting(jobs, now)) },
		"waiting slots":     func(tx *Tx) error { return tx.WaitingSlots(Turns{}, lanes, now) },
		"waiting patients": func(tx *Tx) error {
			return tx.WaitingPatients(Turns{}, append(lanes, free), func(job.Lane) int { return 1 }, now)
		},
		"first waiting": func(tx *Tx) error { return tx.FirstWaiting(Turns{}, j.ID, nil, 10, now) },
		"idle lanes": func(tx *Tx) error {
			_, _, err := tx.IdleLanes(LanePlace{})
			return err
		},
		"overdue": func(tx *Tx) error {
			return ignore(tx.FindOverdue(Overdue{States: []schemas.State{schemas.Pending}, By: now}))
		},
		"queues holding":   func(tx *Tx) error { return ignore(tx.QueuesHolding(now)) },
		"jobs with active": func(tx *Tx) error { return ignore(tx.JobsWithActive()) },
		"piles":            func(tx *Tx) error { return ignore(tx.Piles()) },
		"unpark":           func(tx *Tx) error { return tx.Unpark() },
		"latest finished":  func(tx *Tx) error { return ignore(tx.LatestFinished(jobs)) },
		"all runs":         func(tx *Tx) error { return ignore(tx.FindRunIDs(RunFilter{Limit: 10})) },
		"history of a job": func(tx *Tx) error {
			return ignore(tx.FindRunIDs(RunFilter{Jobs: jobs, States: schemas.FinalStates, Limit: 10}))
		},
		"runs of no job": func(tx *Tx) error { return ignore(tx.FindRunIDs(RunFilter{Jobs: []int64{99}, Limit: 10})) },
		"running runs": func(tx *Tx) error {
			return ignore(tx.FindRunIDs(RunFilter{States: []schemas.State{schemas.Running}, Limit: 10}))
		},
		"history of an owner": func(tx *Tx) error {
			return ignore(tx.FindRunIDs(RunFilter{Owner: new("7"), States: schemas.FinalStates, Limit: 10}))
		},
		"due triggers of a job": func(tx *Tx) error { return ignore(tx.FindTriggerIDs(TriggerFilter{Jobs: jobs, DueBy: now})) },
		"filed triggers":        func(tx *Tx) error { return ignore(tx.FindTriggers(TriggerFilter{Jobs: jobs, Filed: true})) },
		"triggers of an owner":  func(tx *Tx) error { return ignore(tx.FindTriggers(TriggerFilter{Owner: new("7"), Limit: 10})) },
		"a page of triggers": func(tx *Tx) error {
			return ignore(tx.FindTriggers(TriggerFilter{Jobs: jobs, After: TriggerKey{Job: j.ID, Owner: "5"}, Limit: 10}))
		},
	})
}

// A backlog builds up faster than the server revises its statistics.
func TestLanesAreProbedEvenIfTheStatisticsAreStale(t *testing.T) {
	env := testenv.New(t)
	s := migrated(t, env.DB)
	for _, shelf := range Live {
		require.NoError(t, s.db.Exec("ALTER TABLE "+string(shelf)+" STATS_AUTO_RECALC = 0").Error)
	}
	j, _ := job.Compile(definition.Job{Name: "job"})
	now := s.Now().Truncate(time.Second)
	var lanes []job.Lane
	_, err := s.Transact(t.Context(), func(tx *Tx) error {
		require.NoError(t, tx.SaveJobs([]*job.Job{j}))
		var runs []*job.Run
		for i := range int64(crowd) {
			lane := job.Lane{Job: j.ID, ID: i + 1}
			lanes = append(lanes, lane)
			for age, state := range []schemas.State{schemas.Waiting, schemas.Queued} {
				id := job.SlotID(lane.ID, now.Add(-time.Duration(age)*time.Second))
				runs = append(runs, &job.Run{ID: id, Lane: lane, Cause: job.CauseSlot, State: state, CheckAt: now, Details: job.Details{DueAt: now}})
			}
		}
		return tx.SaveRuns(runs)
	})
	require.NoError(t, err)
	// The optimiser takes its figures when it opens a table.
	_, err = env.SQL.Exec("FLUSH TABLES waiting_runs, active_runs")
	require.NoError(t, err)

	some := lanes[:100]
	assertLittleIsRead(t, s, map[string]func(*Tx) error{
		"busy lanes":    func(tx *Tx) error { return ignore(tx.BusyLanes(some, now)) },
		"slot lines":    func(tx *Tx) error { return ignore(tx.SlotLines(some)) },
		"waiting slots": func(tx *Tx) error { return tx.WaitingSlots(Turns{}, some, now) },
		"active":        func(tx *Tx) error { return tx.ActiveInLanes(Turns{}, some) },
	})
}

func TestTheRunsOfManyQuietJobsAreFoundBehindThoseOfABusyOne(t *testing.T) {
	s := migrated(t, testenv.New(t).DB)
	const quietJobs, busyRuns = 3 * fewJobs / 2, 10 * glimpse
	var jobs []int64
	var runs []*job.Run
	var quiet []job.ID
	for age := range int64(busyRuns + quietJobs) {
		r := &job.Run{ID: job.SlotID(1, time.Unix(1_700_000_000-age, 0)), Lane: job.Lane{Job: 1}, Cause: job.CauseSlot}
		if r.Skip("", s.Now()); age >= busyRuns {
			r.Lane.Job = age
			jobs, quiet = slices.Insert(jobs, 0, age), append(quiet, r.ID)
		}
		runs = append(runs, r)
	}
	_, err := s.Transact(t.Context(), func(tx *Tx) error { return tx.SaveRuns(runs) })
	require.NoError(t, err)

	for _, c := range []struct {
		filter RunFilter
		want   []job.ID
	}{
		{RunFilter{Jobs: jobs, Limit: 60}, quiet[:60]},
		{RunFilter{Jobs: jobs, Limit: 1000}, quiet},
		{RunFilter{Jobs: jobs, Limit: 60, Before: quiet[59]}, quiet[60:120]},
		{RunFilter{Jobs: append(jobs, 1), Limit: 1}, []job.ID{runs[0].ID}},
	} {
		_, err = s.Transact(t.Context(), func(tx *Tx) error {
			before := rowsRead(t, tx)
			found, err := tx.FindRunIDs(c.filter)
			assert.Equal(t, c.want, found)
			assert.Less(t, rowsRead(t, tx)-before, busyRuns/2)
			return err
		})
		require.NoError(t, err)
	}
}

func ignore(_ any, err error) error { return err }

// The server's own count of the rows it reads does not depend on how busy the machine is.
func assertLittleIsRead(t *testing.T, s *Store, queries map[string]func(*Tx) error) {
	for name, query := range queries {
		_, err := s.Transact(t.Context(), func(tx *Tx) error {
			before := rowsRead(t, tx)
			err := query(tx)
			assert.Less(t, rowsRead(t, tx)-before, crowd/8, name)
			return err
		})
		require.NoError(t, err, name)
	}
}

func rowsRead(t *testing.T, tx *Tx) (total int) {
	type counter struct {
		name  string
		value int
	}
	// Entries that the index itself turns down are counted apart.
	counters, err := collect(tx, func(c *counter) []any { return []any{&c.name, &c.value} },
		"SHOW SESSION STATUS WHERE Variable_name LIKE 'Handler_read%' OR Variable_name = 'Handler_icp_attempts'")
	require.NoError(t, err)
	for _, c := range counters {
		total += c.value
	}
	return total
}
