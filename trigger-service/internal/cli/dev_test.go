package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/cli/dev"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

// devProcess is "belfry dev" as a program of its own.
type devProcess struct {
	*exec.Cmd
	printed transcript
	ended   chan error
}

func startDev(t *testing.T, stateHome string, flags ...string) *devProcess {
	p := &devProcess{Cmd: exec.Command(testenv.Binary(t, "trigger-service/cmd/belfry"), words("dev", flags)...), ended: make(chan error, 1)}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), "XDG_STATE_HOME="+stateHome), &p.printed, &p.printed
	require.NoError(t, p.Start())
	go func() {
		p.ended <- p.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() {
		_ = p.Process.Signal(syscall.SIGTERM) // It has ended already, unless the test failed.
		<-p.ended
	})
	p.awaitText(t, "Belfry is ready")
	return p
}

func (p *devProcess) awaitText(t *testing.T, pattern string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) { assert.Regexp(c, pattern, p.printed.String()) })
}

func TestDevRunsTheDemoKeepsItsDataAndEndsWithItsServers(t *testing.T) {
	t.Parallel()
	stateHome := t.TempDir()
	dir := filepath.Join(stateHome, "belfry", "dev")
	envFile := filepath.Join(dir, "env")
	sh := shell{t: t}.with("XDG_STATE_HOME", stateHome)

	first := startDev(t, stateHome, "--demo")
	for _, news := range []string{`demo.greet +succeeded`, `demo.flaky +retrying`, `demo.flaky +succeeded after 2`, `demo.broken .*dead letter`} {
		first.awaitText(t, news)
	}
	info, err := os.Stat(envFile)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
	env := dev.Running(dir)
	assert.NotContains(t, first.printed.String(), env.Token)
	assert.NotEmpty(t, decoded[[]resource.Run](sh, "dead list"), "commands find the default folder by themselves")
	_, complaint := sh.exits(1, "dev")
	assert.Contains(t, complaint, "already running")
	assert.FileExists(t, envFile)

	require.NoError(t, first.Process.Signal(os.Interrupt))
	require.NoError(t, nodetest.Receive(t, first.ended), first.printed.String())
	assert.NoFileExists(t, envFile)

	second := startDev(t, stateHome)
	assert.Equal(t, env.Token, dev.Running(dir).Token)
	assert.Equal(t, env.Server, dev.Running(dir).Server)
	assert.Equal(t, "paused", decoded[resource.Job](sh, "job show demo.greet").State)

	mysql, _, err := launcher.Lookup(dir)
	require.NoError(t, err)
	db, err := launcher.OpenSQL(mysql.AdminURL)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "SHUTDOWN")
	require.NoError(t, err)
	assert.EqualError(t, nodetest.Receive(t, second.ended), "exit status 1")
	assert.Contains(t, second.printed.String(), "belfry: MySQL has died")
	assert.NoFileExists(t, envFile)
}
