package resource

import (
	"time"

	"github.com/belfry/belfry/schemas/definition"
)

// MaxApply is the largest definition file, and the largest body of an Apply, in bytes.
const MaxApply = 64 << 20

// Apply makes the stored definitions match a file, all or nothing.
type Apply struct {
	Documents []definition.File `json:"documents" doc:"A document with no source has that of the one before it."`
	DryRun    bool              `json:"dry_run,omitempty"`
	Prune     bool              `json:"prune,omitempty" doc:"Delete what the documents' sources no longer define."`
	Adopt     bool              `json:"adopt,omitempty" doc:"Take over names that belong to another source."`
	Force     bool              `json:"force,omitempty" doc:"Prune even from an empty file, or a job with owned triggers or live runs."`
}

// Applied is what an Apply did, or would do.
type Applied struct {
	Changes   []Change `json:"changes"`
	Unchanged int      `json:"unchanged"`
}

// What a Change does.
const (
	Create = "create"
	Update = "update"
	Delete = "delete"
	// Keep marks what the file no longer defines, and prune would delete.
	Keep = "keep"
)

// Change is the difference in one calendar, job or trigger.
type Change struct {
	Action string `json:"action" enum:"create,update,delete,keep"`
	Kind   string `json:"kind" enum:"calendar,job,trigger"`
	// Job is set for a trigger.
	Job    string        `json:"job,omitempty"`
	Owner  string        `json:"owner,omitempty"`
	Name   string        `json:"name"`
	Fields []FieldChange `json:"fields,omitempty" doc:"For an update."`

	Description string      `json:"description,omitempty" doc:"A trigger's schedule in plain language."`
	Timezone    string      `json:"timezone,omitempty"`
	Next        []time.Time `json:"next,omitempty" doc:"A trigger's coming slots."`
}

// FieldChange gives a field's values as JSON text, cut if long. An absent one is empty.
type FieldChange struct {
	Field string `json:"field"`
	Old   string `json:"old,omitempty"`
	New   string `json:"new,omitempty"`
}
