package store

import (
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

	// after ends a list before the run with this id.
	after job.ID
}

const (
	// fewJobs is how many jobs one statement searches one by one.
	fewJobs = 100
	// glimpse is how many of the latest runs in each state are sifted for those of more jobs than that.
	glimpse = 2000
)

// FindRunIDs lists runs, latest scheduled first. It merges one index range for
// each shelf and final state, so its cost follows the limit and not the history.
func (tx *Tx) FindRunIDs(f RunFilter) ([]job.ID, error) {
	if len(f.Jobs) <= fewJobs || f.Limit == 0 || f.byTrigger() {
		return tx.searchRuns(f)
	}
	// So many jobs are likely to have enough runs among the latest of all.
	recent := f
	var err error
	if recent.after, err = tx.endOfGlimpse(f); err != nil {
		return nil, err
	}
	found, err := tx.searchRuns(recent)
	if err != nil || len(found) == f.Limit || recent.after == (job.ID{}) {
		return found, err
	}
	found = nil
	for jobs := range slices.Chunk(f.Jobs, fewJobs) {
		f.Jobs = jobs
		more, err := tx.searchRuns(f)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
		if slices.SortFunc(found, func(a, b job.ID) int { return b.Compare(a) }); len(found) >= f.Limit {
			found, f.after = found[:f.Limit], found[f.Limit-1]
		}
	}
	return found, nil
}

// endOfGlimpse is the latest run that is beyond the glimpse of its state, if any is.
func (tx *Tx) endOfGlimpse(f RunFilter) (end job.ID, err error) {
	for _, state := range f.statesByShelf()[Finished] {
		c := RunFilter{Since: f.Since, Until: f.Until, Before: f.Before}.conditions([]schemas.State{state})
		ids, err := tx.ids("SELECT id FROM finished_runs FORCE INDEX (by_state) "+c.where()+" ORDER BY id DESC LIMIT 1 OFFSET ?", append(c.args, glimpse)...)
		if err != nil {
			return end, err
		}
		end = slices.MaxFunc(append(ids, end), job.ID.Compare)
	}
	return end, nil
}

func (f RunFilter) byTrigger() bool { return f.Owner != nil && (*f.Owner != "" || f.Trigger != "") }

func (f RunFilter) statesByShelf() map[Shelf][]schemas.State {
	states := map[Shelf][]schemas.State{}
	for _, state := range slices.Concat(schemas.LiveStates, schemas.FinalStates) {
		if f.States == nil || slices.Contains(f.States, state) {
			states[shelfOf(state)] = append(states[shelfOf(state)], state)
		}
	}
	return states
}

func (tx *Tx) searchRuns(f RunFilter) ([]job.ID, error) {
	states := f.statesByShelf()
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
	case f.byTrigger():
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
	c.add(f.after != job.ID{}, "id > ?", f.after[:])
	return c
}
