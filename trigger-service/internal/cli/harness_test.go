package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/trigger-service/internal/cli"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// shell is a user's terminal: an environment, and text to pipe in.
type shell struct {
	t     *testing.T
	env   map[string]string
	stdin string
}

// online is a shell that is set up to reach a node of its own.
func online(t *testing.T) (shell, *nodetest.Site) {
	t.Parallel()
	site := nodetest.New(t)
	return shell{t: t, env: map[string]string{"BELFRY_SERVER": site.URL, "BELFRY_TOKEN": site.Token, "BELFRY_AMQP": site.AMQP}}, site
}

func (s shell) with(name, value string) shell {
	env := map[string]string{}
	maps.Copy(env, s.env)
	env[name], s.env = value, env
	return s
}

func (s shell) piping(text string) shell {
	s.stdin = text
	return s
}

// transcript is output that a test can read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// words splits a line at its spaces, and adds further arguments as they are.
func words(line string, more []string) []string { return append(strings.Fields(line), more...) }

func (s shell) call(ctx context.Context, args []string, stdout, stderr *transcript) int {
	return cli.Run(ctx, cli.Process{
		Args: args, Getenv: func(name string) string { return s.env[name] },
		Stdin: strings.NewReader(s.stdin), Stdout: stdout, Stderr: stderr,
	})
}

// exits runs a command that must end with the given code.
func (s shell) exits(code int, line string, more ...string) (stdout, stderr string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), nodetest.Patience)
	defer cancel()
	var out, errs transcript
	require.Equal(s.t, code, s.call(ctx, words(line, more), &out, &errs), "belfry %s\n%s%s", line, &out, &errs)
	return out.String(), errs.String()
}

// ok returns the output of a command that must succeed.
func (s shell) ok(line string, more ...string) string {
	s.t.Helper()
	stdout, _ := s.exits(0, line, more...)
	return stdout
}

// refused returns the complaint of a command that must exit 2 with no output.
func (s shell) refused(line string, more ...string) string {
	s.t.Helper()
	stdout, stderr := s.exits(2, line, more...)
	assert.Empty(s.t, stdout)
	return stderr
}

// background runs a command until the test ends, when it must stop cleanly.
func (s shell) background(line string, more ...string) *transcript {
	var out transcript
	code := make(chan int, 1)
	go func() { code <- s.call(s.t.Context(), words(line, more), &out, &out) }()
	s.t.Cleanup(func() { assert.Zero(s.t, <-code, out.String()) })
	return &out
}

// decoded returns the JSON output of a command that must succeed.
func decoded[T any](s shell, line string, more ...string) (value T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.ok(line, append(more, "--json")...)), &value))
	return value
}

func compact(t *testing.T, raw json.RawMessage) string {
	var text bytes.Buffer
	require.NoError(t, json.Compact(&text, raw))
	return text.String()
}

func writeFile(t *testing.T, path, text string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func eventually(t *testing.T, assertions func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, assertions, 2*nodetest.Patience, 50*time.Millisecond)
}
