package journal

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

const maxNote = 200

// The lines that mark a cut.
var (
	fullText = fmt.Sprintf("[the log is cut here: an attempt may log %d KiB]", schemas.MaxLogBytes>>10)
	gapText  = "[lines are missing here: the worker could not send them fast enough]"
)

// Journal is the log of one attempt. It costs nothing until it is written to.
type Journal struct {
	Backlog *Backlog
	Task    *schemas.Task
	// Echo also gets what goes through Logger.
	Echo *slog.Logger
	// Sequence numbers the next entry. It may be read after Close.
	Sequence int

	once   sync.Once
	logger *slog.Logger

	used, full, closed atomic.Bool
	// open is the latest entry, which grows until it is taken.
	open *entry
	size int
	gap  bool
}

// Add logs one line, unless a bound forbids it.
func (j *Journal) Add(level, text string) {
	if j.full.Load() {
		return
	}
	text = wire.Clip(text, schemas.MaxLogLine)
	j.write(func() {
		switch {
		case j.full.Load():
		case j.Backlog.size >= maxBacklog:
			if !j.gap {
				j.gap = true
				j.addLine("WARN", gapText)
			}
		case j.size+len(text)+overhead > schemas.MaxLogBytes-len(fullText):
			j.full.Store(true)
			j.addLine("WARN", fullText)
		default:
			j.gap = false
			j.addLine(level, text)
		}
	})
}

// Progress replaces any progress that has not been taken yet.
func (j *Journal) Progress(p schemas.Progress) {
	p.Note = wire.Clip(p.Note, maxNote)
	j.write(func() { j.entry().Progress = &p })
}

// Close ends the journal, and asks for its last entry to be sent at once.
func (j *Journal) Close() {
	if j.closed.Store(true); j.used.Load() {
		j.Backlog.mu.Lock()
		defer j.Backlog.mu.Unlock()
		if j.open != nil && !j.open.taken {
			j.Backlog.Urgent.Raise()
		}
	}
}

func (j *Journal) write(change func()) {
	j.used.Store(true)
	j.Backlog.mu.Lock()
	defer j.Backlog.mu.Unlock()
	if !j.closed.Load() && j.Backlog.size < maxBacklog+reserve {
		change()
	}
}

func (j *Journal) addLine(level, text string) {
	e := j.entry()
	e.Lines = append(e.Lines, schemas.LogLine{At: time.Now().UTC(), Level: level, Text: text})
	j.size += len(text) + overhead
	j.Backlog.grow(e, len(text)+overhead)
}

func (j *Journal) entry() *entry {
	if j.open == nil || j.open.taken {
		j.open = &entry{LogEntry: schemas.LogEntry{Copy: j.Task.Copy, Attempt: j.Task.Attempt, Sequence: j.Sequence}}
		// A decoded string may keep its whole message alive.
		j.open.RunID = strings.Clone(j.open.RunID)
		j.Sequence++
		j.Backlog.entries = append(j.Backlog.entries, j.open)
		j.Backlog.grow(j.open, overhead+maxNote)
	}
	return j.open
}
