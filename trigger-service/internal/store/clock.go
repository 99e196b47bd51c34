package store

import (
	"context"
	"sync/atomic"
	"time"
)

// clock follows the database's clock with the node's monotonic one, so the
// node's own time of day plays no part.
type clock struct {
	last atomic.Pointer[reading]
	leap atomic.Pointer[Leap]
}

// Leap is a step forward of the database's clock.
type Leap struct {
	// Seen is by the node's own clock.
	Seen time.Time
	By   time.Duration
}

// leastLeap is more than slow answers commonly account for.
const leastLeap = 2 * time.Second

type reading struct {
	database time.Time
	// received is after the database read its clock, so the estimate is never ahead.
	received time.Time
}

// Now is the database's time, to within one round trip and never ahead of it.
func (s *Store) Now() time.Time {
	r := s.clock.last.Load()
	return r.database.Add(time.Since(r.received)).Truncate(time.Microsecond)
}

// SyncClock reads the database's clock. An error means that it is out of reach.
func (s *Store) SyncClock(ctx context.Context) error {
	var now time.Time
	if err := s.pool.QueryRowContext(ctx, "SELECT UTC_TIMESTAMP(6)").Scan(&now); err != nil {
		return err
	}
	s.clock.observe(now)
	return nil
}

// observe takes a reading. A slow answer would set the estimate back and make
// runs late, so small steps back are taken a little at a time.
func (c *clock) observe(database time.Time) {
	r := &reading{database: database, received: time.Now()}
	if last := c.last.Load(); last != nil {
		elapsed := r.received.Sub(last.received)
		estimate := last.database.Add(elapsed)
		if step := database.Sub(estimate); step > leastLeap {
			c.leap.Store(&Leap{Seen: r.received, By: step})
		}
		// No working clock drifts by more than a part in a thousand.
		if floor := estimate.Add(-elapsed / 1000); floor.After(database) && floor.Sub(database) < 100*time.Millisecond {
			r.database = floor
		}
	}
	c.last.Store(r)
}

// LastLeap is the latest leap that this node has seen, or nil.
func (s *Store) LastLeap() *Leap { return s.clock.leap.Load() }

// Skew is how far the node's time of day is ahead of the database's.
func (s *Store) Skew() time.Duration { return time.Now().Round(0).Sub(s.Now()) }
