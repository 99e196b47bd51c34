//go:build unix

package command_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/worker-kit/command"
	"github.com/belfry/belfry/worker-kit/workertest"
)

func TestAProgramIsFoundInItsFolderAndGetsItsVariables(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "show"), []byte("#!/bin/sh\necho $REGION *"), 0o700))
	var out strings.Builder
	handler, err := command.New(command.Config{Args: []string{"./show"}, Dir: dir, Env: map[string]string{"REGION": "eu"}, Stdout: &out})
	require.NoError(t, err)
	require.NoError(t, workertest.Run(t, handler, nil).Err)
	assert.Equal(t, "eu show\n", out.String())

	_, err = command.New(command.Config{Args: []string{"true"}, Dir: filepath.Join(dir, "gone")})
	assert.ErrorContains(t, err, "no folder")
}

func TestOnlyRootRunsACommandAsAnotherUser(t *testing.T) {
	t.Setenv("WORKERS_OWN", "secret")
	var out strings.Builder
	handler, err := command.New(command.Config{Args: []string{"sh", "-c", "echo $(id -un) $LOGNAME $WORKERS_OWN"}, User: "nobody", Stdout: &out})
	if os.Geteuid() != 0 {
		assert.ErrorContains(t, err, "runs as root")
		return
	}
	require.NoError(t, err)
	require.NoError(t, workertest.Run(t, handler, nil).Err)
	assert.Equal(t, "nobody nobody\n", out.String())
}
