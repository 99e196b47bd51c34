package store

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
)

// TriggerKey identifies a trigger, and is the order in which triggers are listed.
type TriggerKey struct {
	Job         int64
	Owner, Name string
}

// Compare orders keys as the database does.
func (k TriggerKey) Compare(other TriggerKey) int {
	return cmp.Or(cmp.Compare(k.Job, other.Job), cmp.Compare(k.Owner, other.Owner), cmp.Compare(k.Name, other.Name))
}

// KeyOf is a trigger's key.
func KeyOf(t *job.Trigger) TriggerKey { return TriggerKey{t.JobID, t.Owner, t.Name} }

// TriggerFilter narrows a search. A zero field matches everything.
type TriggerFilter struct {
	Jobs []int64
	// Owner may point at "", which matches the triggers that have no owner.
	Owner    *string
	Name     string
	Calendar string
	// Owned matches those that have an owner; Filed those that a file keeps.
	Owned, Filed, Parked bool
	DueBy                time.Time
	// FiredAfter matches those whose last slot is later than this.
	FiredAfter time.Time
	After      TriggerKey
	Limit      int
}

func (f TriggerFilter) conditions() *conditions {
	c := &conditions{}
	anyOf(c, "job_id", f.Jobs)
	if f.Owner != nil {
		c.add(true, "owner = ?", *f.Owner)
	}
	c.add(f.Name != "", "name = ?", f.Name)
	c.add(f.Calendar != "", "calendar = ?", f.Calendar)
	c.add(f.Owned, "owner > ''")
	c.add(f.Filed, "filed = TRUE")
	c.add(f.Parked, "parked IS NOT NULL")
	c.add(!f.DueBy.IsZero(), "due_at <= ?", f.DueBy)
	// The first test is the one that an index can answer.
	c.add(!f.FiredAfter.IsZero(), "due_at > ? AND last_slot > ?", f.FiredAfter, f.FiredAfter)
	c.add(f.After.Job != 0, "(job_id > ? OR job_id = ? AND (owner > ? OR owner = ? AND name > ?))",
		f.After.Job, f.After.Job, f.After.Owner, f.After.Owner, f.After.Name)
	return c
}

// FindTriggers lists triggers in the order of their keys.
func (tx *Tx) FindTriggers(f TriggerFilter) ([]*job.Trigger, error) {
	c := f.conditions()
	// Left to itself, MariaDB reads a job's triggers from the first to get to a later page.
	var index string
	if f.After.Job != 0 && f.Owner == nil && !f.Filed {
		index = "FORCE INDEX (by_name) "
	}
	return tx.findTriggers(0, index+c.where()+" ORDER BY job_id, owner, name"+limit(f.Limit), c.args...)
}

// FindTriggerIDs lists the ids alone, for a caller that goes on to lock them in batches.
func (tx *Tx) FindTriggerIDs(f TriggerFilter) ([]int64, error) {
	c := f.conditions()
	return tx.numbers("SELECT id FROM triggers "+c.where()+limit(f.Limit), c.args...)
}

// CountTriggers counts the matching triggers, up to the filter's limit.
func (tx *Tx) CountTriggers(f TriggerFilter) (int, error) {
	c := f.conditions()
	return tx.count("triggers "+c.where()+limit(f.Limit), c.args...)
}

// TriggersKeyed reads the triggers that have these keys.
func (tx *Tx) TriggersKeyed(keys []TriggerKey, lock Lock) (map[TriggerKey]*job.Trigger, error) {
	var ids []int64
	for batch := range slices.Chunk(keys, BatchSize) {
		c := &conditions{}
		for _, key := range batch {
			c.add(true, "job_id = ? AND owner = ? AND name = ?", key.Job, key.Owner, key.Name)
		}
		some, err := tx.numbers("SELECT id FROM triggers FORCE INDEX (by_name) WHERE "+c.joined(" OR "), c.args...)
		if err != nil {
			return nil, err
		}
		ids = append(ids, some...)
	}
	triggers, err := tx.Triggers(ids, lock)
	found := make(map[TriggerKey]*job.Trigger, len(triggers))
	for _, t := range triggers {
		found[KeyOf(t)] = t
	}
	return found, err
}

// CountLimit is where the counts that are only for show stop.
const CountLimit = 1000

// Outlook is how many triggers a job has, up to CountLimit, and below that its next slot.
type Outlook struct {
	Triggers int
	Next     time.Time
}

// Outlooks reads the outlook of each of the jobs.
func (tx *Tx) Outlooks(jobs []int64) (map[int64]Outlook, error) {
	type row struct {
		job int64
		Outlook
	}
	if len(jobs) == 0 {
		return nil, nil
	}
	// The index alone tells which jobs are at the limit, which spares reading their rows.
	probe := "(SELECT job_id FROM triggers FORCE INDEX (by_name) WHERE job_id = ? LIMIT 1 OFFSET " + strconv.Itoa(CountLimit-1) + ")"
	full, err := tx.numbers(strings.Join(slices.Repeat([]string{probe}, len(jobs)), " UNION ALL "), arguments(jobs)...)
	if err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(id int64) bool { return slices.Contains(full, id) })
	rows, err := perJob(tx, func(r *row) []any { return []any{&r.job, &r.Triggers, (*timeColumn)(&r.Next)} }, jobs,
		"SELECT job_id, COUNT(*), MIN(IF(due_at IS NULL, NULL, next_slot))", "SELECT job_id, due_at, next_slot FROM triggers FORCE INDEX (by_name)", CountLimit, "")
	outlooks := map[int64]Outlook{}
	for _, id := range full {
		outlooks[id] = Outlook{Triggers: CountLimit}
	}
	for _, r := range rows {
		outlooks[r.job] = r.Outlook
	}
	return outlooks, err
}
