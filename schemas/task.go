// Package schemas is what Belfry's two halves agree on: the messages that cross
// RabbitMQ, the names they travel under, and JSON Schemas for other languages.
package schemas

import (
	"encoding/json"
	"strconv"
	"time"
)

// Version is the value of every message's schema field. Readers ignore fields
// they do not know, so adding a field does not raise it.
const Version = 1

// Limits on what a message may carry, in bytes.
const (
	MaxPayload = 256 << 10
	MaxOutput  = 64 << 10
	MaxError   = 4 << 10
)

// MaxParts is the most shards or subtasks that one run may have.
const MaxParts = 100_000

// Step says which handler of a map-reduce job a task is for. The mapper's task has none.
type Step string

const (
	StepSubtask Step = "subtask"
	StepReduce  Step = "reduce"
)

// Task asks a worker to carry out a run.
type Task struct {
	Schema int `json:"schema"`
	Copy
	Job     string `json:"job"`
	Trigger string `json:"trigger,omitempty"`
	Owner   string `json:"owner,omitempty"`

	ScheduledAt time.Time `json:"scheduled_at"`
	// PreviousAt is the trigger's last slot that produced a run.
	PreviousAt time.Time `json:"previous_at,omitzero"`
	// ExpiresAt is when a first attempt is no longer worth starting.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// NotBefore is set by a worker whose delay is longer than MaxDelay.
	NotBefore time.Time `json:"not_before,omitzero"`
	// HoldMS is how early the task was sent. The worker holds it until
	// ScheduledAt by its own clock, and never for longer than this.
	HoldMS int64 `json:"hold_ms,omitempty"`

	// Attempt counts from 1.
	Attempt int `json:"attempt"`
	// Crashes counts the workers that vanished while they held the task.
	Crashes int `json:"crashes,omitempty"`
	// Deferrals counts the times in a row that workers could not start the task and put it off.
	Deferrals int   `json:"deferrals,omitempty"`
	Retry     Retry `json:"retry"`
	// TimeoutMS bounds each attempt. Zero means no bound.
	TimeoutMS int64 `json:"timeout_ms,omitempty"`
	// NoResults says that nobody waits for reports about this task.
	NoResults bool `json:"no_results,omitempty"`

	// Shard counts from 0 to Shards - 1, over a run's shards, broadcast copies or
	// subtasks. A reduce has only Shards, and a run with no parts has neither.
	Shard  int  `json:"shard,omitempty"`
	Shards int  `json:"shards,omitempty"`
	Step   Step `json:"step,omitempty"`

	// TraceParent is the W3C trace context of the fire, if the nodes trace.
	TraceParent string `json:"traceparent,omitempty"`

	// Inputs are the outputs of a dependent job's parents, by job name.
	Inputs  map[string]json.RawMessage `json:"inputs,omitempty"`
	Payload json.RawMessage            `json:"payload,omitempty"`
}

// Copy identifies one published copy of a run's task. Copies are ordered by
// epoch and then hop, and the latest is the only one that counts.
type Copy struct {
	RunID string `json:"run_id"`
	// Part counts a run's parts from 1. Each is a task of its own, with its own epoch and hop.
	Part int `json:"part,omitempty"`
	// Epoch is raised by a node each time it dispatches the run again.
	Epoch int `json:"epoch,omitempty"`
	// Hop is raised by a worker each time it republishes the task.
	Hop int `json:"hop,omitempty"`
}

// MessageID is the task's message_id: the run's id, and a dot and the part if it has one.
func (c Copy) MessageID() string {
	if c.Part == 0 {
		return c.RunID
	}
	return c.RunID + "." + strconv.Itoa(c.Part)
}

// Retry is a job's retry policy. The backoff doubles after each attempt.
type Retry struct {
	// Attempts is the number of attempts in all.
	Attempts     int   `json:"attempts"`
	BackoffMS    int64 `json:"backoff_ms"`
	MaxBackoffMS int64 `json:"max_backoff_ms"`
}

// MaxNesting is how deep a payload or an output may go. It leaves room for the envelope within what JSON parsers accept.
const MaxNesting = 64
