package job

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
)

// Routing says which workers get a run.
type Routing string

const (
	RoutingAny       Routing = "any"
	RoutingSingle    Routing = "single"
	RoutingBroadcast Routing = "broadcast"
)

// Shards says how each run is split. The zero value does not split it.
type Shards struct {
	Count     int
	ByWorkers bool
	Payloads  []json.RawMessage
}

const (
	maxShardList  = 1000
	maxShardBytes = 1 << 20
)

// spread reads routing and shards, and puts shards in its normal form.
func (c *checker) spread(def *definition.Job, p *Policy) {
	p.Routing = choose(c, "routing", def.Routing, RoutingAny, RoutingSingle, RoutingBroadcast)
	p.Shards, def.Shards = c.shards(def.Shards, def.Payload)
	sharded := def.Shards != nil
	if sharded && p.Routing != RoutingAny {
		c.Addf("shards", "cannot be combined with routing: %s", p.Routing)
	}
	if p.NoResults && (sharded || p.Routing != RoutingAny) {
		c.Addf("results", "cannot be false with shards or routing, which need workers that report")
	}
}

func (c *checker) shards(raw, base json.RawMessage) (Shards, json.RawMessage) {
	text := strings.Trim(string(raw), "\" \t\r\n")
	var items []json.RawMessage
	switch count, err := strconv.Atoi(text); {
	case len(raw) == 0 || text == "null":
	case text == "workers":
		return Shards{ByWorkers: true}, json.RawMessage(`"workers"`)
	case err == nil:
		return Shards{Count: c.number("shards", &count, 0, 1, schemas.MaxParts)}, json.RawMessage(strconv.Itoa(count))
	case len(raw) > maxShardBytes:
		c.Addf("shards", "is %d bytes long; the limit is 1 MiB", len(raw))
	case json.Unmarshal(raw, &items) != nil:
		c.Addf("shards", "%.40s is not a number, the word workers, or a list of payloads", raw)
	case len(items) == 0 || len(items) > maxShardList:
		c.Addf("shards", "lists %d payloads: use 1 to %d, or a number", len(items), maxShardList)
	default:
		written := make([]string, len(items))
		for i, item := range items {
			var problems definition.Problems
			items[i], problems = CheckOverlay(base, item)
			for _, p := range problems {
				c.Addf(fmt.Sprintf("shards[%d]", i), "%s", p.Message)
			}
			written[i] = string(OrNull(items[i]))
		}
		return Shards{Count: len(items), Payloads: items}, json.RawMessage("[" + strings.Join(written, ",") + "]")
	}
	return Shards{}, nil
}

// Unrouted reports whether the run is pending for want of a worker to send it to.
func (r *Run) Unrouted(j *Job) bool {
	return r.State == schemas.Pending && j.Routing == RoutingSingle && r.Target == "" && r.ID.Part() == 0
}

// Route sends an unrouted run to the worker that has been known longest, which
// stays the same on every node until it goes. With none, it is tried again when its lease ends.
func (r *Run) Route(j *Job, workers []string, now time.Time) {
	if len(workers) == 0 {
		r.Reason = "no live worker handles the job (routing: single)"
		return
	}
	r.Target, r.Reason, r.SentAt = workers[0], "", now
	r.Republish(j, now)
}

// Deserted deals with a run whose task is in the queue of a worker that has gone.
func (r *Run) Deserted(j *Job, now time.Time) {
	reason := "worker " + r.Target + " left before it ran this"
	if r.ID.Part() > 0 && r.Cancelling == "" {
		r.end(schemas.Expired, reason, now)
	} else {
		r.redispatch(j, reason, now)
	}
}

// Silence is how long after a heartbeat its worker counts as gone: three more have been missed by then.
func Silence(beat *schemas.Heartbeat) time.Duration { return boundLease(beat.LeaseMS)/2 + time.Second }
