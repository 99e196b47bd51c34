package metrics

import (
	"cmp"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

const (
	// namedJobs is how many jobs have series of their own. The oldest get them, so all nodes choose alike.
	namedJobs = 500
	// otherJobs stands for the rest. No job's name can start like this.
	otherJobs = "_other"
)

// Prometheus keeps the label "job" for the target that it scraped.
var runsTotal = prometheus.NewDesc("belfry_runs_total", "Runs that this node saw end, and slots that it skipped.", []string{"job_name", "state"}, nil)

// tally has a count for each of schemas.FinalStates.
type tally [6]int64

// runs counts by job id, which is all that the recorder knows. Names come in at a scrape.
type runs struct {
	delay, duration prometheus.Histogram
	retries         prometheus.Counter

	mu      sync.Mutex
	unnamed map[int64]*tally
	named   map[string]*tally
}

func newRuns() *runs {
	buckets := []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600}
	return &runs{
		delay: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "belfry_run_start_delay_seconds", Help: "From when a run was due until its handler started, for runs that ended on their first attempt.", Buckets: buckets,
		}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "belfry_run_duration_seconds", Help: "How long the last attempt of a run took.", Buckets: buckets,
		}),
		retries: prometheus.NewCounter(prometheus.CounterOpts{Name: "belfry_run_retries_total", Help: "Attempts after the first, counted when their run ends."}),
		unnamed: map[int64]*tally{},
	}
}

func (r *runs) count(ended []*job.Run) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range ended {
		t := r.unnamed[run.Lane.Job]
		if t == nil {
			t = &tally{}
			r.unnamed[run.Lane.Job] = t
		}
		t[slices.Index(schemas.FinalStates, run.State)] += max(run.Slots, 1)
		if run.Attempt > 1 {
			r.retries.Add(float64(run.Attempt - 1))
		}
		if activity := run.Activity(); activity.Timed > 0 {
			r.delay.Observe(float64(activity.LateMax) / 1000)
		}
		if !run.StartedAt.IsZero() && !run.FinishedAt.IsZero() {
			r.duration.Observe(max(run.FinishedAt.Sub(run.StartedAt), 0).Seconds())
		}
	}
}

// name moves the counts of the jobs to their labels. Every label starts at zero,
// so that Prometheus sees a job's first failure as an increase.
func (r *runs) name(jobs []*job.Job) {
	slices.SortFunc(jobs, func(a, b *job.Job) int { return cmp.Compare(a.ID, b.ID) })
	r.mu.Lock()
	defer r.mu.Unlock()
	named := map[string]*tally{otherJobs: cmp.Or(r.named[otherJobs], &tally{})}
	for _, j := range jobs {
		total := named[otherJobs]
		if !j.Deleted && len(named) <= namedJobs {
			total = cmp.Or(r.named[j.Name], &tally{})
			named[j.Name] = total
		}
		if t := r.unnamed[j.ID]; t != nil {
			for state, n := range t {
				total[state] += n
			}
			delete(r.unnamed, j.ID)
		}
	}
	r.named = named
}

func (r *runs) totals() (totals []prometheus.Metric) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, t := range r.named {
		for i, state := range schemas.FinalStates {
			totals = append(totals, prometheus.MustNewConstMetric(runsTotal, prometheus.CounterValue, float64(t[i]), name, string(state)))
		}
	}
	return totals
}
