package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry/belfry/internal/broker"
)

// minIdleTime is the least time for which a line is silent before it is suspected of being deaf.
const minIdleTime = 5 * time.Second

// line is a channel that a lane consumes on.
type line struct {
	conn    *broker.Conn
	channel *broker.Channel
	// users are its subscriptions and their tasks.
	users sync.WaitGroup
	// dropped says that a subscription ended without being asked to.
	dropped atomic.Bool

	received, acked atomic.Int64
	checked         int64
}

// idle reports whether the line has held no delivery since the last call.
func (l *line) idle() bool {
	before := l.checked
	l.checked = l.acked.Load()
	return l.received.Load() == before
}
