package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/belfry/belfry/internal/pause"
)

const (
	// poll is how soon a node notices work that another node has stored.
	poll = 250 * time.Millisecond
	// contended is how soon to try again for rows that another node holds.
	contended = 10 * time.Millisecond
	// passTimeout frees a loop from a database connection that has gone silent.
	passTimeout = 15 * time.Second
)

// loop repeats a pass, which says how long it can wait unless woken.
type loop struct {
	doing string
	wake  pause.Signal
	pass  func(context.Context) (time.Duration, error)
}

// run starts passes until stop ends. Only life interrupts one.
func (l loop) run(stop, life context.Context, log *slog.Logger) {
	var backoff pause.Backoff
	failing := false
	for stop.Err() == nil {
		ctx, cancel := context.WithTimeout(life, passTimeout)
		wait, err := l.pass(ctx)
		cancel()
		if err != nil {
			// An outage is one line, not one for each try.
			if !failing && stop.Err() == nil {
				log.Warn("trouble "+l.doing+"; trying again", "error", err)
			}
			failing = true
			backoff.Wait(stop)
			continue
		}
		if failing {
			log.Info(l.doing + " again")
		}
		failing = false
		backoff.Reset()
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-l.wake:
			case <-stop.Done():
			}
		}
	}
}
