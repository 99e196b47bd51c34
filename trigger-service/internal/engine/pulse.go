package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const tickEvery = 500 * time.Millisecond

// pulse knows up to what time the workers' reports have been recorded.
//
// Silence can only be judged by that time. By the wall clock, any outage would
// make every long task look dead while its heartbeats sat in the queue. So nodes
// send ticks through belfry.results, behind the reports. Each node reads its
// share in order, so all is recorded up to the oldest of the nodes' last ticks.
type pulse struct {
	engine        *Engine
	ticked, hurry pause.Signal
	startedAt     time.Time

	mu sync.Mutex
	// own is this node's last tick; it is nil while the node is not listening.
	own            *time.Time
	listeningSince time.Time
	cluster        time.Time
	nodes          int
	wanted         time.Time
}

func newPulse(e *Engine) *pulse {
	return &pulse{engine: e, ticked: pause.NewSignal(), hurry: pause.NewSignal(), startedAt: e.Store.Now()}
}

func (p *pulse) setListening(listening bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.own, p.listeningSince = nil, time.Time{}
	if listening {
		p.own, p.listeningSince = new(time.Unix(0, 0)), time.Now()
		p.hurry.Raise()
	}
}

// listeningFor is how long this node has had both services without a break.
func (p *pulse) listeningFor() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.own == nil {
		return 0
	}
	return time.Since(p.listeningSince)
}

func (p *pulse) recorded(tick time.Time) {
	// A tick from the future was sent before the database's clock was set back.
	if tick.Sub(p.engine.Store.Now()) > time.Second || tick.Unix() < 0 {
		return
	}
	p.mu.Lock()
	p.own = &tick
	p.mu.Unlock()
	p.ticked.Raise()
	p.engine.recovery.ticked.Raise()
}

func (p *pulse) heard() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cluster
}

// Heard is the time up to which every report has been recorded. It is zero until that is known.
func (e *Engine) Heard() time.Time { return e.pulse.heard() }

// heardHere is like heard, but does not wait for other nodes, which may have died.
func (p *pulse) heardHere() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.own == nil {
		return time.Time{}
	}
	return *p.own
}

// nodeCount is how many nodes are listening, and at least this one.
func (p *pulse) nodeCount() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.nodes, 1)
}

// want sends a tick at once, for a decision that waits to have heard up to a time.
func (p *pulse) want(until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until.After(p.wanted) {
		p.wanted = until
		p.hurry.Raise()
	}
}

// sendTicks sends as many at a time as there are nodes, since the broker deals them out in turn.
func (p *pulse) sendTicks(ctx context.Context, conn *broker.Conn) error {
	for {
		if p.listeningFor() > 0 {
			body := wire.MustMarshal(schemas.Results{Schema: schemas.Version, Tick: p.engine.Store.Now()})
			err := conn.Publish(ctx, slices.Repeat([]broker.Message{{Exchange: schemas.ResultsExchange, Body: body}}, p.nodeCount())...)[0]
			if broker.IsNotFound(err) || errors.Is(err, broker.ErrUnroutable) {
				if err := conn.DeclareResults(); err != nil {
					return err
				}
			}
		}
		select {
		case <-time.After(tickEvery):
		case <-p.hurry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// pass shares this node's last tick and learns those of the others.
func (p *pulse) pass(ctx context.Context) (time.Duration, error) {
	e, tx := p.engine, p.engine.Store.Read(ctx)
	p.mu.Lock()
	own := p.own
	p.mu.Unlock()
	now := tx.Now()
	err := tx.SaveNode(&store.Node{ID: e.Node, Version: e.Version, StartedAt: p.startedAt, SeenAt: now, HeardAt: own, ClockSkew: e.Store.Skew()})
	if err != nil {
		return 0, err
	}
	nodes, err := tx.Nodes()
	if err != nil {
		return 0, err
	}
	var ticks []time.Time
	for _, n := range nodes {
		if n.HeardAt != nil {
			ticks = append(ticks, *n.HeardAt)
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	awaited := p.cluster.Before(p.wanted)
	if p.nodes = len(ticks); len(ticks) > 0 {
		// A node that awaits its first tick holds the time where it was.
		if oldest := slices.MinFunc(ticks, time.Time.Compare); oldest.Unix() > 0 {
			p.cluster = oldest
		}
	}
	if awaited {
		e.admitter.nudged.Raise()
	}
	if p.cluster.Before(p.wanted) && now.Sub(p.wanted) < tickEvery {
		return 2 * contended, nil
	}
	return 2 * tickEvery, nil
}
