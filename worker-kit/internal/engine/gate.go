package engine

import "sync"

// gate is open while the worker takes in tasks. It closes for a task that must
// run alone, and for good at shutdown.
type gate struct {
	lanes []*lane

	mu sync.Mutex
	// closing is replaced each time that the gate opens again.
	closing chan struct{}
	forGood bool
}

func newGate(lanes []*lane) *gate { return &gate{lanes: lanes, closing: make(chan struct{})} }

// whenClosed gives a channel that closes when the gate does, or has already.
func (g *gate) whenClosed() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.closing
}

// close reports whether it was this call that closed the gate.
func (g *gate) close() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if closed(g.closing) {
		return false
	}
	close(g.closing)
	g.wakeLanes()
	return true
}

func (g *gate) reopen() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.forGood {
		g.closing = make(chan struct{})
		g.wakeLanes()
	}
}

func (g *gate) shut() {
	g.mu.Lock()
	g.forGood = true
	g.mu.Unlock()
	g.close()
}

func (g *gate) wakeLanes() {
	for _, l := range g.lanes {
		l.changed.Raise()
	}
}

func closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
