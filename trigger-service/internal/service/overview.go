package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const (
	// lateAfter is how long work may wait to start before it needs attention.
	lateAfter = time.Minute
	// failingWindow is how far back a failure makes a job a failing one, if no success has followed.
	failingWindow  = 24 * time.Hour
	mostFailing    = 200
	forecastSample = 2000
	forecastLife   = 15 * time.Second
	// fewTriggers cost so little to forecast that a change to them can show at once.
	fewTriggers = 20
)

// Overview is what needs attention, worst first, and what is coming.
type Overview struct {
	Jobs                              int
	Failing, Late, NoWorker, WithDead []Concern
	Forecast                          *job.Forecast
}

// Concern is a job that needs attention, with how many runs are affected or since when.
type Concern struct {
	Job   string
	Count int
	Since time.Time
}

// Overview sums up the jobs that the caller may reach.
func (c *Caller) Overview(ctx context.Context) (Overview, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) (o Overview, err error) {
		jobs, err := c.jobs(tx)
		if err != nil {
			return o, err
		}
		byID := make(map[int64]*job.Job, len(jobs))
		for _, j := range jobs {
			byID[j.ID] = j
		}
		var scope []int64
		if c.token.Jobs != "" {
			scope = jobIDs(jobs)
		}
		staff, err1 := c.roster(tx)
		failing, err2 := failingJobs(tx, byID)
		dead, err3 := tx.DeadCounts(scope)
		delays, err4 := tx.Delays(tx.Now().Add(-lateAfter))
		o = Overview{Jobs: len(jobs), Failing: concerns(failing, byID), WithDead: concerns(dead, byID)}
		for _, d := range delays {
			if j := byID[d.Job]; j != nil {
				o.Late = append(o.Late, Concern{Job: j.Name, Since: d.Since})
			}
		}
		for _, j := range jobs {
			if j.Pause == nil && !j.NoResults && len(staff.Handling(j)) == 0 {
				o.NoWorker = append(o.NoWorker, Concern{Job: j.Name})
			}
		}
		o.Forecast, err = c.forecast(tx, scope, byID)
		return o, cmp.Or(err, err1, err2, err3, err4)
	})
}

func concerns(counts []store.JobCount, jobs map[int64]*job.Job) (found []Concern) {
	for _, count := range counts {
		if j := jobs[count.Job]; j != nil {
			found = append(found, Concern{Job: j.Name, Count: count.Count})
		}
	}
	return found
}

func failingJobs(tx *store.Tx, jobs map[int64]*job.Job) ([]store.JobCount, error) {
	counts, err := tx.FailureCounts(tx.Now().Add(-failingWindow))
	if err != nil {
		return nil, err
	}
	counts = slices.DeleteFunc(counts, func(c store.JobCount) bool { return jobs[c.Job] == nil })
	counts = counts[:min(len(counts), mostFailing)]
	failing, err := tx.FailedLast(each(counts, func(c store.JobCount) int64 { return c.Job }))
	return slices.DeleteFunc(counts, func(c store.JobCount) bool { return !slices.Contains(failing, c.Job) }), err
}

// forecasts keeps the forecast for each pattern of jobs for a short while.
type forecasts struct {
	mu    sync.Mutex
	since time.Time
	kept  map[string]*job.Forecast
}

func (c *Caller) forecast(tx *store.Tx, scope []int64, jobs map[int64]*job.Job) (*job.Forecast, error) {
	cache := &c.forecasts
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if time.Since(cache.since) > forecastLife {
		cache.since, cache.kept = time.Now(), map[string]*job.Forecast{}
	}
	if kept := cache.kept[c.token.Jobs]; kept != nil {
		return kept, nil
	}
	triggers, whole, err := tx.SampleTriggers(scope, forecastSample)
	if err != nil {
		return nil, err
	}
	forecast := job.NewForecast(triggers, whole, jobs, tx.Now())
	if len(triggers) > fewTriggers {
		cache.kept[c.token.Jobs] = forecast
	}
	return forecast, nil
}

// Activity is the runs that ended in each of some equal steps, the last of which holds now.
type Activity struct {
	From  time.Time
	Step  time.Duration
	Steps []job.Activity
}

// Activity looks back over a span, at one job or at all that the caller may reach.
// Only the sums of all jobs are kept by the minute; any others are for a day, by the hour.
func (c *Caller) Activity(ctx context.Context, jobName string, span time.Duration) (Activity, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) (a Activity, err error) {
		scope, err := c.scopeIDs(tx, jobName)
		if err != nil {
			return a, err
		}
		const steps = 72
		if a.Step = max(span/steps, time.Minute); scope != nil {
			a.Step, span = time.Hour, 24*time.Hour
		}
		a.From, a.Steps = tx.Now().Truncate(a.Step).Add(a.Step-span), make([]job.Activity, span/a.Step)
		periods, err := tx.Activity(scope, a.From)
		for _, p := range periods {
			i := min(int(p.Start.Sub(a.From)/a.Step), len(a.Steps)-1)
			a.Steps[i] = a.Steps[i].Plus(p.Activity)
		}
		return a, err
	})
}
