package engine

import (
	"cmp"
	"strings"
	"sync"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/verdict"
)

// The ledger remembers at least this many of the latest, and at most twice as many.
const (
	rememberedCancels = 50_000
	rememberedCopies  = 5_000
)

// past is what this process did with a copy that it once held.
type past int

const (
	unseen past = iota
	// received and started are as far as a copy got before its channel was lost.
	received
	started
	// settled means that only the ack was left to do.
	settled
)

// ledger knows which runs are here, which were, and which are cancelled.
type ledger struct {
	mu      sync.Mutex
	holders map[string]*holding
	pasts   recent[schemas.Copy, past]
	// cancels gives the last cancelled epoch of each run.
	cancels recent[string, int]
}

func newLedger(slots int) *ledger {
	return &ledger{
		holders: map[string]*holding{},
		pasts:   newRecent[schemas.Copy, past](rememberedCopies + slots),
		cancels: newRecent[string, int](rememberedCancels),
	}
}

// enter makes h the holder of its run, unless that has one, which it returns.
func (l *ledger) enter(h *holding) (holder *holding, before past, cancelled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if holder := l.holders[h.task.RunID]; holder != nil {
		return holder, unseen, false
	}
	l.holders[h.task.RunID] = h
	before, _ = l.pasts.get(h.task.Copy)
	epoch, found := l.cancels.get(h.task.RunID)
	return nil, before, found && h.task.Epoch <= epoch
}

func (l *ledger) leave(h *holding, what past) {
	key := h.task.Copy
	// A decoded string may keep its whole message alive.
	key.RunID = strings.Clone(key.RunID)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders[key.RunID] == h {
		delete(l.holders, key.RunID)
		if what != unseen {
			l.pasts.put(key, what)
		}
	}
}

func (l *ledger) cancel(c schemas.Copy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	epoch, _ := l.cancels.get(c.RunID)
	l.cancels.put(strings.Clone(c.RunID), max(epoch, c.Epoch))
	if h := l.holders[c.RunID]; h != nil && h.task.Epoch <= c.Epoch {
		h.interrupt(verdict.Cancel)
	}
}

func (l *ledger) stop(c schemas.Copy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.holders[c.RunID]; h != nil && h.task.Copy == c {
		h.interrupt(verdict.Stop)
	}
}

func (l *ledger) interruptAll(why verdict.Interrupt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.holders {
		h.interrupt(why)
	}
}

// order compares two copies of one run.
func order(a, b schemas.Copy) int {
	return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Hop, b.Hop))
}

// recent is a map that forgets its older half when it is full.
type recent[K comparable, V any] struct {
	size         int
	newer, older map[K]V
}

func newRecent[K comparable, V any](size int) recent[K, V] {
	return recent[K, V]{size: size, newer: map[K]V{}, older: map[K]V{}}
}

func (r *recent[K, V]) put(key K, value V) {
	if len(r.newer) >= r.size {
		r.newer, r.older = r.older, r.newer
		clear(r.newer)
	}
	r.newer[key] = value
}

func (r *recent[K, V]) get(key K) (V, bool) {
	if value, ok := r.newer[key]; ok {
		return value, true
	}
	value, ok := r.older[key]
	return value, ok
}
