package store

import (
	"fmt"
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

// The server's own count of the rows it reads does not depend on how busy the machine is.
func TestQueriesInLoopsReadLittleHoweverMuchIsStored(t *testing.T) {
	s, err := Open(t.Context(), testenv.New(t).DB)
	require.NoError(t, err)
	defer s.Close()
	_, _, err = s.Migrate(t.Context())
	require.NoError(t, err)
	j, backfilled := seed(t, s)
	now, jobs := s.Now(), []int64{j.ID}
	lanes := []job.Lane{{Job: j.ID, ID: backfilled.ID}, {Job: j.ID, ID: job.HandLane}}
	free := job.Lane{Job: j.ID, ID: job.FreeLane}
	ignore := func(_ any, err error) error { return err }

	for name, query := range map[string]func(*Tx) error{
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
	} {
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
