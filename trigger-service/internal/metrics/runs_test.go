package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// oneEach is some jobs, and a run of each that succeeded.
func oneEach(n int64) (jobs []*job.Job, ended []*job.Run) {
	now := time.Now()
	for id := range n {
		jobs = append(jobs, &job.Job{ID: id, Policy: job.Policy{Name: fmt.Sprint("job-", id)}})
		ended = append(ended, &job.Run{
			ID: job.SlotID(id, now), Lane: job.Lane{Job: id}, State: schemas.Succeeded,
			Details: job.Details{Attempt: 1, DueAt: now, StartedAt: now, FinishedAt: now},
		})
	}
	return jobs, ended
}

func TestTenThousandJobsKeepToAFixedNumberOfSeriesThatNeverFall(t *testing.T) {
	jobs, ended := oneEach(10_000)
	r := newRuns()
	r.count(ended)
	r.name(jobs)
	assert.Len(t, r.totals(), 501*len(schemas.FinalStates))
	assert.Equal(t, &tally{1}, r.named["job-499"])
	assert.Equal(t, &tally{9500}, r.named[otherJobs])

	jobs[0].Deleted = true
	r.count(ended[500:501])
	r.name(jobs)
	assert.NotContains(t, r.named, "job-0")
	assert.Equal(t, &tally{1}, r.named["job-500"])
	assert.Equal(t, &tally{9500}, r.named[otherJobs])
}

func BenchmarkCountingARun(b *testing.B) {
	_, ended := oneEach(1000)
	r := newRuns()
	for b.Loop() {
		r.count(ended)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(ended)), "ns/run")
}
