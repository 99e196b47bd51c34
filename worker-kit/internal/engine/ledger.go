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
	rememberedCancels = schemas.MaxParts + 20_000
	rememberedCopies  = 5_000
)

// stage is how far this process got with a copy that it once held.
type stage int

const (
	unseen stage = iota
	// received and started are as far as a copy got before its channel was lost.
	received
	started
	// settled means that only the ack was left to do.
	settled
)

// past is what this process did with a copy.
type past struct {
	stage stage
	// logged counts its log entries, so that another call's do not pass for repeats.
	logged int
}

// work is a run, or one part of a run.
type work struct {
	runID string
	part  int
}

func workOf(c schemas.Copy) work { return work{c.RunID, c.Part} }

// ledger knows what work is here, what was, and what is cancelled.
type ledger struct {
	mu      sync.Mutex
	holders map[work]*holding
	pasts   recent[schemas.Copy, past]
	// cancels gives the last cancelled epoch.
	cancels recent[work, int]
}

func newLedger(slots int) *ledger {
	return &ledger{
		holders: map[work]*holding{},
		pasts:   newRecent[schemas.Copy, past](rememberedCopies + slots),
		cancels: newRecent[work, int](rememberedCancels),
	}
}

// enter makes h the holder of its work, unless that has one, which it returns.
func (l *ledger) enter(h *holding) (holder *holding, before past, cancelled bool) {
	key := workOf(h.task.Copy)
	l.mu.Lock()
	defer l.mu.Unlock()
	if holder := l.holders[key]; holder != nil {
		if holder.left == nil {
			holder.left = make(chan struct{})
		}
		return holder, past{}, false
	}
	l.holders[key] = h
	before, _ = l.pasts.get(h.task.Copy)
	epoch, found := l.cancels.get(key)
	return nil, before, found && h.task.Epoch <= epoch
}

func (l *ledger) leave(h *holding, what past) {
	c := h.task.Copy
	// A decoded string may keep its whole message alive.
	c.RunID = strings.Clone(c.RunID)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.holders[workOf(c)] != h {
		return
	}
	delete(l.holders, workOf(c))
	if what.stage != unseen {
		l.pasts.put(c, what)
	}
	if h.left != nil {
		close(h.left)
	}
}

func (l *ledger) cancel(c schemas.Copy) {
	key := work{strings.Clone(c.RunID), c.Part}
	l.mu.Lock()
	defer l.mu.Unlock()
	epoch, _ := l.cancels.get(key)
	l.cancels.put(key, max(epoch, c.Epoch))
	if h := l.holders[key]; h != nil && h.task.Epoch <= c.Epoch {
		h.interrupt(verdict.Cancel)
	}
}

func (l *ledger) stop(c schemas.Copy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.holders[workOf(c)]; h != nil && h.task.Copy == c {
		h.interrupt(verdict.Stop)
	}
}

func (l *ledger) interruptAll(why verdict.Interrupt) {
	l.each(func(h *holding) { h.interrupt(why) })
}

// noticeLosses interrupts the holders whose channel has closed.
func (l *ledger) noticeLosses() {
	l.each(func(h *holding) { h.interruption() })
}

func (l *ledger) each(do func(*holding)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.holders {
		do(h)
	}
}

// order compares two copies of the same work.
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
