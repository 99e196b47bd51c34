package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// A run with parts is never published itself. It stays running, and so holds its
// lane, while its parts go through the state machine as runs of their own.

// SplitKind says where a run's parts come from.
type SplitKind string

const (
	SplitShards    SplitKind = "shards"
	SplitBroadcast SplitKind = "broadcast"
	SplitMap       SplitKind = "map-reduce"
)

// Split is how far a run has got with its parts.
type Split struct {
	Kind SplitKind `json:"kind"`
	// ByWorkers says that Count has yet to be set from the live workers.
	ByWorkers bool `json:"by_workers,omitempty"`
	// Count leaves out the reduce, which is part Count + 1.
	Count int `json:"count"`
	Made  int `json:"made,omitempty"`

	// Payloads and Targets, where set, have one item for each part.
	Payloads []json.RawMessage `json:"payloads,omitempty"`
	Targets  []string          `json:"targets,omitempty"`
	Emission int64             `json:"emission,omitempty"`
	MappedAt time.Time         `json:"mapped_at,omitzero"`

	// Redoing says that a retry is going through the parts, and Swept which part it or a cancel has reached.
	Redoing bool `json:"redoing,omitempty"`
	Swept   int  `json:"swept,omitempty"`
}

// Total counts all the parts that the run is to have.
func (s *Split) Total() int {
	if s.Kind == SplitMap {
		return s.Count + 1
	}
	return s.Count
}

// Never is later than anything is ever due.
var Never = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

// split is the plan for a new run's parts, if the job's runs have parts.
func (p *Policy) split() *Split {
	switch {
	case p.Routing == RoutingBroadcast:
		return &Split{Kind: SplitBroadcast, ByWorkers: true}
	case p.Shards.ByWorkers || p.Shards.Count > 0:
		return &Split{Kind: SplitShards, ByWorkers: p.Shards.ByWorkers, Count: p.Shards.Count, Payloads: p.Shards.Payloads}
	}
	return nil
}

// preside leaves the work to the run's parts.
func (r *Run) preside() {
	r.State, r.CheckAt, r.Worker, r.TakenOver, r.Attend = schemas.Running, Never, "", false, true
}

func (r *Run) mapped(m *schemas.Mapped, now time.Time) {
	if r.ID.Part() > 0 || m.Count < 0 || m.Count > schemas.MaxParts {
		r.end(schemas.Failed, fmt.Sprintf("a mapper may make up to %d subtasks, and only for a run that has no other parts", schemas.MaxParts), now)
		return
	}
	r.Split, r.FinishedAt = &Split{Kind: SplitMap, Count: m.Count, Emission: m.Emission, MappedAt: now}, time.Time{}
	r.preside()
}

// Size settles the number of parts from the workers that are alive.
func (r *Run) Size(workers []string, now time.Time) {
	if len(workers) == 0 {
		r.end(schemas.Failed, "no live worker handles the job, so there was nobody to split the run among", now)
		return
	}
	r.Split.ByWorkers, r.Split.Count, r.Attend = false, len(workers), true
	if r.Split.Kind == SplitBroadcast {
		r.Split.Targets = workers
	}
}

// Postpone has the run attended to again once reports are recorded up to now.
func (r *Run) Postpone(now time.Time) { r.CheckAt = now }

// Remap runs the mapper again, because some of what it emitted never arrived.
func (r *Run) Remap(j *Job, now time.Time) {
	if r.Split.Made > 0 {
		r.end(schemas.Failed, "its mapper's subtasks were not numbered in order", now)
		return
	}
	if r.Remaps++; r.Remaps >= maxLosses {
		r.end(schemas.Failed, fmt.Sprintf("its mapper's subtasks were lost or past the limits %d times", maxLosses), now)
		return
	}
	r.Split = nil
	r.Vanished(j, now)
}

// SweptThrough notes that a cancel or retry has dealt with some parts, and whether those were the last.
func (r *Run) SweptThrough(parts []ID, last bool) {
	s := r.Split
	switch r.Attend = true; {
	case !last:
		s.Swept = parts[len(parts)-1].Part()
	case r.Cancelling != "":
		s.Swept = s.Made
	default:
		s.Swept, s.Redoing = 0, false
	}
}

// ReadEmitted reports whether what a mapper emitted is within the limits. What is not counts as lost.
func ReadEmitted(e *schemas.Emitted) (ID, bool) {
	id, err := ParseID(e.RunID)
	size := 0
	for _, payload := range e.Payloads {
		if size += len(payload); len(payload) > schemas.MaxPayload || !json.Valid(payload) || wire.Deeper(payload, schemas.MaxNesting) {
			return id, false
		}
	}
	return id, err == nil && e.First >= 0 && e.First < schemas.MaxParts && len(e.Payloads) <= schemas.MaxEmittedCount && size <= 2*schemas.MaxEmittedBytes
}

const (
	partsAtOnce = 1000
	partBytes   = 8 << 20
)

