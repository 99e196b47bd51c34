package node_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

func crowdOf(n int, like definition.Trigger) []definition.Trigger {
	triggers := make([]definition.Trigger, n)
	for i := range triggers {
		triggers[i] = like
		triggers[i].Name = fmt.Sprint("t", i)
	}
	return triggers
}

// awaitFinished waits until exactly so many runs, of so many triggers, have ended in a state.
func awaitFinished(s *nodetest.Site, state schemas.State, wantRuns, wantTriggers int) {
	s.Until(func(c *assert.CollectT) {
		var runs, triggers int
		require.NoError(c, s.SQL.QueryRow("SELECT COUNT(*), COUNT(DISTINCT trigger_name) FROM finished_runs WHERE state = ?", state).Scan(&runs, &triggers))
		assert.Equal(c, wantRuns, runs)
		assert.Equal(c, wantTriggers, triggers)
	})
}

func TestMoreTriggersThanABatchAllAdvance(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	triggers := crowdOf(2500, definition.Trigger{Schedule: definition.Schedule{Cron: everySecond}, MaxRuns: 2})
	s.Define(definition.Job{Name: "crowd", Results: new(false), Triggers: triggers})
	awaitFinished(s, schemas.Delivered, 5000, 2500)
	trigger, err := s.Trigger(t.Context(), resource.TriggerRef{Job: "crowd", Name: "t2499"})
	require.NoError(t, err)
	assert.Equal(t, "finished", trigger.State)
}

// The pause is sent as soon as the claim has written a row, which with a head start is before the slot.
func TestACrowdsHeadStartCannotBeTold(t *testing.T) {
	t.Parallel()
	const n = 1500
	s := nodetest.New(t)
	s.Work("crowd", func(context.Context, *nodetest.Task) error { return nil }, worker.Concurrency(n))
	s.Define(definition.Job{Name: "crowd", Triggers: crowdOf(n, definition.Trigger{Schedule: definition.Schedule{Every: "3s"}, MaxRuns: 1})})

	peek, err := s.SQL.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelReadUncommitted})
	require.NoError(t, err)
	var slot time.Time
	require.Eventually(t, func() bool {
		return peek.QueryRow("SELECT last_slot FROM triggers WHERE last_slot IS NOT NULL LIMIT 1").Scan(&slot) == nil
	}, nodetest.Patience, 5*time.Millisecond)
	require.NoError(t, peek.Rollback())
	_, err = s.PauseJob(t.Context(), "crowd", resource.Pause{})
	require.NoError(t, err)
	assert.False(t, time.Now().Before(slot), "a pause that returns before the slot must leave no runs")

	awaitFinished(s, schemas.Succeeded, n, n)
}
