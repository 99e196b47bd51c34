package engine

import (
	"context"
	"errors"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// A crowd's claim begins early by about as long as it takes, and commits at the
// due time, so that only publishing is left. Until then nobody sees its runs, and
// changes to its triggers and jobs wait for its locks, so no pause is outrun.

const (
	// claimTime is a little more than one trigger's share of a claim.
	claimTime = 50 * time.Microsecond
	// longestHeadStart bounds how long changes, and triggers stored meanwhile, are kept waiting.
	longestHeadStart = poll
)

// crowd is the triggers that are due next.
type crowd struct {
	due       time.Time
	headStart time.Duration
}

// approach claims the triggers that are due after wait, or says how long to put that off.
func (c *claimer) approach(ctx context.Context, due time.Time, wait time.Duration) (time.Duration, error) {
	if wait > longestHeadStart {
		return min(wait-longestHeadStart, poll), nil
	}
	if !c.coming.due.Equal(due) {
		n, err := c.engine.Store.Read(ctx).CountDue(due, int(longestHeadStart/claimTime))
		if err != nil {
			return 0, err
		}
		c.coming = crowd{due, time.Duration(n) * claimTime}
		return due.Sub(c.engine.Store.Now()) - c.coming.headStart, nil
	}
	if wait > c.coming.headStart {
		return wait - c.coming.headStart, nil
	}
	fired := 0
	err := c.engine.Transact(ctx, func(tx *store.Tx) (err error) {
		if fired, err = fireAhead(tx, due); err != nil || fired == 0 {
			return err
		}
		if err = awaitTime(ctx, tx, due); fired >= firstBatch {
			c.rush.extend()
		}
		return err
	})
	if fired == 0 {
		return due.Sub(c.engine.Store.Now()), err
	}
	return 0, err
}

// fireAhead fires one batch, and more for as long as there is time.
func fireAhead(tx *store.Tx, due time.Time) (fired int, err error) {
	for bytes := 0; ; {
		h, err := fire(tx, store.Claim{Limit: store.BatchSize}, due)
		fired, bytes = fired+h.fired, bytes+h.bytes
		// The triggers that a batch has left come first in the next.
		exhausted := h.claimed < store.BatchSize || h.fired <= h.claimed/2
		if err != nil || exhausted || bytes >= store.BatchBytes || due.Sub(tx.Now()) < store.BatchSize/2*claimTime {
			return fired, err
		}
	}
}

func awaitTime(ctx context.Context, tx *store.Tx, due time.Time) error {
	for left := due.Sub(tx.Now()); left > 0; left = due.Sub(tx.Now()) {
		if left > 2*longestHeadStart {
			return errors.New("the database's clock was set back")
		}
		if !pause.For(ctx, left) {
			return ctx.Err()
		}
	}
	return nil
}