// MakeParts makes the next parts, pending. For a map-reduce it takes the payloads of the next subtasks.
func (r *Run) MakeParts(j *Job, subtasks []json.RawMessage, now time.Time) []*Run {
	s := r.Split
	count := min(s.Count-s.Made, partsAtOnce)
	if s.Kind == SplitMap {
		count = min(s.Count-s.Made, len(subtasks))
	}
	var parts []*Run
	for size := 0; len(parts) < count && (size < partBytes || s.Kind == SplitMap); {
		part := r.newPart(now)
		switch {
		case s.Kind == SplitMap:
			part.Step, part.Payload, part.Inputs, part.ExpiresAt = schemas.StepSubtask, subtasks[len(parts)], nil, time.Time{}
		case s.Targets != nil:
			part.Target = s.Targets[part.Shard]
		case s.Payloads != nil:
			part.Payload = Overlay(r.Payload, s.Payloads[part.Shard])
		}
		part.Dispatch(j, nil, now)
		parts, size = append(parts, part), size+part.Bytes()
	}
	if r.Attend = true; s.Made == s.Count {
		s.Payloads, s.Targets = nil, nil
	}
	return parts
}

func (r *Run) newPart(now time.Time) *Run {
	s := r.Split
	s.Made++
	return &Run{
		ID: r.ID.WithPart(s.Made), Lane: Lane{Job: r.Lane.Job, ID: PartLane}, Trigger: r.Trigger, Owner: r.Owner, Cause: r.Cause, Payload: r.Payload,
		Details: Details{CreatedAt: now, PreviousAt: r.PreviousAt, ExpiresAt: r.ExpiresAt, Inputs: r.Inputs, Shard: s.Made - 1, Shards: s.Count},
	}
}

// Redo dispatches again a part that did not succeed. A copy for a worker that has left stays as it is.
func (r *Run) Redo(j *Job, now time.Time) bool {
	if r.State == schemas.Expired && r.Target != "" || !r.Retry(j, "", now) {
		return false
	}
	r.Dispatch(j, nil, now)
	return true
}

// Outcome is what became of a run's parts, once none is live.
type Outcome struct {
	States map[schemas.State]int
	// Worst is a part that did not succeed, a failed one if there is any.
	Worst *Run
	// Outputs holds the shards' outputs by shard, or the reduce's alone. It is nil if TooLarge.
	Outputs  map[int]json.RawMessage
	TooLarge bool
}

// Conclude ends the run by its parts' outcome, unless it has a reduce to make first.
func (r *Run) Conclude(j *Job, o Outcome, now time.Time) (reduce *Run) {
	s, succeeded := r.Split, o.States[schemas.Succeeded]
	if s.Kind == SplitMap && s.Made == s.Count && succeeded == s.Count && r.Cancelling == "" {
		reduce = r.newPart(now)
		reduce.Step, reduce.Shard, reduce.ExpiresAt = schemas.StepReduce, 0, time.Time{}
		reduce.Dispatch(j, nil, now)
		return reduce
	}
	r.FinishedAt = now
	var note string
	if left := o.States[schemas.Expired]; s.Kind == SplitBroadcast && succeeded > 0 && left > 0 {
		succeeded, note = succeeded+left, fmt.Sprintf("%d of %d workers did not run their copy", left, s.Count)
	}
	switch {
	case r.Cancelling != "" && (s.ByWorkers || succeeded < s.Total()):
		r.end(schemas.Cancelled, r.Cancelling, now)
	case o.Worst != nil && succeeded < s.Total():
		r.end(o.Worst.State, fmt.Sprintf("%d of %d parts %s; %s: %s", o.States[o.Worst.State], s.Total(), o.Worst.State, o.Worst.Role(), o.Worst.Reason), now)
	case succeeded < s.Total():
		r.end(schemas.Failed, fmt.Sprintf("only %d of its %d parts are on record", succeeded, s.Total()), now)
	case o.TooLarge && len(j.Dependents) > 0:
		r.end(schemas.Failed, "its parts succeeded, but their outputs come to more than the 256 KiB that can be passed to dependent jobs", now)
	default:
		r.Output = s.gather(o.Outputs)
		r.end(schemas.Succeeded, note, now)
	}
	return nil
}

func (s *Split) gather(outputs map[int]json.RawMessage) json.RawMessage {
	if len(outputs) == 0 || s.Kind == SplitMap {
		return outputs[0]
	}
	all := make([]json.RawMessage, s.Count)
	for shard := range all {
		all[shard] = OrNull(outputs[shard])
	}
	return wire.MustMarshal(all)
}

// OrNull is JSON's null in place of no value.
func OrNull(value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return json.RawMessage("null")
	}
	return value
}

// Role says what a part is.
func (r *Run) Role() string {
	switch {
	case r.ID.Part() == 0:
		return ""
	case r.Step == schemas.StepReduce:
		return "reduce"
	case r.Target != "":
		return "copy for " + r.Target
	}
	return fmt.Sprintf("%s %d", cmp.Or(string(r.Step), "shard"), r.Shard)
}

// Bytes is about how much memory the run's JSON takes.
func (r *Run) Bytes() int {
	size := len(r.Payload) + len(r.Output)
	for _, input := range r.Inputs {
		size += len(input)
	}
	return size
}
