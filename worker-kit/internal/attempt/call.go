package attempt

import (
	"context"
	"encoding/json"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/journal"
)

// Call is one call of a handler, and what that handler can reach. It travels in the handler's context.
type Call struct {
	Task    *schemas.Task
	Nodes   Nodes
	Journal journal.Journal
	// Mapped is set by a mapper whose subtasks are all confirmed.
	Mapped *schemas.Mapped
}

// Nodes keep the subtasks of a map-reduce. Both methods try until ctx ends.
type Nodes interface {
	// Emit returns once the subtasks are safe.
	Emit(context.Context, schemas.Emitted) error
	// Read gives a page of outputs, which is empty if they are gone.
	Read(context.Context, schemas.Read) ([]json.RawMessage, error)
}

type callKey struct{}

// CallOf gives the call that ctx belongs to, or nil.
func CallOf(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}
