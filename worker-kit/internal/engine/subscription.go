package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/belfry/belfry/internal/broker"
)

// Before it cancels, a subscription looks this often, this many times, for a lull in its deliveries.
const (
	lullTime   = 50 * time.Millisecond
	lullChecks = 5
)

// subscription is one consumer, whose prefetch is the slots that its lane lent it.
type subscription struct {
	*line
	consumer *broker.Consumer
	slots    int
	// held counts its tasks, under the lane's lock.
	held int

	unacked atomic.Int64
	// acking is shared by acks, so that stop can hold them all back.
	acking   sync.RWMutex
	stopping atomic.Bool
	ended    chan struct{}
}

// ack fails only with the channel, and then the ledger recognises the redelivery.
func (s *subscription) ack(delivery broker.Delivery) {
	s.acking.RLock()
	defer s.acking.RUnlock()
	s.unacked.Add(-1)
	s.acked.Add(1)
	_ = delivery.Ack()
}

// stop returns once the subscription can draw in no more tasks.
func (s *subscription) stop() {
	if !s.stopping.Swap(true) && !closed(s.ended) {
		s.acking.Lock()
		s.awaitLull()
		_ = s.consumer.Cancel() // It fails only with its channel, which ends it too.
		s.acking.Unlock()
	}
	<-s.ended
}

// awaitLull waits until no delivery seems to be on its way. The broker takes back
// those that a cancel overtakes, and their next worker would see a crash.
func (s *subscription) awaitLull() {
	before := int64(-1)
	for range lullChecks {
		unacked := s.unacked.Load()
		if unacked == int64(s.slots) || unacked == before {
			return
		}
		before = unacked
		time.Sleep(lullTime)
	}
}
