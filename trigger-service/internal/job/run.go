package job

import (
	"encoding/json"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// Cause is why a run exists.
type Cause string

const (
	CauseSlot      Cause = "schedule"
	CauseCatchUp   Cause = "catch-up"
	CauseManual    Cause = "manual"
	CauseBackfill  Cause = "backfill"
	CauseDependent Cause = "dependent"
)

// Lane is a set of runs that the overlap policy keeps apart. A trigger's runs
// share the lane that has its id.
type Lane struct{ Job, ID int64 }

const (
	// FreeLane is for runs that overlap nothing, short of a job-wide policy.
	FreeLane int64 = 0
	// HandLane is for the manual runs that belong to no trigger.
	HandLane int64 = -1
	// PartLane is for parts, which count towards nothing: their run holds its own lane.
	PartLane int64 = -2
)

// Run is one slot or start of a job, or the record of skipped slots.
type Run struct {
	ID      ID
	Lane    Lane
	Trigger string
	Owner   string
	Cause   Cause
	State   schemas.State
	// Queue is where the run was last dispatched to.
	Queue string
	// CheckAt depends on the state:
	//   waiting: when to look at it again, if ever
	//   pending, running: when its lease ends
	//   queued, retrying: by when it has reached its queue
	CheckAt time.Time
	Payload json.RawMessage
	Details
	// Lost is an attempt whose worker has just been given up on, to be stored with the run.
	Lost *Attempt
	// Attend asks, when the run is stored, for a follow-up to take it further.
	Attend bool
}

// Details are the fields of a run that no query filters on. They are stored as
// one JSON document, so their names are part of the stored format.
type Details struct {
	// By is who started the run by hand, and Key what makes that idempotent.
	By  string `json:"by,omitempty"`
	Key string `json:"key,omitempty"`

	// DueAt is the earliest time to dispatch the run, and its place in its lane.
	DueAt      time.Time `json:"due_at,omitzero"`
	CreatedAt  time.Time `json:"created_at"`
	PreviousAt time.Time `json:"previous_at,omitzero"`
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
	// SentAt is when the run was first sent in this epoch.
	SentAt time.Time `json:"sent_at,omitzero"`
	// StartedAt and FinishedAt are those of the latest attempt, by the worker's clock.
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// EndedAt is when the final state was recorded.
	EndedAt time.Time `json:"ended_at,omitzero"`

	Attempt   int    `json:"attempt,omitempty"`
	Epoch     int    `json:"epoch,omitempty"`
	Hop       int    `json:"hop,omitempty"`
	Crashes   int    `json:"crashes,omitempty"`
	Sends     int    `json:"sends,omitempty"`
	Losses    int    `json:"losses,omitempty"`
	Remaps    int    `json:"remaps,omitempty"`
	Refusals  int    `json:"refusals,omitempty"`
	Worker    string `json:"worker,omitempty"`
	TakenOver bool   `json:"taken_over,omitempty"`

	Reason string          `json:"reason,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	// Cancelling is the reason of a cancel that a worker has yet to acknowledge.
	Cancelling string `json:"cancelling,omitempty"`
	// Slots and LastSlot are set on a skip record that stands for several slots.
	Slots    int64     `json:"slots,omitempty"`
	LastSlot time.Time `json:"last_slot,omitzero"`
	// Chained says that the trigger's next slot follows the end of this run.
	Chained bool `json:"chained,omitempty"`

	// NotifyOn and Events are what its job wanted told when the run was made. The recorder reads no jobs.
	NotifyOn []schemas.Occasion `json:"notify_on,omitempty"`
	Events   bool               `json:"events,omitempty"`

	// Split is set on a run that has parts, and Shard, Shards and Step on each part.
	Split  *Split       `json:"split,omitempty"`
	Shard  int          `json:"shard,omitempty"`
	Shards int          `json:"shards,omitempty"`
	Step   schemas.Step `json:"step,omitempty"`
	// Target is the one worker that the task is for.
	Target string `json:"target,omitempty"`

	// Flow is the id of the run that began the flow, on that run too, which alone has a Head.
	Flow   ID                         `json:"flow,omitzero"`
	Head   *Head                      `json:"head,omitempty"`
	Inputs map[string]json.RawMessage `json:"inputs,omitempty"`
	// Withheld marks the record of a dependent that its parents did not let start.
	Withheld bool `json:"withheld,omitempty"`
}

func newRun(id ID, j *Job, t *Trigger, cause Cause, now time.Time) *Run {
	r := &Run{ID: id, Lane: Lane{Job: j.ID}, Cause: cause, Details: Details{CreatedAt: now, NotifyOn: j.Notify.On, Events: j.Definition.Events}}
	if len(j.Dependents) > 0 {
		r.Flow = id
	}
	if t != nil {
		r.Lane.ID, r.Trigger, r.Owner = t.ID, t.Name, t.Owner
	}
	return r
}

// ScheduledAt is the time that the run stands for.
func (r *Run) ScheduledAt() time.Time { return r.ID.Time() }

// Patient runs wait their turn however long it takes: overlap never skips them.
func (r *Run) Patient() bool { return r.Cause != CauseSlot || r.Epoch > 0 }

// Copy identifies the task of this run that counts.
func (r *Run) Copy() schemas.Copy { return r.ID.Copy(r.Epoch, r.Hop) }

// Task is the message that asks a worker to carry out the run.
func (r *Run) Task(j *Job, now time.Time) schemas.Task {
	task := schemas.Task{
		Schema: schemas.Version, Copy: r.Copy(), Job: j.Name, Trigger: r.Trigger, Owner: r.Owner,
		ScheduledAt: r.ScheduledAt(), PreviousAt: r.PreviousAt, ExpiresAt: r.ExpiresAt,
		Attempt: r.Attempt, Crashes: r.Crashes, Retry: j.Retry, TimeoutMS: j.Timeout.Milliseconds(),
		NoResults: j.NoResults, Shard: r.Shard, Shards: r.Shards, Step: r.Step, Inputs: r.Inputs, Payload: r.Payload,
	}
	if early := task.ScheduledAt.Sub(now); early > 0 {
		task.HoldMS = (early + time.Millisecond - 1).Milliseconds()
	}
	if len(task.Payload) == 0 {
		task.Payload = json.RawMessage("{}")
	}
	return task
}

// FollowUps lists the runs that need attending to because this one has ended.
func (r *Run) FollowUps() (ids []ID) {
	if r.ID.Part() > 0 || r.Chained {
		ids = append(ids, r.ID.Whole())
	}
	if r.Flow != (ID{}) && !r.Withheld {
		ids = append(ids, r.Flow)
	}
	return ids
}

func (r *Run) end(state schemas.State, reason string, now time.Time) {
	r.State, r.Reason, r.EndedAt = state, wire.Clip(reason, schemas.MaxError), now
	r.Cancelling, r.TakenOver = "", false
}
