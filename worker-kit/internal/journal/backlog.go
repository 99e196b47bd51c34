// Package journal collects the lines and progress of attempts, within bounds,
// for someone else to send. Nothing here waits for anything but a lock.
package journal

import (
	"sync"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
)

// Sizes are of text, with an overhead for each line and entry so that empty ones count too.
const (
	overhead = 48
	// maxBacklog bounds the lines that await sending. Progress and word of a cut may also use the reserve.
	maxBacklog = 8 << 20
	reserve    = 2 << 20
	// messageSize is where one message ends and the next begins.
	messageSize = 256 << 10
)

// Backlog is what all the attempts of a worker have logged and nobody has taken yet.
type Backlog struct {
	// Filled hears that there is something to take, and Urgent that it should not wait.
	Filled, Urgent pause.Signal

	// mu also guards the journals.
	mu      sync.Mutex
	entries []*entry
	size    int
}

type entry struct {
	schemas.LogEntry
	size  int
	taken bool
}

// NewBacklog makes an empty backlog.
func NewBacklog() *Backlog {
	return &Backlog{Filled: pause.NewSignal(), Urgent: pause.NewSignal()}
}

// Take empties the backlog into messages.
func (b *Backlog) Take() (messages []schemas.Logs) {
	b.mu.Lock()
	defer b.mu.Unlock()
	room := 0
	for _, e := range b.entries {
		if room <= 0 {
			messages, room = append(messages, schemas.Logs{Schema: schemas.Version}), messageSize
		}
		last := &messages[len(messages)-1]
		last.Entries = append(last.Entries, e.LogEntry)
		room -= e.size
		*e = entry{taken: true}
	}
	b.entries, b.size = nil, 0
	return messages
}

// grow needs the lock.
func (b *Backlog) grow(e *entry, size int) {
	e.size += size
	b.size += size
	b.Filled.Raise()
	if b.size > messageSize {
		b.Urgent.Raise()
	}
}
