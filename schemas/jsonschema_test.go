package schemas_test

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
)

var update = flag.Bool("update", false, "write the JSON Schemas again from the Go types")

func TestTheSchemasAreThoseOfTheGoTypes(t *testing.T) {
	for name, want := range map[string][]byte{
		"task":       generate(t, reflect.TypeFor[schemas.Task](), "Belfry task", false),
		"results":    generate(t, reflect.TypeFor[schemas.Results](), "Belfry results", false),
		"control":    generate(t, reflect.TypeFor[schemas.Control](), "Belfry control message", false),
		"logs":       generate(t, reflect.TypeFor[schemas.Logs](), "Belfry logs", false),
		"event":      generate(t, reflect.TypeFor[schemas.Event](), "Belfry event", false),
		"alert":      generate(t, reflect.TypeFor[schemas.Alert](), "Belfry alert", false),
		"definition": generate(t, reflect.TypeFor[definition.File](), "Belfry definition file", true),
	} {
		if *update {
			require.NoError(t, os.WriteFile(name+".schema.json", want, 0o644))
		}
		stored, err := os.ReadFile(name + ".schema.json")
		require.NoError(t, err)
		assert.Equal(t, string(want), string(stored), "run: go test ./schemas -update")
	}
}

func validate(t *testing.T, name, text string) error {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(name + ".schema.json")
	require.NoError(t, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	require.NoError(t, err)
	return schema.Validate(value)
}

func TestRealValuesValidate(t *testing.T) {
	now, run := time.Now(), schemas.Copy{RunID: "r1", Epoch: 1, Hop: 2}
	for name, value := range map[string]any{
		"task": schemas.Task{
			Schema: schemas.Version, Copy: run, Job: "close", ScheduledAt: now, Attempt: 1,
			Retry: schemas.Retry{Attempts: 5}, Payload: json.RawMessage(`[1, "two"]`),
		},
		"results": schemas.Results{
			Schema: schemas.Version, Worker: "w1",
			Reports:   []schemas.Report{{Copy: run, State: schemas.Succeeded, Attempt: 1, FinishedAt: now, Output: json.RawMessage(`7`)}},
			Heartbeat: &schemas.Heartbeat{SentAt: now, Queues: []schemas.ServedQueue{{Name: "close", Jobs: []string{"close"}}}},
		},
		"control": schemas.Control{Schema: schemas.Version, Cancel: []schemas.Copy{run}, Welcome: true},
		"logs": schemas.Logs{Schema: schemas.Version, Entries: []schemas.LogEntry{
			{Copy: run, Attempt: 1, Lines: []schemas.LogLine{{At: now, Level: "INFO"}}, Progress: &schemas.Progress{Done: 1}},
		}},
		"definition": definition.File{
			Calendars: []definition.Calendar{{Name: "de", Holidays: []string{"2027-10-03"}}},
			Jobs: []definition.Job{{
				Name: "close", Retry: &definition.Retry{Attempts: new(3)}, Payload: json.RawMessage(`{"a": 1}`),
				Triggers: []definition.Trigger{{Name: "t", Paused: new(true), Schedule: definition.Schedule{Plan: &definition.Plan{On: []string{"mon"}}}}},
			}},
		},
	} {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		assert.NoError(t, validate(t, name, string(text)), name)
	}
}

func TestAMessageMayHaveFieldsFromALaterVersion(t *testing.T) {
	assert.NoError(t, validate(t, "control", `{"schema": 1, "later": true}`))
}

func TestWrongValuesDoNotValidate(t *testing.T) {
	const task = `{"schema": 1, "job": "a", "attempt": 1, "retry": {"attempts": 1, "backoff_ms": 0, "max_backoff_ms": 0}, `
	for _, test := range []struct{ schema, text, complaint string }{
		{"task", task + `"scheduled_at": "2027-01-04T01:00:00Z"}`, "run_id"},
		{"task", task + `"run_id": "r", "scheduled_at": "Monday"}`, "/scheduled_at"},
		{"results", `{"schema": 1, "reports": [{"run_id": "r", "attempt": 1, "state": "done"}]}`, "/reports/0/state"},
		{"control", `{"schema": 1, "cancel": ["r"]}`, "/cancel/0"},
		{"definition", `{"jobs": [{"name": "a", "timout": "1m"}]}`, "timout"},
		{"definition", `{"jobs": [{"retry": {"attempts": 1.5}}]}`, "/jobs/0/retry/attempts"},
	} {
		assert.ErrorContains(t, validate(t, test.schema, test.text), test.complaint)
	}
}
