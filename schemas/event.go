package schemas

import (
	"encoding/json"
	"time"
)

// EventsExchange carries an Event, under its EventKey, for each finished run of a job with events: true.
const EventsExchange = "belfry.events"

// EventKey is the routing key of an event. A job's name may itself have dots.
func EventKey(state State, job string) string { return "run." + string(state) + "." + job }

// SubscriptionQueue keeps the events of a named subscription.
func SubscriptionQueue(name string) string { return "belfry.subscription." + name }

// Event says that a run has ended. It comes at least once, in no particular order.
type Event struct {
	Schema int `json:"schema"`
	// ID is the same on every delivery. A run that is retried by hand ends again under another.
	ID      string `json:"id"`
	RunID   string `json:"run_id"`
	Job     string `json:"job"`
	Trigger string `json:"trigger,omitempty"`
	Owner   string `json:"owner,omitempty"`
	// Key is the one that the run was started with.
	Key     string `json:"key,omitempty"`
	State   State  `json:"state"`
	Reason  string `json:"reason,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	// Slots is set on a skip record that stands for several slots.
	Slots int64 `json:"slots,omitempty"`

	ScheduledAt time.Time `json:"scheduled_at"`
	// StartedAt is that of the last attempt, by the worker's clock.
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at"`

	Payload json.RawMessage `json:"payload,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
}
