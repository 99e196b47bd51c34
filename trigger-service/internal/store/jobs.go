package store

import (
	"maps"
	"slices"
	"strings"

	"github.com/belfry/belfry/trigger-service/internal/job"
)

type jobRow struct {
	ID, Version  int64
	Name, Source string
	Dependents   string
	Spec, Pause  []byte
	Deleted      bool
}

func (jobRow) TableName() string { return "jobs" }

// Jobs reads jobs by id, deleted ones included.
func (tx *Tx) Jobs(ids []int64, lock Lock) (map[int64]*job.Job, error) {
	found := map[int64]*job.Job{}
	for batch := range slices.Chunk(distinct(ids), BatchSize) {
		jobs, err := tx.findJobs("FORCE INDEX (PRIMARY) WHERE id IN "+marks(len(batch))+tx.locking(lock), arguments(batch)...)
		if err != nil {
			return nil, err
		}
		for _, j := range jobs {
			found[j.ID] = j
		}
	}
	return found, nil
}

// JobsNamed reads jobs by name, deleted ones included.
func (tx *Tx) JobsNamed(names []string, lock Lock) (map[string]*job.Job, error) {
	// Locks are always taken through the primary key, in its order.
	var ids []int64
	for batch := range slices.Chunk(names, BatchSize) {
		some, err := tx.numbers("SELECT id FROM jobs WHERE name IN "+marks(len(batch)), arguments(batch)...)
		if err != nil {
			return nil, err
		}
		ids = append(ids, some...)
	}
	jobs, err := tx.Jobs(ids, lock)
	found := make(map[string]*job.Job, len(jobs))
	for _, j := range jobs {
		found[j.Name] = j
	}
	return found, err
}

// AllJobs reads every job in order of name, deleted ones included.
func (tx *Tx) AllJobs() ([]*job.Job, error) { return tx.findJobs("ORDER BY name") }

// findJobs reads only versions, and then the definitions that it has not compiled before.
func (tx *Tx) findJobs(clauses string, args ...any) ([]*job.Job, error) {
	versions, err := collect(tx, func(v *jobVersion) []any { return []any{&v.id, &v.version} }, "SELECT id, version FROM jobs "+clauses, args...)
	if err != nil {
		return nil, err
	}
	jobs := make([]*job.Job, len(versions))
	missing := map[int64]int{}
	for i, v := range versions {
		var cached bool
		if jobs[i], cached = tx.store.cache.jobs.get(v); !cached {
			missing[v.id] = i
		}
	}
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(missing)), BatchSize) {
		var rows []jobRow
		if err := tx.db.Find(&rows, batch).Error; err != nil {
			return nil, err
		}
		for _, row := range rows {
			j := job.Load(row.Name, row.Spec)
			j.ID, j.Version, j.Source, j.Pause, j.Deleted = row.ID, row.Version, row.Source, decodePause(row.Pause), row.Deleted
			j.Dependents = strings.Fields(row.Dependents)
			tx.store.cache.jobs.put(jobVersion{j.ID, j.Version}, j)
			jobs[missing[j.ID]] = j
		}
	}
	for _, j := range jobs {
		tx.jobs[j.ID] = j
	}
	return jobs, nil
}

// SaveJobs stores the jobs, giving each a new version and each new one an id.
// The caller holds LockDefinitions.
func (tx *Tx) SaveJobs(jobs []*job.Job) error {
	if len(jobs) == 0 {
		return nil
	}
	var last int64
	if err := tx.db.Raw("SELECT COALESCE(MAX(id), 0) FROM jobs").Scan(&last).Error; err != nil {
		return err
	}
	rows := &insertion{table: "jobs", columns: "id, name, version, source, spec, pause, dependents, deleted", overwrite: true}
	for _, j := range jobs {
		if j.ID == 0 {
			last++
			j.ID = last
		}
		// Not a counter: a rolled-back version must never be mistaken for a later one.
		j.Version = job.NewNumber()
		rows.add(j.ID, j.Name, j.Version, j.Source, j.Spec(), encodePause(j.Pause), strings.Join(j.Dependents, " "), j.Deleted)
		tx.jobs[j.ID] = j
	}
	tx.effects.Jobs = append(tx.effects.Jobs, jobs...)
	return tx.insert(rows)
}

func distinct(ids []int64) []int64 { return slices.Compact(slices.Sorted(slices.Values(ids))) }
