package resource

import (
	"encoding/json"
	"time"

	"github.com/belfry/belfry/schemas"
)

// Worker is a live process that uses the kit.
type Worker struct {
	ID        string                `json:"id"`
	Host      string                `json:"host"`
	PID       int                   `json:"pid"`
	StartedAt time.Time             `json:"started_at"`
	SeenAt    time.Time             `json:"seen_at"`
	Running   int                   `json:"running"`
	Queues    []schemas.ServedQueue `json:"queues"`
}

// Stacks are a worker's goroutines.
type Stacks struct {
	Text string `json:"text"`
}

// Node is a live trigger node.
type Node struct {
	ID          string    `json:"id"`
	Version     string    `json:"version"`
	StartedAt   time.Time `json:"started_at"`
	SeenAt      time.Time `json:"seen_at"`
	HeardAt     time.Time `json:"heard_at,omitzero" doc:"It has recorded its share of the reports up to this time."`
	ClockSkewMS int64     `json:"clock_skew_ms" doc:"Its clock less the database's."`
}

// How bad a Finding is.
const (
	Fine    = "ok"
	Warning = "warning"
	Fault   = "error"
)

// Finding is the result of one of doctor's checks.
type Finding struct {
	Check   string `json:"check"`
	Level   string `json:"level" enum:"ok,warning,error"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// The roles of tokens. Each can do all that the one before it can.
const (
	Viewer   = "viewer"
	Operator = "operator"
	Admin    = "admin"
)

// NewToken asks for a token.
type NewToken struct {
	Name      string `json:"name,omitempty" doc:"Made up if absent from a short-lived owner token."`
	Role      string `json:"role" doc:"viewer, operator or admin."`
	Jobs      string `json:"jobs,omitempty" doc:"A pattern of job names, such as billing.*"`
	Owner     string `json:"owner,omitempty" doc:"Limit the token to this owner's triggers and runs."`
	ExpiresIn string `json:"expires_in,omitempty" doc:"A duration, such as 15m. Default never."`
}

// Token is a credential.
type Token struct {
	Name      string    `json:"name"`
	Role      string    `json:"role"`
	Jobs      string    `json:"jobs,omitempty"`
	Owner     string    `json:"owner,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Secret    string    `json:"secret,omitempty" doc:"Given once, when the token is made."`
}

// AuditEntry says who changed what.
type AuditEntry struct {
	At     time.Time       `json:"at"`
	Actor  string          `json:"actor"`
	Action string          `json:"action"`
	Job    string          `json:"job,omitempty"`
	Owner  string          `json:"owner,omitempty"`
	Object string          `json:"object"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// AuditQuery picks audit entries to list, latest first.
type AuditQuery struct {
	Paging
	Job   string `query:"job"`
	Owner string `query:"owner"`
}
