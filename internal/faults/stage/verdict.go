package stage

import (
	"context"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/check"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

// Runs reads a page of runs, latest first.
func (s *Stage) Runs(query resource.RunQuery) resource.Page[resource.Run] {
	s.t.Helper()
	query.Limit = 1000
	return Ask(s, "list runs", func(ctx context.Context, c *client.Client) (resource.Page[resource.Run], error) {
		return c.Runs(ctx, query)
	})
}

// Verify is Judge for a trial that must break no promise.
func (s *Stage) Verify() (*check.Verdict, *check.Record) {
	s.t.Helper()
	verdict, record := s.Judge()
	assert.Positive(s.t, verdict.Calls, "nothing ran")
	assert.Zero(s.t, len(verdict.Breaches), "promises were broken")
	for _, n := range s.nodes {
		assert.False(s.t, n.Died(), "%s ended by itself", n.Name)
	}
	for _, w := range s.workers {
		assert.False(s.t, w.Died(), "%s ended by itself", w.Name)
	}
	return verdict, record
}

// Judge pauses the jobs, gives their runs time to end, and checks the promises.
func (s *Stage) Judge() (*check.Verdict, *check.Record) {
	s.t.Helper()
	for _, j := range s.jobs {
		if j.Root == nil {
			s.Pause(j.Name)
		} else {
			s.expected(j.Name).Spans = s.expected(j.Root.Name).Spans
		}
	}
	// The checker reports the runs that are still live after this.
	s.Within(patience, s.idle)

	s.record.Runs = s.allRuns()
	s.Retry("count the effects", s.countEffects)
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	s.record.Calls, err = s.journal.Calls()
	require.NoError(s.t, err)
	verdict := check.Check(&s.record)
	s.t.Log(verdict)
	return verdict, &s.record
}

// idle takes one look at everything, since a flow has no live run between two of its steps.
func (s *Stage) idle() (idle bool) {
	db, err := launcher.OpenSQL(s.db)
	if err != nil {
		return false
	}
	defer db.Close()
	const query = "SELECT NOT (EXISTS (SELECT 1 FROM waiting_runs) OR EXISTS (SELECT 1 FROM active_runs) OR EXISTS (SELECT 1 FROM follow_ups))"
	return db.QueryRowContext(s.t.Context(), query).Scan(&idle) == nil && idle
}

func (s *Stage) allRuns() (runs []check.Run) {
	for query := (resource.RunQuery{}); ; {
		page := s.Runs(query)
		for _, r := range page.Items {
			runs = append(runs, check.Run{
				ID: r.ID, Job: r.Job, Trigger: r.Trigger, Slot: r.ScheduledAt, Slots: int(r.Slots), State: r.State, Reason: r.Reason, CreatedAt: r.CreatedAt,
			})
		}
		if query.Cursor = page.Next; page.Next == "" {
			return runs
		}
	}
}

func (s *Stage) countEffects() error {
	db, err := launcher.OpenSQL(s.db)
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.QueryContext(s.t.Context(), "SELECT run_id FROM effects")
	if err != nil {
		return err
	}
	defer rows.Close()
	s.record.Effects = map[string]int{}
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return err
		}
		s.record.Effects[id]++
	}
	return rows.Err()
}
