package resource

import (
	"time"

	"github.com/belfry/belfry/schemas/definition"
)

// TriggerRef names a trigger. An owner's token need not give the owner.
type TriggerRef struct {
	Job   string `path:"job"`
	Name  string `path:"trigger"`
	Owner string `query:"owner"`
}

// Trigger is a trigger's definition and how it is doing.
type Trigger struct {
	Job string `json:"job"`
	definition.Trigger
	State       string      `json:"state" enum:"active,paused,finished,parked"`
	Reason      string      `json:"reason,omitempty" doc:"Why it is paused or parked."`
	Filed       bool        `json:"filed,omitempty" doc:"A definition file keeps it, and the next apply undoes other edits."`
	Version     string      `json:"version"`
	Description string      `json:"description" doc:"The schedule in plain language."`
	Next        []time.Time `json:"next" doc:"The coming slots: one in a list, five otherwise."`
	LastSlot    time.Time   `json:"last_slot,omitzero"`
}

// TriggerQuery picks triggers to list.
type TriggerQuery struct {
	Paging
	Job   string `query:"job"`
	Owner string `query:"owner"`
}

// PreviewRequest asks how a trigger would fire.
type PreviewRequest struct {
	definition.Trigger
	After string `json:"after,omitempty" doc:"A time. Default now."`
	Count int    `json:"count,omitempty" minimum:"0" maximum:"1000" doc:"Default 5."`
}

// Preview is a schedule in plain language, and its next slots.
type Preview struct {
	Description string      `json:"description"`
	Next        []time.Time `json:"next"`
	Timezone    string      `json:"timezone"`
	Cron        string      `json:"cron,omitempty" doc:"The cron equivalent, where there is one."`
	Dialect     string      `json:"dialect,omitempty"`
}

// Calendar is a calendar's definition and its use.
type Calendar struct {
	definition.Calendar
	Source       string `json:"source,omitempty"`
	Version      string `json:"version"`
	LastDate     string `json:"last_date,omitempty" doc:"The last date that it lists."`
	TriggerCount int    `json:"trigger_count" doc:"Counted up to 1000."`
}

// Erasure is one step of deleting an owner's data. Repeat the request until Done.
type Erasure struct {
	Triggers int  `json:"triggers"`
	Runs     int  `json:"runs"`
	Done     bool `json:"done"`
}
