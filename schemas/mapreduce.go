package schemas

import "encoding/json"

// Bounds on one Emitted. A single payload may be as large as MaxPayload.
const (
	MaxEmittedCount = 1000
	MaxEmittedBytes = 512 << 10
)

// Emitted is some of the subtasks that a mapper has made. They count only once
// the mapper's success names their emission, so a mapper that runs twice does
// not double them.
type Emitted struct {
	RunID string `json:"run_id"`
	// Emission is a random positive number, new for each call of the mapper.
	Emission int64 `json:"emission"`
	// First is how many subtasks of the emission came before these.
	First    int               `json:"first"`
	Payloads []json.RawMessage `json:"payloads"`
}

// Mapped closes an emission, after the broker has confirmed all of it.
type Mapped struct {
	Emission int64 `json:"emission"`
	Count    int   `json:"count"`
}

// Read asks for the outputs of a run's subtasks, from the one whose Shard is First.
type Read struct {
	RunID string `json:"run_id"`
	First int    `json:"first"`
}

// Outputs is the page that a Read asked for: one output for each subtask in
// order, null where it had none. An empty page means that they are gone.
type Outputs struct {
	Read
	Outputs []json.RawMessage `json:"outputs"`
}
