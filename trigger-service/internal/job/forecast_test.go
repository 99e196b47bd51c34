package job_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

func TestForecast(t *testing.T) {
	// The forecast begins at midnight.
	now := time.Date(2027, 3, 1, 23, 59, 30, 0, time.UTC)
	jobs := map[int64]*job.Job{1: job.Load("report", []byte("{}"))}
	trigger := func(schedule definition.Schedule) *job.Trigger {
		timing, problems := job.CompileTiming(definition.Trigger{Schedule: schedule}, nil)
		require.Empty(t, problems)
		return &job.Trigger{JobID: 1, Timing: timing, Cursor: job.Cursor{NextSlot: now}}
	}
	const nine = 9 * 60

	t.Run("counts the slots of active triggers, spread over their jitter", func(t *testing.T) {
		paused, foreign := trigger(definition.Schedule{Every: "1m"}), trigger(definition.Schedule{Every: "1m"})
		paused.Pause, foreign.JobID = &job.Pause{}, 2
		f := job.NewForecast([]*job.Trigger{
			trigger(definition.Schedule{Every: "10s"}), trigger(definition.Schedule{Cron: "0 9 * * *"}),
			trigger(definition.Schedule{Cron: "0 10 * * *", Jitter: "4m"}), paused, foreign,
		}, true, jobs, now)
		for minute, runs := range map[int]float64{0: 6, nine: 7, nine + 1: 6, nine + 63: 6.25, nine + 64: 6, job.ForecastMinutes - 1: 6} {
			assert.InDelta(t, runs, f.Minutes[minute].Runs, 1e-9, "minute %d", minute)
		}
		assert.Equal(t, "report", f.Minutes[nine].Job)
		assert.Zero(t, f.Sample)
	})

	t.Run("scales a sample up to all triggers", func(t *testing.T) {
		random, daily := rand.New(rand.NewPCG(1, 2)), trigger(definition.Schedule{Cron: "0 9 * * *"})
		all := make([]*job.Trigger, 50_000)
		for i := range all {
			all[i] = new(*daily)
			all[i].ID = random.Int64N(1 << 62)
		}
		slices.SortFunc(all, func(a, b *job.Trigger) int { return cmp.Compare(a.ID, b.ID) })
		f := job.NewForecast(all[:2000], false, jobs, now)
		assert.InEpsilon(t, len(all), f.Minutes[nine].Runs, 0.1)
		assert.Equal(t, 2000, f.Sample)
	})
}
