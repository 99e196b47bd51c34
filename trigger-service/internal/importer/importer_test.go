package importer_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
	"github.com/belfry/belfry/trigger-service/internal/importer"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var options = importer.Options{Source: "old", Zone: "America/New_York", Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}

func named(t *testing.T, result *importer.Result, prefix string) definition.Job {
	t.Helper()
	i := slices.IndexFunc(result.Definitions.Jobs, func(j definition.Job) bool { return strings.HasPrefix(j.Name, prefix) })
	require.GreaterOrEqual(t, i, 0, "no job %s; %v", prefix, result.Remarks)
	return result.Definitions.Jobs[i]
}

func assertYAML(t *testing.T, want string, got any) {
	t.Helper()
	text, err := deffile.Marshal(got)
	require.NoError(t, err)
	assert.YAMLEq(t, want, string(text))
}

// assertLosses takes one pattern for each loss, in order.
func assertLosses(t *testing.T, result *importer.Result, patterns ...string) {
	t.Helper()
	losses := slices.DeleteFunc(slices.Clone(result.Remarks), func(r importer.Remark) bool { return !r.Lost })
	require.Len(t, losses, len(patterns))
	for i, pattern := range patterns {
		assert.Regexp(t, pattern, losses[i].String())
	}
}

// fires lists up to n slots of a trigger from the time of the import.
func fires(t require.TestingT, trigger definition.Trigger, n int) (slots []time.Time) {
	compiled, problems := schedule.Compile(trigger.Schedule, nil)
	require.Empty(t, problems)
	for slot, ok := compiled.Next(options.Now); ok && len(slots) < n; slot, ok = compiled.Next(slot) {
		slots = append(slots, slot)
	}
	return slots
}
