package schemas

import "time"

// Bounds on what one attempt may log.
const (
	MaxLogLine  = 8 << 10
	MaxLogBytes = 1 << 20
)

// Logs is a message to the nodes, through LogsExchange. Losing one loses no work.
type Logs struct {
	Schema  int        `json:"schema"`
	Entries []LogEntry `json:"entries"`
}

// LogEntry is what one copy of a task has logged since its last entry.
type LogEntry struct {
	Copy
	Attempt int `json:"attempt"`
	// Sequence counts the copy's entries from 0, so that one that comes twice is kept once.
	Sequence int       `json:"sequence"`
	Lines    []LogLine `json:"lines,omitempty"`
	Progress *Progress `json:"progress,omitempty"`
}

// LogLine is one line of a run's log.
type LogLine struct {
	At time.Time `json:"at"`
	// Level is DEBUG, INFO, WARN or ERROR, or else STDOUT or STDERR for a command.
	Level string `json:"level"`
	Text  string `json:"text"`
}

// Progress is how far a handler says that it has got.
type Progress struct {
	Done  int64  `json:"done"`
	Total int64  `json:"total,omitempty"`
	Note  string `json:"note,omitempty"`
}
