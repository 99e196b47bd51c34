package engine

import (
	"context"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/pause"
)

const (
	// rushTail is how long after a large claim its runs are still on their way to handlers.
	rushTail = 250 * time.Millisecond
	// longestRush keeps a load that never lets up from starving the recorder.
	longestRush = 750 * time.Millisecond
)

// rush is the start of a burst of due triggers. Recording costs the database as
// much as claiming, so the recorder holds off: nobody is late for its sake.
type rush struct {
	mu           sync.Mutex
	began, until time.Time
}

// extend notes that the claimer has a large batch in hand.
func (r *rush) extend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.until) > rushTail {
		r.began = now
	}
	r.until = now.Add(rushTail)
}

// lately reports whether the claimer has had a large batch within the last second.
func (r *rush) lately() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.until) < time.Second
}

func (r *rush) left() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return min(time.Until(r.until), time.Until(r.began.Add(longestRush)))
}

func (r *rush) sitOut(ctx context.Context) {
	for left := r.left(); left > 0 && ctx.Err() == nil; left = r.left() {
		pause.For(ctx, left)
	}
}
