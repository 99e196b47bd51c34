package store

import (
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// These reads serve the console. None costs more as history or triggers grow.

// JobCount is a number of things that one job has.
type JobCount struct {
	Job   int64
	Count int
}

func (tx *Tx) jobCounts(statement string, args ...any) ([]JobCount, error) {
	return collect(tx, func(c *JobCount) []any { return []any{&c.Job, &c.Count} }, statement+" GROUP BY job_id ORDER BY 2 DESC, job_id", args...)
}

// FailureCounts counts each job's failed runs from an hour on, most first.
func (tx *Tx) FailureCounts(since time.Time) ([]JobCount, error) {
	return tx.jobCounts("SELECT job_id, SUM(failed) FROM activity FORCE INDEX (by_failed) WHERE failed > 0 AND job_id <> ? AND period >= ?", everyJob, since)
}

// DeadCounts counts the latest TallyLimit dead letters by job, most first. Nil jobs means all.
func (tx *Tx) DeadCounts(jobs []int64) ([]JobCount, error) {
	c := &conditions{}
	anyOf(c, "job_id", jobs)
	return tx.jobCounts("SELECT job_id, COUNT(*) FROM (SELECT job_id FROM dead_letters "+c.where()+" ORDER BY run_id DESC"+limit(TallyLimit)+") latest", c.args...)
}

// Delay says since when a job has had work that should have started.
type Delay struct {
	Job   int64
	Since time.Time
}

// Delays finds the jobs with an unclaimed trigger, a waiting run or the first task of a queue from before a time, oldest first.
func (tx *Tx) Delays(before time.Time) ([]Delay, error) {
	return collect(tx, func(d *Delay) []any { return []any{&d.Job, &d.Since} }, `SELECT job_id, MIN(since) FROM (
		(SELECT job_id, due_at since FROM triggers FORCE INDEX (by_due) WHERE due_at < ? ORDER BY due_at`+limit(CountLimit)+`)
		UNION ALL SELECT job_id, MIN(due_at) FROM waiting_runs GROUP BY job_id HAVING MIN(due_at) < ?
		UNION ALL SELECT (SELECT job_id FROM active_runs WHERE state = 'queued' AND queue = heads.queue AND check_at = heads.since LIMIT 1), since
			FROM (SELECT queue, MIN(check_at) since FROM active_runs WHERE state = 'queued' GROUP BY state, queue HAVING since < ?) heads
		) late WHERE job_id IS NOT NULL GROUP BY job_id ORDER BY 2`, before, before, before)
}

// Outcome is how a run ended.
type Outcome struct {
	Job   int64
	Run   job.ID
	State schemas.State
}

// Outcomes reads the last n outcomes of each of the jobs among some states, oldest
// first. Each range is spelled out, since with GROUP BY the server may read them whole.
func (tx *Tx) Outcomes(jobs []int64, n int, states ...schemas.State) (map[int64][]Outcome, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	var ranges []string
	var args []any
	for _, id := range jobs {
		for _, state := range states {
			ranges = append(ranges, "(SELECT job_id, id, state FROM finished_runs FORCE INDEX (by_job) WHERE job_id = ? AND state = ? ORDER BY id DESC"+limit(n)+")")
			args = append(args, id, state)
		}
	}
	all, err := collect(tx, func(o *Outcome) []any { return []any{&o.Job, (*idColumn)(&o.Run), (*string)(&o.State)} }, strings.Join(ranges, " UNION ALL "), args...)
	slices.SortFunc(all, func(a, b Outcome) int { return a.Run.Compare(b.Run) })
	byJob := map[int64][]Outcome{}
	for _, o := range all {
		if byJob[o.Job] = append(byJob[o.Job], o); len(byJob[o.Job]) > n {
			byJob[o.Job] = byJob[o.Job][1:]
		}
	}
	return byJob, err
}

// SampleTriggers reads the triggers of some jobs in order of id, and says if that is all of them.
// If they have more than n, it reads the first n of any job. Ids are random, so those are a fair sample.
func (tx *Tx) SampleTriggers(jobs []int64, n int) (triggers []*job.Trigger, whole bool, err error) {
	ids, err := tx.FindTriggerIDs(TriggerFilter{Jobs: jobs, Limit: n + 1})
	if err != nil {
		return nil, false, err
	}
	c := &conditions{}
	if len(ids) <= n {
		anyOf(c, "id", append([]int64{}, ids...))
	}
	triggers, err = tx.findTriggers(BatchBytes, "FORCE INDEX (PRIMARY) "+c.where()+" ORDER BY id"+limit(n), c.args...)
	return triggers, len(triggers) == len(ids), err
}

// FailedLast finds those of the jobs whose latest failed run is later than any that succeeded.
func (tx *Tx) FailedLast(jobs []int64) ([]int64, error) {
	outcomes, err := tx.Outcomes(jobs, 1, schemas.Succeeded, schemas.Failed)
	return slices.DeleteFunc(slices.Clone(jobs), func(id int64) bool { return outcomes[id] == nil || outcomes[id][0].State != schemas.Failed }), err
}
