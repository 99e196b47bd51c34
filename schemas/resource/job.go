package resource

import (
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
)

// Job is a job's definition, without its triggers, and how it is doing.
type Job struct {
	definition.Job
	State   string `json:"state" enum:"active,paused,parked"`
	Reason  string `json:"reason,omitempty" doc:"Why it is paused or parked."`
	Source  string `json:"source,omitempty" doc:"The source of the file that defines it."`
	Version string `json:"version"`
	// Effective has every default filled in.
	Effective definition.Job `json:"effective" doc:"The policies in force, defaults included."`

	TriggerCount int                   `json:"trigger_count" doc:"Counted up to 1000."`
	NextAt       time.Time             `json:"next_at,omitzero" doc:"The next slot. Absent if there is none, or from 1000 triggers on."`
	Live         map[schemas.State]int `json:"live,omitempty" doc:"Live runs by state. Each count stops at 10000."`
	DeadLetters  int                   `json:"dead_letters"`
	Workers      int                   `json:"workers" doc:"Live workers that handle the job."`
	Last         *Run                  `json:"last,omitempty" doc:"The latest finished run."`
}

// JobQuery picks jobs to list.
type JobQuery struct {
	Paging
	Search string `query:"search" doc:"Text in the name or description."`
}

// Pause stops a job or a trigger from making runs.
type Pause struct {
	Reason     string `json:"reason,omitempty" doc:"Up to 500 characters."`
	CancelLive bool   `json:"cancel_live,omitempty" doc:"Also cancel the runs that are live."`
}

// Outcome is what a pause, resume or delete did.
type Outcome struct {
	Changed   bool `json:"changed" doc:"False if it was already so."`
	Cancelled int  `json:"cancelled,omitempty" doc:"Live runs that were cancelled."`
	Jobs      int  `json:"jobs,omitempty" doc:"How many of a source's jobs were paused or resumed."`
	// Passed is set by a resume.
	Passed *Gap `json:"passed,omitempty" doc:"The slots that a resume passed over."`
}

// Gap is a range of slots that got no runs. To is exclusive, as in a backfill.
type Gap struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	Slots int64     `json:"slots"`
}

// Backfill asks for runs for the slots of a past range that have none.
type Backfill struct {
	From    string `json:"from" doc:"A time. With no offset it is in each trigger's zone."`
	To      string `json:"to" doc:"A time, exclusive."`
	Trigger string `json:"trigger,omitempty" doc:"Only this trigger."`
	Owner   string `json:"owner,omitempty" doc:"Only this owner's triggers."`
	DryRun  bool   `json:"dry_run,omitempty"`
	Cursor  string `json:"cursor,omitempty" doc:"The next field of the step before."`
}

// BackfillStep is one step of a backfill. Repeat the request with Next until that is empty.
type BackfillStep struct {
	Total    int64  `json:"total,omitempty" doc:"Slots in the whole range. Only on the first step."`
	Created  int    `json:"created" doc:"Runs that this step made, or would make."`
	Existing int    `json:"existing" doc:"Slots of this step that already had a run."`
	Sample   []Slot `json:"sample,omitempty" doc:"The first few of the runs made."`
	Next     string `json:"next,omitempty"`
}

// Slot is one scheduled time of one trigger.
type Slot struct {
	Trigger string    `json:"trigger"`
	Owner   string    `json:"owner,omitempty"`
	At      time.Time `json:"at"`
}

// ExplainQuery asks why a job did or did not run.
type ExplainQuery struct {
	At      string `query:"at" doc:"A time, or a time of day such as 02:00 for its last occurrence, in each trigger's zone. Default: each trigger's latest slot."`
	Trigger string `query:"trigger"`
	Owner   string `query:"owner"`
}

// Explanation answers for one trigger.
type Explanation struct {
	Trigger  string    `json:"trigger,omitempty"`
	Owner    string    `json:"owner,omitempty"`
	At       time.Time `json:"at,omitzero"`
	Sentence string    `json:"sentence"`
	RunID    string    `json:"run_id,omitempty"`
}
