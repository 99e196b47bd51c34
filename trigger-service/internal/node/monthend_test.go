package node_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/cli"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestTheMonthEndExampleClosesReportsAndAnnounces(t *testing.T) {
	t.Parallel()
	const example = "../../../worker-kit/examples/monthend"
	program := filepath.Join(t.TempDir(), "monthend")
	built, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, example).CombinedOutput()
	require.NoError(t, err, string(built))

	site := nodetest.New(t)
	env := map[string]string{"BELFRY_SERVER": site.URL, "BELFRY_TOKEN": site.Token}
	require.Zero(t, cli.Run(t.Context(), cli.Process{
		Args: []string{"apply", "-f", example + "/jobs.yaml"}, Getenv: func(name string) string { return env[name] },
		Stdout: t.Output(), Stderr: t.Output(),
	}))
	for range 2 {
		cmd := exec.Command(program)
		cmd.Env, cmd.Stderr = append(os.Environ(), "BELFRY_AMQP="+site.AMQP), t.Output()
		process, err := rig.Start(cmd)
		require.NoError(t, err)
		defer func() { assert.NoError(t, process.Stop(nodetest.Patience)) }()
	}

	id := site.Start("books.close", resource.Start{})
	closed := site.Await(id, schemas.Succeeded)
	assert.Equal(t, map[schemas.State]int{schemas.Succeeded: 8}, closed.Parts.States)
	announced := site.AwaitRuns(1, resource.RunQuery{Job: "books.announce", State: "succeeded"})[0]
	monthEnd := closed.ScheduledAt.AddDate(0, 0, -closed.ScheduledAt.Day())
	want := fmt.Sprintf("the books are closed month=%s accounts=1000 cents=%d", monthEnd.Format("2006-01"), 999*1000/2*monthEnd.Day())
	site.Until(func(c *assert.CollectT) {
		log, err := site.Log(t.Context(), announced.ID, "")
		require.NoError(c, err)
		require.Len(c, log.Lines, 1)
		assert.Equal(c, want, log.Lines[0].Text)
	})
}
