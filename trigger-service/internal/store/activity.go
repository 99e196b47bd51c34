package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
)

// keepActivity covers the longest chart.
const keepActivity = 25 * time.Hour

// everyJob is the job id under which all jobs are summed.
const everyJob = 0

// Period is a minute of all jobs, or an hour of one.
type Period struct {
	job   int64
	start time.Time
}

// PeriodsOf lists the periods that an ended run counts towards.
func PeriodsOf(r *job.Run) [2]Period {
	return [2]Period{{everyJob, r.EndedAt.Truncate(time.Minute)}, {r.Lane.Job, r.EndedAt.Truncate(time.Hour)}}
}

// AddActivity adds to the stored sums. It goes in key order, so nodes do not deadlock.
func (tx *Tx) AddActivity(sums map[Period]job.Activity) error {
	periods := slices.SortedFunc(maps.Keys(sums), func(a, b Period) int { return cmp.Or(cmp.Compare(a.job, b.job), a.start.Compare(b.start)) })
	rows := insertion{table: "activity", columns: "job_id, period, succeeded, failed, other, timed, late_sum, late_max"}
	for batch := range slices.Chunk(periods, BatchSize) {
		var args []any
		for _, p := range batch {
			a := sums[p]
			args = append(args, p.job, p.start, a.Succeeded, a.Failed, a.Other, a.Timed, a.LateSum, a.LateMax)
		}
		err := tx.exec(rows.statement(len(batch))+` ON DUPLICATE KEY UPDATE succeeded = succeeded + VALUES(succeeded),
			failed = failed + VALUES(failed), other = other + VALUES(other), timed = timed + VALUES(timed),
			late_sum = late_sum + VALUES(late_sum), late_max = GREATEST(late_max, VALUES(late_max))`, args...)
		if err != nil {
			return err
		}
	}
	return nil
}

// DatedActivity is the activity of the period that begins at Start.
type DatedActivity struct {
	Start time.Time
	job.Activity
}

// Activity reads some jobs' sums by the hour or, if jobs is nil, those of all jobs by the minute.
func (tx *Tx) Activity(jobs []int64, since time.Time) ([]DatedActivity, error) {
	if jobs == nil {
		jobs = []int64{everyJob}
	}
	c := &conditions{}
	anyOf(c, "job_id", jobs)
	c.add(true, "period >= ?", since)
	return collect(tx, func(a *DatedActivity) []any {
		return []any{&a.Start, &a.Succeeded, &a.Failed, &a.Other, &a.Timed, &a.LateSum, &a.LateMax}
	}, `SELECT period, SUM(succeeded), SUM(failed), SUM(other), SUM(timed), SUM(late_sum), MAX(late_max)
		FROM activity FORCE INDEX (PRIMARY) `+c.where()+" GROUP BY period", c.args...)
}
