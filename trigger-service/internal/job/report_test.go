package job_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// reportOn has a worker report on a run's present copy.
func reportOn(t *testing.T, r *job.Run, raw schemas.Report) {
	t.Helper()
	raw.Copy = r.Copy()
	report, err := job.ReadReport("worker", raw)
	require.NoError(t, err)
	require.True(t, r.Record(report, time.Now()))
}

func TestAnOutputThatCannotBeKeptFailsItsRun(t *testing.T) {
	for levels, want := range map[int]schemas.State{schemas.MaxNesting: schemas.Succeeded, schemas.MaxNesting + 1: schemas.Failed} {
		_, r := dispatched(t, definition.Job{Name: "job"})
		reportOn(t, r, schemas.Report{State: schemas.Succeeded, Output: json.RawMessage(strings.Repeat("[", levels) + strings.Repeat("]", levels))})
		assert.Equal(t, want, r.State)
	}
}

func TestAMapperWhoseSubtasksNeverArriveIsNotRunForEver(t *testing.T) {
	j, r := dispatched(t, definition.Job{Name: "job"})
	for tries := 0; tries < 100 && !r.State.Final(); tries++ {
		reportOn(t, r, schemas.Report{State: schemas.Succeeded, Mapped: &schemas.Mapped{Count: 1}})
		r.Remap(j, time.Now())
	}
	assert.Equal(t, schemas.Failed, r.State)
	assert.Contains(t, r.Reason, "subtasks were lost")
}
