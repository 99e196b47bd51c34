package store

import (
	"fmt"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// Tally counts a job's runs in each live state, and its dead letters.
type Tally struct {
	Live map[schemas.State]int
	Dead int
}

// TallyLimit is where each of a tally's counts stops.
const TallyLimit = 10_000

// Tallies counts for each of the jobs.
func (tx *Tx) Tallies(jobs []int64) (map[int64]Tally, error) {
	type count struct {
		job   int64
		state string
		n     int
	}
	var counts []count
	for _, rows := range []string{
		"SELECT job_id, 'waiting' state FROM waiting_runs", fmt.Sprintf("SELECT job_id, state FROM (SELECT job_id, state FROM active_runs WHERE lane > %d) whole", job.PartLane), "SELECT job_id, '' state FROM dead_letters",
	} {
		some, err := perJob(tx, func(c *count) []any { return []any{&c.job, &c.state, &c.n} }, jobs, "SELECT job_id, state, COUNT(*)", rows, TallyLimit, ", state")
		if err != nil {
			return nil, err
		}
		counts = append(counts, some...)
	}
	tallies := map[int64]Tally{}
	for _, c := range counts {
		t := tallies[c.job]
		if t.Live == nil {
			t.Live = map[schemas.State]int{}
		}
		if c.state == "" {
			t.Dead = c.n
		} else {
			t.Live[schemas.State(c.state)] = c.n
		}
		tallies[c.job] = t
	}
	return tallies, nil
}

// LatestFinished finds the latest finished run of each of the jobs.
func (tx *Tx) LatestFinished(jobs []int64) (map[int64]*job.Run, error) {
	outcomes, err := tx.Outcomes(jobs, 1, schemas.FinalStates...)
	if err != nil {
		return nil, err
	}
	var ids []job.ID
	for _, last := range outcomes {
		ids = append(ids, last[0].Run)
	}
	latest := map[int64]*job.Run{}
	runs, err := tx.RunSummaries(ids)
	for _, r := range runs {
		latest[r.Lane.Job] = r
	}
	return latest, err
}
