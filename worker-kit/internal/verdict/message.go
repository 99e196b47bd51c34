package verdict

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// maxRunID is the longest message_id that AMQP can carry.
const maxRunID = 255

// Decode reads a task. After an error the task still holds whatever could be
// learnt of its identity, so that the failure can be reported.
func Decode(id string, body []byte, task *schemas.Task) error {
	err := wire.Unmarshal(body, task)
	if err != nil {
		// The standard decoder reads on past a field of the wrong type.
		var salvaged struct {
			schemas.Copy
			Schema    int  `json:"schema"`
			Attempt   int  `json:"attempt"`
			NoResults bool `json:"no_results"`
		}
		_ = json.Unmarshal(body, &salvaged)
		*task = schemas.Task{Schema: salvaged.Schema, Copy: salvaged.Copy, Attempt: salvaged.Attempt, NoResults: salvaged.NoResults}
	}
	if task.RunID == "" {
		task.RunID, task.Part = splitID(id)
	}
	task.Attempt = max(task.Attempt, 1)
	switch {
	case task.Schema > schemas.Version:
		return fmt.Errorf("the task has schema version %d, and this worker reads up to %d: upgrade the worker", task.Schema, schemas.Version)
	case err != nil:
		return fmt.Errorf("the task does not decode: %w", err)
	case task.RunID == "" || task.Job == "":
		return errors.New("the task does not decode: run_id and job are required")
	case len(task.RunID) > maxRunID:
		return fmt.Errorf("the task does not decode: run_id is %d bytes long; the limit is %d", len(task.RunID), maxRunID)
	}
	return nil
}

// splitID undoes Copy.MessageID.
func splitID(id string) (runID string, part int) {
	runID, suffix, _ := strings.Cut(id, ".")
	if part, err := strconv.Atoi(suffix); err == nil && part > 0 {
		return runID, part
	}
	return id, 0
}

// workerFields are the fields of a task that a worker may change.
var workerFields = []string{"hop", "attempt", "crashes", "deferrals", "not_before", "expires_at", "hold_ms"}

// Rewrite makes the body of the next copy. Every other field keeps its bytes,
// including those that this version does not know.
func Rewrite(body []byte, next schemas.Task) ([]byte, error) {
	next.Payload, next.Inputs = nil, nil
	encoded, err := wire.Marshal(next)
	var fields, changed map[string]json.RawMessage
	if err = errors.Join(err, wire.Unmarshal(body, &fields), wire.Unmarshal(encoded, &changed)); err != nil {
		return nil, fmt.Errorf("the task cannot be published again: %w", err)
	}
	for _, name := range workerFields {
		if fields[name] = changed[name]; fields[name] == nil {
			delete(fields, name)
		}
	}
	// An encoder would compact the payload, which handlers get as it was sent.
	out := append(make([]byte, 0, len(body)+64), '{')
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		quoted, _ := wire.Marshal(name) // A string always encodes.
		out = fmt.Appendf(out, "%s:%s,", quoted, fields[name])
	}
	out[len(out)-1] = '}'
	return out, nil
}
