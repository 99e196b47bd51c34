package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/belfry/belfry/internal/pause"
)

// lanework counts the transactions that free lanes or start waiting runs. Under
// overload they go before claims that would only add to the waiting, which is
// the costly way through: otherwise, the more is offered, the less is done.
type lanework struct{ underWay atomic.Int32 }

func (w *lanework) begin() (end func()) {
	w.underWay.Add(1)
	return func() { w.underWay.Add(-1) }
}

// awaitLull waits until none is under way, but no longer than most.
func (w *lanework) awaitLull(ctx context.Context, most time.Duration) {
	for began := time.Now(); w.underWay.Load() > 0 && time.Since(began) < most && ctx.Err() == nil; {
		pause.For(ctx, contended)
	}
}
