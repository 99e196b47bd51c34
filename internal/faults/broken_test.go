//go:build faults

package faults_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/check"
	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/internal/wire"
)

// sabotage replaces the one place in a source file where some text stands.
type sabotage struct{ file, text, with string }

// buildBroken builds a program from sabotaged copies of its sources, so that the product needs no hook for this.
func buildBroken(t *testing.T, pkg string, sabotages ...sabotage) string {
	dir, replacements := t.TempDir(), map[string]string{}
	for i, s := range sabotages {
		path, err := filepath.Abs(filepath.Join("..", "..", s.file))
		require.NoError(t, err)
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, 1, strings.Count(string(source), s.text), "%s has changed; find another way to break it than at %q", s.file, s.text)
		replacements[path] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		require.NoError(t, os.WriteFile(replacements[path], []byte(strings.Replace(string(source), s.text, s.with, 1)), 0o600))
	}
	overlay, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "program")
	require.NoError(t, os.WriteFile(overlay, wire.MustMarshal(map[string]any{"Replace": replacements}), 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-overlay", overlay, "-o", program, pkg).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

func TestTheCheckerCatchesABrokenProduct(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, stage.Job{Name: "retried", Triggers: 3, Script: worker.Script{Effect: true, Failures: 1}})
	s.Program = buildBroken(t, rig.Belfry,
		// Each fire jumps over the next slot.
		sabotage{"trigger-service/internal/job/fire.go", "t.Schedule.Next(after)", "t.Schedule.Next(after.Add(time.Second))"},
		// The node's clock is a minute fast.
		sabotage{"trigger-service/internal/store/clock.go", "time.Since(r.received)", "time.Since(r.received) + time.Minute"})
	s.WorkerProgram = buildBroken(t, stage.WorkerProgram,
		// Every delivery counts as the first.
		sabotage{"worker-kit/once/once.go", "rows == 1", "rows >= 0"})
	s.Add(1, 1)
	s.Begin()
	awaitCalls(s, "retried", 12)

	verdict, _ := s.Judge()
	assert.Subset(t, slices.Collect(maps.Keys(verdict.Breaches)), []check.Breach{check.Lost, check.Early, check.Unpaused, check.NotOnce})
}
