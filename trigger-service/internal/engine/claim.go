package engine

import (
	"context"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const (
	// A burst starts with a small batch, to get its first runs out soon, and the batches then double.
	firstBatch = 256
	// jumpEvery is how often, behind a crowd, one batch goes to triggers that came due since.
	jumpEvery = 250 * time.Millisecond
	// giveWay is how long a node that cannot publish leaves a due trigger to one that can.
	giveWay = 500 * time.Millisecond
)

// claimer fires due triggers.
type claimer struct {
	engine  *Engine
	planned pause.Signal
	rush    rush

	next     store.Claim
	lastJump time.Time
	coming   crowd
}

func newClaimer(e *Engine) *claimer {
	return &claimer{engine: e, planned: pause.NewSignal(), next: store.Claim{Limit: firstBatch}}
}

func (c *claimer) pass(ctx context.Context) (time.Duration, error) {
	claim := c.next
	c.next = store.Claim{Limit: firstBatch}
	var h haul
	if claim.Limit == firstBatch {
		due, err := c.engine.Store.Read(ctx).NextDue()
		if err != nil || due.IsZero() {
			return poll, err
		}
		switch wait := due.Sub(c.engine.Store.Now()); {
		case wait > -giveWay && (!c.engine.outbox.open() || c.engine.listening.Load() == nil):
			return min(wait+giveWay, 5*contended), nil
		case wait > 0:
			return c.approach(ctx, due, wait)
		}
	}
	err := c.engine.Transact(ctx, func(tx *store.Tx) (err error) {
		if h, err = fire(tx, claim, time.Time{}); h.fired-h.blocked >= firstBatch {
			c.rush.extend()
		}
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case h.claimed == claim.Limit || !claim.DueAfter.IsZero():
		if h.claimed == claim.Limit {
			c.engine.outbox.awaitRoom(ctx, jumpEvery)
		}
		if h.blocked > h.claimed/2 {
			c.engine.lanework.awaitLull(ctx, jumpEvery)
		}
		c.next.Limit = min(2*claim.Limit, store.BatchSize)
		if h.fired == 0 {
			c.next.ExceptJobs = slices.Concat(claim.ExceptJobs, h.lockedJobs)
		}
		if claim.DueAfter.IsZero() && time.Since(c.lastJump) > jumpEvery && c.engine.Store.Now().Sub(h.lastDue) > jumpEvery {
			c.next.DueAfter, c.lastJump = h.lastDue, time.Now()
		}
	case h.fired == 0 && claim.Limit == firstBatch || len(claim.ExceptJobs) > 0:
		return contended, nil
	}
	return 0, nil
}
