package deploy_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

const (
	patience = 2 * time.Minute
	poll     = 50 * time.Millisecond
	manual   = "../docs/deployment.md"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// run returns the standard output of a command that must succeed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, output, &stderr)
	return strings.TrimSpace(string(output))
}

// refusal returns all that a command prints, which must fail.
func refusal(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	require.Error(t, err, "%s\n%s", cmd, output)
	return string(output)
}

func start(t *testing.T, cmd *exec.Cmd) *rig.Process {
	t.Helper()
	process, err := rig.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	return process
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// find returns the first group of a pattern that must match.
func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "nothing matches %s", pattern)
	return match[1]
}

// installation is a ready node and an admin's client.
type installation struct {
	rig.Site
	*client.Client
	t    *testing.T
	node *rig.Node
}

func install(t *testing.T, program, db, amqp string) *installation {
	t.Helper()
	in := &installation{t: t, Site: rig.Site{Program: program, DB: db, AMQP: amqp, Log: t.Output()}}
	token, err := in.Token("first")
	require.NoError(t, err)
	in.node, err = in.StartNode()
	require.NoError(t, err)
	t.Cleanup(in.node.Kill)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	require.NoError(t, in.node.WaitReady(ctx))
	in.Env = []string{"BELFRY_SERVER=" + in.node.URL, "BELFRY_TOKEN=" + token}
	in.Client, err = client.New(in.node.URL, token)
	require.NoError(t, err)
	return in
}

func (in *installation) define(jobs ...definition.Job) {
	in.t.Helper()
	_, err := in.Apply(in.t.Context(), resource.Apply{Documents: []definition.File{{Jobs: jobs}}})
	require.NoError(in.t, err)
}

func (in *installation) begin(job string) (id string) {
	in.t.Helper()
	started, err := in.StartRun(in.t.Context(), job, resource.Start{})
	require.NoError(in.t, err)
	return started.ID
}

func (in *installation) await(id string, state schemas.State) (found resource.Run) {
	in.t.Helper()
	require.EventuallyWithT(in.t, func(c *assert.CollectT) {
		var err error
		found, err = in.Run(in.t.Context(), id)
		require.NoError(c, err)
		require.Equal(c, state, found.State, found.Reason)
	}, patience, poll)
	return found
}
