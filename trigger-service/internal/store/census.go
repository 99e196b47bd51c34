package store

import (
	"time"

	"github.com/belfry/belfry/schemas"
)

// CensusLimit is where each count of a census stops, so that a huge backlog costs no more than a large one.
const CensusLimit = 100_000

// Census counts what the whole installation has in hand.
type Census struct {
	Live                        map[schemas.State]int
	DeadLetters, ParkedTriggers int
	Workers                     int
	// UnsentEvents await the broker, and RefusedAlerts an endpoint that has failed them.
	UnsentEvents, RefusedAlerts int
}

// Census counts the workers that were alive at the time heard, and the rest as it is now.
func (tx *Tx) Census(heard time.Time) (c Census, err error) {
	count := func(from string, args ...any) (n int) {
		if err == nil {
			n, err = tx.count(from+limit(CensusLimit), args...)
		}
		return n
	}
	c.Live = map[schemas.State]int{}
	for _, state := range schemas.LiveStates {
		c.Live[state] = count(string(shelfOf(state))+" WHERE state = ?", state)
	}
	c.DeadLetters = count("dead_letters")
	c.ParkedTriggers = count("triggers WHERE parked IS NOT NULL")
	c.Workers = count("workers WHERE alive_until > ? AND NOT gone", heard)
	c.UnsentEvents = count("events")
	c.RefusedAlerts = count("alerts WHERE state = 'sending' AND error <> ''")
	return c, err
}
