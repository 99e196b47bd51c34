package job

import (
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// LogEntry is a worker's log entry, made safe to store.
type LogEntry struct {
	schemas.LogEntry
	ID ID
}

// ReadLogEntry bounds everything in an entry, as ReadReport does for a report.
func ReadLogEntry(e schemas.LogEntry) (LogEntry, error) {
	id, err := IDOf(e.Copy)
	boundCounts(&e.Epoch, &e.Hop, &e.Sequence, &e.Attempt)
	size := 0
	for i := range e.Lines {
		line := &e.Lines[i]
		boundTimes(&line.At)
		line.Level, line.Text = wire.Clip(line.Level, 16), wire.Clip(line.Text, schemas.MaxLogLine)
		// Each line is charged for its fields too, or empty ones would be free.
		if size += 50 + len(line.Text); size > 2*schemas.MaxLogBytes {
			e.Lines = e.Lines[:i]
			break
		}
	}
	if e.Progress != nil {
		e.Progress.Note = wire.Clip(e.Progress.Note, schemas.MaxError)
	}
	return LogEntry{e, id}, err
}
