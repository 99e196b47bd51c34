//go:build unix

package command_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/command"
	"github.com/belfry/belfry/worker-kit/workertest"
)

const scriptVariable = "COMMAND_TEST_SCRIPT"

func TestMain(m *testing.M) {
	if script := os.Getenv(scriptVariable); script != "" {
		handler, _ := command.New(command.Config{Args: []string{"sh", "-c", script}})
		panic(handler(context.Background(), &worker.Task[json.RawMessage]{}))
	}
	goleak.VerifyTestMain(m)
}

func shell(t *testing.T, script string, stdout, stderr io.Writer) worker.Handler {
	handler, err := command.New(command.Config{Args: []string{"sh", "-c", script}, Stdout: stdout, Stderr: stderr})
	require.NoError(t, err)
	return handler
}

func TestACommandGetsItsTaskButNotBelfrysSecrets(t *testing.T) {
	for _, name := range []string{"BELFRY_AMQP", "BELFRY_DB", "BELFRY_TOKEN", "BELFRY_JOB"} {
		t.Setenv(name, "s3cret")
	}
	t.Setenv("LEDGER", "main")
	var out bytes.Buffer
	const payload = `{"note": "$(true) 🔔"}`
	result := workertest.Run(t, shell(t, "cat; echo; env", &out, nil), json.RawMessage(payload),
		workertest.RunID("r"), workertest.Job("j"), workertest.Trigger("t"), workertest.Owner("o'; x"), workertest.Attempt(2, 5),
		workertest.ScheduledAt(time.Date(2027, 1, 4, 2, 0, 0, 0, time.FixedZone("", 3600))))
	assert.Equal(t, schemas.Succeeded, result.State)
	lines := strings.Split(out.String(), "\n")
	for _, want := range []string{
		payload, "LEDGER=main", "BELFRY_RUN_ID=r", "BELFRY_JOB=j", "BELFRY_TRIGGER=t", "BELFRY_OWNER=o'; x",
		"BELFRY_ATTEMPT=2", "BELFRY_SCHEDULED_AT=2027-01-04T01:00:00Z",
	} {
		// Not Contains, whose failure would print the whole environment.
		assert.True(t, slices.Contains(lines, want), want)
	}
	assert.False(t, strings.Contains(out.String(), "s3cret"))
}

func TestTheExitCodeDecidesAndTheErrorEndsWithStderr(t *testing.T) {
	var stderr bytes.Buffer
	failed := workertest.Run(t, shell(t, `yes noise | head -n 5000 >&2; echo last words >&2; exit 3`, nil, &stderr), nil)
	assert.Equal(t, schemas.Retrying, failed.State)
	assert.Regexp(t, `(?s)^exit status 3: ….*noise\nlast words$`, failed.Err.Error())
	assert.Less(t, len(failed.Err.Error()), schemas.MaxError)
	assert.Equal(t, strings.Repeat("noise\n", 5000)+"last words\n", stderr.String())

	assert.Equal(t, schemas.Failed, workertest.Run(t, shell(t, "exit 65", nil, nil), nil).State)
	unread := strings.Repeat("x", schemas.MaxPayload)
	assert.Equal(t, schemas.Succeeded, workertest.Run(t, shell(t, "true", nil, nil), unread).State)
}

func TestAMissingProgramIsRefusedAtOnce(t *testing.T) {
	_, err := command.New(command.Config{Args: []string{"no-such-program"}})
	assert.ErrorContains(t, err, "no-such-program")
	_, err = command.New(command.Config{})
	assert.ErrorContains(t, err, "a command is required")
}

// family watches a script and its children through a pipe that they all hold open.
type family struct {
	t    *testing.T
	path string
	pipe *bufio.Reader
}

func newFamily(t *testing.T) *family {
	t.Parallel()
	f := &family{t: t, path: filepath.Join(t.TempDir(), "pipe")}
	require.NoError(t, syscall.Mkfifo(f.path, 0o600))
	return f
}

func (f *family) script(rest string) string { return "exec 3>'" + f.path + "'; " + rest }

func (f *family) awaitLine() {
	file, err := os.Open(f.path)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { file.Close() })
	f.pipe = bufio.NewReader(file)
	_, err = f.pipe.ReadString('\n')
	require.NoError(f.t, err)
}

// awaitDeath gives what else they said. They say "survived" if nothing kills them.
func (f *family) awaitDeath() string {
	said, err := io.ReadAll(f.pipe)
	require.NoError(f.t, err)
	return string(said)
}

const stubbornChild = `(trap '' TERM; echo ready >&3; sleep 30; echo survived >&3) & `

func TestACancelEndsTheWholeGroup(t *testing.T) {
	for name, c := range map[string]struct{ script, said, err string }{
		"first politely":       {`trap 'echo term >&3; exit 0' TERM; ` + stubbornChild + `wait`, "term\n", "told to stop"},
		"children may tidy up": {`(trap 'sleep 1; echo tidied >&3; exit' TERM; echo ready >&3; while :; do sleep 0.1; done) & wait`, "tidied\n", "terminated"},
		"then by force":        {`trap '' TERM; ` + stubbornChild + `wait`, "", "killed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			handler, done := shell(t, f.script(c.script), nil, nil), make(chan error, 1)
			go func() { done <- handler(ctx, &worker.Task[json.RawMessage]{}) }()
			f.awaitLine()
			cancel()
			assert.ErrorContains(t, <-done, c.err)
			assert.Equal(t, c.said, f.awaitDeath())
		})
	}
}

func TestWhatACommandLeavesBehindEndsWithIt(t *testing.T) {
	f := newFamily(t)
	handler, done := shell(t, f.script(`echo ready >&3; (sleep 30; echo survived >&3) &`), nil, nil), make(chan error, 1)
	go func() { done <- handler(t.Context(), &worker.Task[json.RawMessage]{}) }()
	f.awaitLine()
	assert.NoError(t, <-done)
	assert.Empty(t, f.awaitDeath())
}

func TestACommandDoesNotOutliveAKilledWorker(t *testing.T) {
	f := newFamily(t)
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), scriptVariable+"="+f.script(stubbornChild+"wait"))
	require.NoError(t, child.Start())
	f.awaitLine()
	require.NoError(t, child.Process.Kill())
	require.ErrorContains(t, child.Wait(), "killed")
	assert.Empty(t, f.awaitDeath())
}

func TestACommandSeesItsShardAndInputsAndItsOutputIsLogged(t *testing.T) {
	script := `echo "$BELFRY_SHARD/$BELFRY_SHARDS"; wc -c < "$BELFRY_INPUTS" | tr -d ' '; printf %s "$BELFRY_INPUTS" >&2`
	result := workertest.Run(t, shell(t, script, nil, nil), nil, workertest.Shard(2, 8), workertest.Input("a", strings.Repeat("x", 250_000)))
	require.NoError(t, result.Err)
	logged := map[string][]string{}
	for _, line := range result.Logs {
		logged[line.Level] = append(logged[line.Level], line.Text)
	}
	assert.Equal(t, []string{"2/8", "250009"}, logged["STDOUT"])
	require.Len(t, logged["STDERR"], 1)
	assert.NoFileExists(t, logged["STDERR"][0])
}
