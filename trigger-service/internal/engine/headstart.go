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
// a change waits for its locks: all is as if the claim had taken no time.

const (
	// claimTime is a little more than one trigger's share of a claim.
	claimTime = 50 * time.Microsecond
	// longestHeadStart bounds how long changes, and triggers stored meanwhile, are kept waiting.
	longestHeadStart = poll
)

var errClockSetBack = errors.New("the database's clock was set back")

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
	return 0, c.engine.Transact(ctx, func(tx *store.Tx) error { return c.claimAhead(ctx, tx, due) })
}

func (c *claimer) claimAhead(ctx context.Context, tx *store.Tx, due time.Time) error {
	fired, bytes := 0, 0
	for bytes < store.BatchBytes {
		left := due.Sub(tx.Now())
		claim := store.Claim{Limit: min(int(left/claimTime), store.BatchSize)}
		if claim.Limit <= 0 {
			break
		}
		h, err := fire(tx, claim, due)
		if err != nil {
			return err
		}
		fired, bytes = fired+h.fired, bytes+h.bytes
		if h.claimed < claim.Limit || h.fired <= h.claimed/2 {
			break
		}
	}
	for left := due.Sub(tx.Now()); left > 0; left = due.Sub(tx.Now()) {
		if left > 2*longestHeadStart {
			return errClockSetBack
		}
		if !pause.For(ctx, left) {
			return ctx.Err()
		}
	}
	if fired >= firstBatch {
		c.rush.extend()
	}
	return nil
}
