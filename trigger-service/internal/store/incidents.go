package store

import (
	"slices"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// announce stores the incidents and events of runs that have just ended. Most runs have neither.
func (tx *Tx) announce(ended []*job.Run) error {
	var incidents []job.Incident
	var events []*job.Run
	for _, r := range ended {
		if incident, ok := r.Incident(); ok {
			incidents = append(incidents, incident)
		}
		if r.Events {
			events = append(events, r)
		}
	}
	if err := tx.SaveIncidents(incidents); err != nil {
		return err
	}
	return tx.saveEvents(events)
}

// SaveIncidents leaves incidents for any node to gather into alerts.
func (tx *Tx) SaveIncidents(incidents []job.Incident) error {
	rows := insertion{table: "incidents", columns: "document"}
	for _, incident := range incidents {
		rows.add(wire.MustMarshal(incident))
	}
	return tx.insert(&rows)
}

// HasIncidents reports whether any are waiting.
func (tx *Tx) HasIncidents() (bool, error) {
	n, err := tx.count("incidents" + limit(1))
	return n > 0, err
}

// TakeIncidents removes and returns the oldest batch.
func (tx *Tx) TakeIncidents() ([]job.Incident, error) {
	type row struct {
		id       int64
		document string
	}
	rows, err := collect(tx, func(r *row) []any { return []any{&r.id, &r.document} },
		"SELECT id, document FROM incidents ORDER BY id"+limit(BatchSize)+tx.locking(TryExclusive))
	if err != nil {
		return nil, err
	}
	var ids []int64
	var incidents []job.Incident
	for _, r := range rows {
		var incident job.Incident
		if ids = append(ids, r.id); wire.Unmarshal([]byte(r.document), &incident) == nil {
			incidents = append(incidents, incident)
		}
	}
	return incidents, deleteIn(tx, "incidents", "id", ids)
}

func lanesIn(lanes []job.Lane) *conditions {
	c := &conditions{}
	for _, lane := range lanes {
		c.add(true, "job_id = ? AND lane = ?", lane.Job, lane.ID)
	}
	return c
}

// EpisodesAmong finds which of the lanes are in an episode.
func (tx *Tx) EpisodesAmong(occasion schemas.Occasion, lanes []job.Lane) (map[job.Lane]bool, error) {
	if len(lanes) == 0 {
		return map[job.Lane]bool{}, nil
	}
	c := lanesIn(lanes)
	return tx.episodes(" AND ("+c.joined(" OR ")+")", append([]any{occasion}, c.args...)...)
}

// Episodes finds all the lanes that are in an episode.
func (tx *Tx) Episodes(occasion schemas.Occasion) (map[job.Lane]bool, error) {
	return tx.episodes("", occasion)
}

func (tx *Tx) episodes(narrowing string, args ...any) (map[job.Lane]bool, error) {
	lanes, err := collect(tx, func(l *job.Lane) []any { return []any{&l.Job, &l.ID} }, "SELECT job_id, lane FROM episodes WHERE occasion = ?"+narrowing, args...)
	open := map[job.Lane]bool{}
	for _, lane := range lanes {
		open[lane] = true
	}
	return open, err
}

// SaveEpisodes opens and closes episodes, to get from the lanes that were in one to those that are.
func (tx *Tx) SaveEpisodes(occasion schemas.Occasion, was, is map[job.Lane]bool) error {
	var ended []job.Lane
	for lane := range was {
		if !is[lane] {
			ended = append(ended, lane)
		}
	}
	for batch := range slices.Chunk(ended, BatchSize) {
		c := lanesIn(batch)
		if err := tx.exec("DELETE FROM episodes WHERE occasion = ? AND ("+c.joined(" OR ")+")", append([]any{occasion}, c.args...)...); err != nil {
			return err
		}
	}
	// No overwriting: of two nodes that open an episode, the second must start again and find it open.
	begun := &insertion{table: "episodes", columns: "occasion, job_id, lane, since"}
	for lane := range is {
		if !was[lane] {
			begun.add(occasion, lane.Job, lane.ID, tx.Now())
		}
	}
	return tx.insert(begun)
}

// FirstUnstarted reads, for each of the jobs, the oldest due run that waits and the oldest
// that is on its way to a worker. It leaves out the runs that are late by design.
func (tx *Tx) FirstUnstarted(jobs []int64, due time.Time) ([]*job.Run, error) {
	var ids []job.ID
	for batch := range slices.Chunk(jobs, BatchSize) {
		rest := " AND cause NOT IN ('" + string(job.CauseBackfill) + "', '" + string(job.CauseCatchUp) + "') AND job_id IN " + marks(len(batch)) + " GROUP BY job_id"
		some, err := tx.ids("SELECT MIN(id) FROM waiting_runs WHERE due_at < ?"+rest+
			" UNION ALL SELECT MIN(id) FROM active_runs WHERE state IN ('pending', 'queued') AND lane <> ?"+rest,
			slices.Concat([]any{due}, arguments(batch), []any{job.PartLane}, arguments(batch))...)
		if err != nil {
			return nil, err
		}
		ids = append(ids, some...)
	}
	return tx.RunSummaries(ids)
}
