package resource

import (
	"encoding/json"
	"time"

	"github.com/belfry/belfry/schemas"
)

// Run is one slot or start of a job, or the record of skipped slots.
type Run struct {
	ID          string        `json:"id"`
	Job         string        `json:"job"`
	Trigger     string        `json:"trigger"`
	Owner       string        `json:"owner,omitempty"`
	ScheduledAt time.Time     `json:"scheduled_at"`
	State       schemas.State `json:"state" enum:"waiting,pending,queued,running,retrying,succeeded,failed,cancelled,expired,skipped,delivered"`
	Attempt     int           `json:"attempt"`
	Reason      string        `json:"reason"`
	Cancelling  bool          `json:"cancelling,omitempty" doc:"Cancelled, but no worker has acknowledged that yet."`

	Cause  string `json:"cause" doc:"schedule, catch-up, manual, backfill or dependent."`
	By     string `json:"by,omitempty"`
	Key    string `json:"key,omitempty"`
	Queue  string `json:"queue,omitempty"`
	Worker string `json:"worker,omitempty"`

	CreatedAt  time.Time `json:"created_at"`
	PreviousAt time.Time `json:"previous_at,omitzero"`
	StartedAt  time.Time `json:"started_at,omitzero" doc:"Of the latest attempt, by the worker's clock."`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	RetryAt    time.Time `json:"retry_at,omitzero"`
	EndedAt    time.Time `json:"ended_at,omitzero" doc:"When the final state was recorded."`

	Slots    int64     `json:"slots,omitempty" doc:"How many slots a skip record stands for, if more than one."`
	LastSlot time.Time `json:"last_slot,omitzero"`

	Part  int    `json:"part,omitempty" doc:"Set on a part, whose id is its run's with a dot and this number."`
	Role  string `json:"role,omitempty" doc:"What a part is, such as shard 3, subtask 17, reduce or copy for WORKER."`
	Parts *Parts `json:"parts,omitempty" doc:"Set on a run that has parts."`
	Flow  string `json:"flow,omitempty" doc:"The id of the run that began its flow, if it is in one."`

	Progress *Progress                  `json:"progress,omitempty" doc:"As the handler last reported it. Not in lists."`
	Inputs   map[string]json.RawMessage `json:"inputs,omitempty" doc:"The outputs of its parents. Not in lists."`
	Payload  json.RawMessage            `json:"payload,omitempty" doc:"Not in lists."`
	Output   json.RawMessage            `json:"output,omitempty" doc:"Not in lists."`
	Failures []Failure                  `json:"failures,omitempty" doc:"The last 100 attempts that went wrong. Not in lists."`
	Dead     bool                       `json:"dead,omitempty" doc:"A dead letter that nobody has replayed or discarded."`
}

// Failure is an attempt that went wrong.
type Failure struct {
	Attempt    int       `json:"attempt"`
	Worker     string    `json:"worker,omitempty"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Error      string    `json:"error"`
}

// RunQuery picks runs to list, latest scheduled first.
type RunQuery struct {
	Paging
	Job     string `query:"job"`
	Trigger string `query:"trigger"`
	Owner   string `query:"owner"`
	State   string `query:"state" doc:"States separated by commas. The word live stands for all the live ones."`
	Since   string `query:"since" doc:"A time (UTC if it has no offset), or a duration before now, such as 2h."`
	Until   string `query:"until" doc:"Like since; exclusive."`
}

// Start starts a run by hand.
type Start struct {
	Payload json.RawMessage `json:"payload,omitempty" doc:"Its top-level keys override the job's and the trigger's."`
	Trigger string          `json:"trigger,omitempty" doc:"Run as this trigger, with its payload."`
	Owner   string          `json:"owner,omitempty"`
	At      string          `json:"at,omitempty" doc:"A time. With no offset it is in the trigger's zone, or else UTC. A past time runs now."`
	Delay   string          `json:"delay,omitempty" doc:"A duration, such as 30m."`
	Key     string          `json:"key,omitempty" doc:"Repeating a key returns the same run, for as long as that is kept."`
}

// RunKey finds a run by the key that it was started with.
type RunKey struct {
	Key   string `json:"key" minLength:"1"`
	Owner string `json:"owner,omitempty"`
}

// DeadQuery picks dead letters to list.
type DeadQuery struct {
	Paging
	Job string `query:"job"`
}

// DeadSelection picks dead letters by id, by job, or all of them.
type DeadSelection struct {
	IDs    []string `json:"ids,omitempty" maxItems:"1000"`
	Job    string   `json:"job,omitempty"`
	All    bool     `json:"all,omitempty"`
	Cursor string   `json:"cursor,omitempty" doc:"The next field of the step before."`
}

// DeadStep is one step of a replay or discard. Repeat the request with Next until that is empty.
type DeadStep struct {
	Count int    `json:"count"`
	Next  string `json:"next,omitempty"`
}
