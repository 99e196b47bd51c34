package schemas

import (
	"encoding/json"
	"time"
)

// DefaultLease is how long a running report holds unless it says otherwise.
const DefaultLease = 30 * time.Second

// Results is a message to the nodes, through ResultsExchange.
type Results struct {
	Schema int `json:"schema"`
	// Worker is the sender's id, unique to one start of one process.
	Worker    string     `json:"worker,omitempty"`
	Reports   []Report   `json:"reports,omitempty"`
	Heartbeat *Heartbeat `json:"heartbeat,omitempty"`
	Emitted   *Emitted   `json:"emitted,omitempty"`
	// Read asks for Control.Outputs.
	Read *Read `json:"read,omitempty"`
	// Stacks answers Control.Stacks.
	Stacks string `json:"stacks,omitempty"`
	// Tick is the database's time when a node sent this. Once it is recorded,
	// so is everything that workers had reported by then.
	Tick time.Time `json:"tick,omitzero"`
}

// Report says what became of one copy of a task.
type Report struct {
	Copy
	// State is one of:
	//   running: the handler is at work; repeat it to keep the lease
	//   retrying: the next hop is published and comes back after DelayMS
	//   queued: the next hop is published with no delay (handed back)
	//   succeeded, failed (dead-lettered), cancelled, expired: the run has ended
	State State `json:"state"`
	// Attempt is the attempt of the copy reported on.
	Attempt    int       `json:"attempt"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Error says why the attempt failed. A snooze has none.
	Error  string          `json:"error,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`

	// Mapped comes with a mapper's success. The run then goes on to its subtasks and its reduce.
	Mapped *Mapped `json:"mapped,omitempty"`

	// NextAttempt is the attempt of the next hop. A snooze, a crash and a
	// hand-back leave it equal to Attempt.
	NextAttempt int   `json:"next_attempt,omitempty"`
	DelayMS     int64 `json:"delay_ms,omitempty"`

	LeaseMS int64 `json:"lease_ms,omitempty"`
	// TakenOver says that the worker acks the task before it ends, so that only
	// the lease can bring it back.
	TakenOver bool `json:"taken_over,omitempty"`
}

// Heartbeat tells the nodes that a worker is alive and what it serves.
type Heartbeat struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// SentAt is by the worker's clock, and orders its heartbeats.
	SentAt    time.Time     `json:"sent_at"`
	StartedAt time.Time     `json:"started_at"`
	Queues    []ServedQueue `json:"queues"`
	// Running counts the handlers at work.
	Running int `json:"running"`
	// LeaseMS is six times the interval between heartbeats. Zero means DefaultLease.
	LeaseMS int64 `json:"lease_ms,omitempty"`
	// Routable says that the worker obeys Control.Serve.
	Routable bool `json:"routable,omitempty"`
	// Hello marks the first heartbeat on a connection, and asks for a Welcome.
	Hello bool `json:"hello,omitempty"`
	// Goodbye marks the last heartbeat of a clean shutdown.
	Goodbye bool `json:"goodbye,omitempty"`
}

// ServedQueue is one queue that a worker consumes.
type ServedQueue struct {
	Name        string   `json:"name"`
	Jobs        []string `json:"jobs"`
	Concurrency int      `json:"concurrency"`
}
