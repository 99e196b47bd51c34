package engine

import (
	"context"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
)

// logDelay is how long a line waits for others to share its message.
const logDelay = 250 * time.Millisecond

// shipLogs sends the backlog as it fills, and a last time when finish closes.
//
// The broker throttles a whole connection whose queue falls behind, so logs have
// one to themselves, opened for the first line.
func (e *engine) shipLogs(finish <-chan struct{}) {
	connect := sync.OnceFunc(func() { e.keepPublishing("logging", e.out.ServeLogs) })
	for last := false; !last; {
		select {
		case <-e.backlog.Filled:
			select {
			case <-time.After(logDelay):
			case <-e.backlog.Urgent:
			case <-finish:
			}
		case <-finish:
		}
		last = closed(finish)
		for _, logs := range e.backlog.Take() {
			connect()
			_ = e.out.Log(e.life, logs) // It fails only when the worker has ended.
		}
	}
}

// keepPublishing runs serve on a connection of its own for the rest of the worker's life.
func (e *engine) keepPublishing(role string, serve func(context.Context, *broker.Conn) error) {
	e.background.Go(func() {
		_ = e.Broker.Keep(e.life, broker.Role{Name: "belfry worker " + e.id + " (" + role + ")"}, e.Log, serve) // The outbox is never fatal.
	})
}
