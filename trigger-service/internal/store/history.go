package store

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// RunFilter narrows a search of runs. A zero field matches everything.
type RunFilter struct {
	Jobs []int64
	// Owner may point at "", which matches the runs that have no owner.
	Owner   *string
	Trigger string
	Lanes   []int64
	States  []schemas.State
	// Since and Until bound the scheduled time; Until is exclusive.
	Since, Until time.Time
	// Before continues a list after the run with this id.
	Before job.ID
	Limit  int
}

// fewJobs is how many jobs are searched one by one. More are likely to have runs among the latest of all.
const fewJobs = 100

// FindRunIDs lists runs, latest scheduled first. It merges one index range for
// each shelf and final state, so its cost follows the limit and not the history.
func (tx *Tx) FindRunIDs(f RunFilter) ([]job.ID, error) {
	states := map[Shelf][]schemas.State{}
	for _, state := range slices.Concat(schemas.LiveStates, schemas.FinalStates) {
		if f.States == nil || slices.Contains(f.States, state) {
			states[shelfOf(state)] = append(states[shelfOf(state)], state)
		}
	}
	var ranges []string
	var args []any
	search := func(f RunFilter, from string, states ...schemas.State) {
		if len(states) > 0 {
			c := f.conditions(states)
			ranges = append(ranges, "(SELECT id FROM "+from+" "+c.where()+" ORDER BY id DESC"+limit(f.Limit)+")")
			args = append(args, c.args...)
		}
	}
	search(f, string(Waiting), states[Waiting]...)
	search(f, string(Active), states[Active]...)
	switch {
	case f.Owner != nil && (*f.Owner != "" || f.Trigger != ""):
		search(f, "finished_runs FORCE INDEX (by_trigger)", states[Finished]...)
	case f.Jobs != nil && len(f.Jobs) <= fewJobs:
		for _, id := range f.Jobs {
			f.Jobs = []int64{id}
			for _, state := range states[Finished] {
				search(f, "finished_runs FORCE INDEX (by_job)", state)
			}
		}
	default:
		for _, state := range states[Finished] {
			search(f, "finished_runs FORCE INDEX (by_state)", state)
		}
	}
	if len(ranges) == 0 {
		return nil, nil
	}
	return tx.ids("SELECT id FROM ("+strings.Join(ranges, " UNION ALL ")+") found ORDER BY id DESC"+limit(f.Limit), args...)
}

func (f RunFilter) conditions(states []schemas.State) *conditions {
	c := &conditions{}
	// With no test of the state, a search of a whole shelf stays within its index.
	if f.States != nil || len(states) == 1 {
		anyOf(c, "state", states)
	}
	anyOf(c, "job_id", f.Jobs)
	anyOf(c, "lane", f.Lanes)
	c.add(shelfOf(states[0]) == Active, "lane > ?", job.PartLane)
	if f.Owner != nil {
		c.add(true, "owner = ?", *f.Owner)
	}
	c.add(f.Trigger != "", "trigger_name = ?", f.Trigger)
	since, until := job.FirstID(f.Since), job.FirstID(f.Until)
	c.add(!f.Since.IsZero(), "id >= ?", since[:])
	c.add(!f.Until.IsZero(), "id < ?", until[:])
	c.add(f.Before != job.ID{}, "id < ?", f.Before[:])
	return c
}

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
