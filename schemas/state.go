package schemas

import "slices"

// State is where a run stands. SQL, the API and the CLI use the same words.
type State string

const (
	Waiting  State = "waiting"
	Pending  State = "pending"
	Queued   State = "queued"
	Running  State = "running"
	Retrying State = "retrying"

	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Expired   State = "expired"
	Skipped   State = "skipped"
	Delivered State = "delivered"
)

var (
	LiveStates  = []State{Waiting, Pending, Queued, Running, Retrying}
	FinalStates = []State{Succeeded, Failed, Cancelled, Expired, Skipped, Delivered}
)

// Final reports whether the run has ended.
func (s State) Final() bool { return slices.Contains(FinalStates, s) }
