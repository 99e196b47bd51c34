package store

import (
	"database/sql"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// SaveLogs keeps the entries of runs that exist, each once.
func (tx *Tx) SaveLogs(entries []job.LogEntry) error {
	ids := make([]job.ID, len(entries))
	for i, e := range entries {
		ids[i] = e.ID.Whole()
	}
	runs, err := tx.RunSummaries(ids)
	if err != nil {
		return err
	}
	exists := map[job.ID]bool{}
	for _, r := range runs {
		exists[r.ID] = true
	}
	lines := &insertion{table: "run_logs", columns: "run_id, part, epoch, hop, sequence, attempt, content", overwrite: true}
	progress := &insertion{table: "run_progress", columns: "run_id, progress", overwrite: true}
	for i, e := range entries {
		if exists[ids[i]] && len(e.Lines) > 0 {
			lines.add(ids[i][:], e.Part, e.Epoch, e.Hop, e.Sequence, e.Attempt, wire.MustMarshal(e.Lines))
		}
		if exists[ids[i]] && e.Progress != nil {
			progress.add(e.ID[:], wire.MustMarshal(e.Progress))
		}
	}
	return tx.insert(lines, progress)
}

// LogEntry is a stored entry, and its place in the order that they came in.
type LogEntry struct {
	Place         int64
	Part, Attempt int
	Lines         []schemas.LogLine
}

const logPageBytes = 512 << 10

// Log reads the entries of a run and its parts, or of one part, after a place. It says whether there may be more.
func (tx *Tx) Log(id job.ID, after int64) (entries []LogEntry, more bool, err error) {
	const most = 200
	run := id.Whole()
	c := &conditions{}
	c.add(true, "run_id = ? AND id > ?", run[:], after)
	c.add(id.Part() > 0, "part = ?", id.Part())
	size := 0
	err = tx.query(func(rows *sql.Rows) (bool, error) {
		var e LogEntry
		var content []byte
		if err := rows.Scan(&e.Place, &e.Part, &e.Attempt, &content); err != nil {
			return false, err
		}
		err := wire.Unmarshal(content, &e.Lines)
		entries, size = append(entries, e), size+len(content)
		more = size >= logPageBytes || len(entries) == most
		return !more, err
	}, "SELECT id, part, attempt, content FROM run_logs "+c.where()+" ORDER BY id"+limit(most), c.args...)
	return entries, more, err
}

// Progress reads what the handlers of some runs last said of their progress.
func (tx *Tx) Progress(ids []job.ID) (map[job.ID]*schemas.Progress, error) {
	type row struct {
		id       job.ID
		progress []byte
	}
	c := &conditions{}
	anyOf(c, "run_id", append([]job.ID{}, ids...))
	rows, err := collect(tx, func(r *row) []any { return []any{(*idColumn)(&r.id), &r.progress} }, "SELECT run_id, progress FROM run_progress "+c.where(), c.args...)
	found := map[job.ID]*schemas.Progress{}
	for _, r := range rows {
		if p := new(schemas.Progress); wire.Unmarshal(r.progress, p) == nil {
			found[r.id] = p
		}
	}
	return found, err
}
