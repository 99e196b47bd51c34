// Package pause waits without outliving a context.
package pause

import (
	"context"
	"math/rand/v2"
	"time"
)

// For waits for d and reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Backoff spaces out the tries of something that keeps failing. Its ceiling is
// low because a scheduler that comes back late fires late.
type Backoff struct{ last time.Duration }

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// Wait waits about twice as long as last time and reports whether ctx is still live.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, firstBackoff), maxBackoff)
	return For(ctx, b.last/2+rand.N(b.last/2))
}

// Reset starts again from the shortest wait.
func (b *Backoff) Reset() { b.last = 0 }
