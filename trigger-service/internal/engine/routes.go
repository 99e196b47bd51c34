package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

const (
	// upkeepEvery is how soon a missing part of the shared topology comes back.
	upkeepEvery = 30 * time.Second
	// maxParked bounds the runs that wait in memory for their routes.
	maxParked = 20_000
	// promptJobs is how many new jobs are declared before the change that made them returns.
	promptJobs = 20
)

// routes keeps the jobs' exchanges and queues in place. A publish to a missing
// exchange would fail the other jobs in its batch, and making a queue is slow,
// so a run whose route is in doubt is parked here while the others go ahead.
type routes struct {
	engine  *Engine
	changed pause.Signal

	mu     sync.Mutex
	doubts map[broker.Route]*doubt
	known  map[broker.Route]bool
	// urgent routes have parked runs and go before the idle ones.
	urgent, idle []broker.Route
	parked       int
}

type doubt struct {
	parcels []parcel
	// redeclare is set when a look at the exchange and queue is not enough.
	redeclare bool
}

func newRoutes(e *Engine) *routes {
	return &routes{engine: e, changed: pause.NewSignal(), doubts: map[broker.Route]*doubt{}, known: map[broker.Route]bool{}}
}

// sift returns the parcels that can be published now, and parks the others.
func (r *routes) sift(parcels []parcel) []parcel {
	r.mu.Lock()
	defer r.mu.Unlock()
	ready := parcels[:0]
	for _, p := range parcels {
		if r.known[p.route()] {
			ready = append(ready, p)
		} else {
			r.park(p)
		}
	}
	return ready
}

// repair parks parcels that went astray, and has their routes declared again.
func (r *routes) repair(parcels []parcel) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range parcels {
		p.repaired = true
		r.doubt(p.route(), true)
		r.park(p)
	}
}

// distrust has a route declared again before its next run is published.
func (r *routes) distrust(route broker.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.doubt(route, true)
}

func (r *routes) doubt(route broker.Route, redeclare bool) *doubt {
	d := r.doubts[route]
	if d == nil {
		d = &doubt{}
		r.doubts[route], r.idle = d, append(r.idle, route)
		delete(r.known, route)
		r.changed.Raise()
	}
	d.redeclare = d.redeclare || redeclare
	return d
}

func (r *routes) park(p parcel) {
	if r.parked >= maxParked || r.engine.listening.Load() == nil {
		r.engine.outbox.drop([]parcel{p})
		return
	}
	d := r.doubt(p.route(), false)
	if len(d.parcels) == 0 {
		r.urgent = append(r.urgent, p.route())
	}
	d.parcels = append(d.parcels, p)
	r.parked++
}

// adopt declares the routes of new and changed jobs, so that they show in the
// management UI and can be tapped before their first run.
func (r *routes) adopt(ctx context.Context, jobs []*job.Job) {
	for _, j := range jobs {
		if j.Deleted {
			continue
		}
		route := broker.Route{Job: j.Name, Queue: j.Queue}
		r.distrust(route)
		if conn := r.engine.listening.Load(); conn != nil && len(jobs) <= promptJobs {
			declared := make(chan error, 1)
			go func() { declared <- conn.DeclareRoute(route) }()
			select {
			case <-declared:
			case <-ctx.Done():
			case <-time.After(time.Second):
				return
			}
		}
	}
}

// run looks after the topology for as long as one connection lasts.
func (r *routes) run(ctx context.Context, conn *broker.Conn) error {
	r.doubtAll(ctx)
	upkeep := time.NewTicker(upkeepEvery)
	defer upkeep.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-upkeep.C:
			if err := conn.DeclareShared(); err != nil {
				return err
			}
		case <-r.changed:
			if route, d := r.next(); d != nil {
				r.settle(ctx, route, d, establish(conn, route, d.redeclare))
				r.changed.Raise()
			}
		}
	}
}

// doubtAll starts afresh, since the broker behind a new connection may be empty.
func (r *routes) doubtAll(ctx context.Context) {
	// Without the list, each route is still looked at before its first run.
	jobs, _ := r.engine.Store.Read(ctx).AllJobs()
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.known)
	for _, j := range jobs {
		if !j.Deleted {
			r.doubt(broker.Route{Job: j.Name, Queue: j.Queue}, false)
		}
	}
	r.changed.Raise()
}

func (r *routes) next() (broker.Route, *doubt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range []*[]broker.Route{&r.urgent, &r.idle} {
		for len(*line) > 0 {
			route := (*line)[0]
			*line = (*line)[1:]
			if d := r.doubts[route]; d != nil {
				delete(r.doubts, route)
				r.parked -= len(d.parcels)
				return route, d
			}
		}
	}
	return broker.Route{}, nil
}

func establish(conn *broker.Conn, route broker.Route, redeclare bool) error {
	if !redeclare {
		_, err := conn.Inspect(schemas.WorkQueue(route.Queue))
		if err = errors.Join(err, conn.InspectExchange(schemas.JobExchange(route.Job))); !broker.IsNotFound(err) {
			return err
		}
	}
	return conn.DeclareRoute(route)
}

func (r *routes) settle(ctx context.Context, route broker.Route, d *doubt, err error) {
	switch {
	case err == nil:
		r.mu.Lock()
		r.known[route] = true
		r.mu.Unlock()
		if len(d.parcels) > 0 {
			r.engine.outbox.enqueue(ctx, d.parcels)
		}
	case broker.IsMismatch(err) || broker.IsRefused(err):
		r.engine.Log.Error("cannot declare a job's exchange and queue", "job", route.Job, "error", err)
		r.engine.outbox.refuse(d.parcels, err)
	default:
		r.engine.outbox.drop(d.parcels)
	}
}
