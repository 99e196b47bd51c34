package job

import (
	"encoding/json"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
)

// Overlay lets the top-level keys of over replace those of base. Unless both
// are objects, over replaces base whole. Both must have been checked.
func Overlay(base, over json.RawMessage) json.RawMessage {
	if len(over) == 0 || string(over) == "null" {
		return base
	}
	if len(base) == 0 || base[0] != '{' || over[0] != '{' {
		return over
	}
	var keys map[string]json.RawMessage
	if wire.Unmarshal(base, &keys) != nil || wire.Unmarshal(over, &keys) != nil {
		return over
	}
	return wire.MustMarshal(keys)
}

// CheckOverlay checks a payload and that it still fits once laid over base.
func CheckOverlay(base, over json.RawMessage) (json.RawMessage, definition.Problems) {
	var c checker
	over = c.payload("payload", over)
	if len(base)+len(over) > schemas.MaxPayload {
		if size := len(Overlay(base, over)); size > schemas.MaxPayload {
			c.Addf("payload", "comes to %d bytes with the job's payload; the limit is 256 KiB", size)
		}
	}
	return over, c.Problems
}
