package cli_test

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestWorkRunsACommandAndItsFailuresCanBeReplayed(t *testing.T) {
	sh, site := online(t)
	fixed := filepath.Join(t.TempDir(), "fixed")
	sh.ok("job create print --queue shared --attempts 1")
	printed := sh.background("work --job print --queue shared -- sh -c",
		`test -e "$0" || { echo out of paper >&2; exit 3; }; echo "$BELFRY_JOB $BELFRY_RUN_ID $(cat)"`, fixed)

	_, complaint := sh.exits(1, "job run print --wait --payload", `{"id": 18446744073709551615, "mood": "😀"}`)
	assert.Contains(t, complaint, "out of paper")
	dead := decoded[[]resource.Run](sh, "dead list")
	require.Len(t, dead, 1)
	id := dead[0].ID
	assert.Regexp(t, `(?s)State: +failed.*Attempt 1 failed.*out of paper`, sh.ok("run show", id))

	writeFile(t, fixed, "")
	assert.Equal(t, "Replayed 1 dead letter.\n", sh.ok("dead replay --job print"))
	site.Await(id, schemas.Succeeded)
	assert.Contains(t, printed.String(), "print "+id+` {"id":18446744073709551615,"mood":"😀"}`)
	assert.Regexp(t, id+` +print .* succeeded`, sh.ok("run list --state succeeded"))

	workers := decoded[[]resource.Worker](sh, "worker list")
	require.Len(t, workers, 1)
	assert.Contains(t, sh.ok("worker stacks", workers[0].ID), "goroutine")
}

func TestWaitPrintsTheOutput(t *testing.T) {
	sh, site := online(t)
	sh.ok("job create echo")
	site.Work("echo", func(_ context.Context, task *nodetest.Task) error { return task.SetOutput(task.Args) })
	assert.Equal(t, "[1.10]\n", sh.ok("job run echo --wait --payload [1.10]"))
}

func TestADelayedRunIsCancelledByItsKey(t *testing.T) {
	sh, _ := online(t)
	sh.ok("job create close")
	run := decoded[resource.Run](sh, "job run close --delay 30m --key order-7")
	assert.Regexp(t, run.ID+`.*\nIt is due on .*in 30m`, sh.ok("job run close --delay 30m --key order-7"))
	assert.Equal(t, schemas.Cancelled, decoded[resource.Run](sh, "run cancel --job close --key order-7").State)
	assert.False(t, decoded[resource.Run](sh, "run retry", run.ID).State.Final())
	sh.refused("run cancel --job close --key order-8")
}

func TestLongRangesAndListsGoInSteps(t *testing.T) {
	sh, _ := online(t)
	sh.ok("job create tick --every 1s --end 2099-01-01 --hours 00:00-00:20 --paused")
	assert.Contains(t, sh.ok("job backfill tick --from 2020-01-01 --to 2020-01-03"), "Created 2,400 runs")
	for limit, want := range map[string]int{"3": 3, "1001": 1001, "0": 2400} {
		ids := map[string]bool{}
		for _, run := range decoded[[]resource.Run](sh, "run list --until 2021-01-01 --limit "+limit) {
			ids[run.ID] = true
		}
		assert.Len(t, ids, want)
	}
	assert.Equal(t, 2400, strings.Count(sh.ok("run list --until 2021-01-01 --limit 0"), " tick "))
}

func TestFromAnEmptyDatabaseToAServingNode(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	sh := shell{t: t}.with("BELFRY_DB", env.DB)
	assert.NotContains(t, sh.ok("migrate"), "Applied 0")
	assert.Contains(t, sh.ok("migrate"), "Applied 0 migrations")
	secret := sh.ok("token create first --role admin")
	require.Regexp(t, `^\S+\n$`, secret)

	log := sh.with("BELFRY_LISTEN", "127.0.0.1:0").background("serve --log-format json --amqp", env.AMQP)
	address := regexp.MustCompile(`"url":"(.*?)"`)
	eventually(t, func(c *assert.CollectT) { assert.Regexp(c, address, log.String()) })
	anonymous := shell{t: t}.with("BELFRY_SERVER", address.FindStringSubmatch(log.String())[1])
	_, complaint := anonymous.exits(1, "job list")
	assert.Contains(t, complaint, "BELFRY_TOKEN")

	admin := anonymous.with("BELFRY_TOKEN", secret)
	viewer := anonymous.with("BELFRY_TOKEN", admin.ok("token create second --role viewer --expires-in 1h"))
	viewer.ok("job list")
	viewer.exits(1, "job create a")
	assert.Regexp(t, `first +admin .* never\nsecond +viewer .* in 60m\n`, sh.ok("token list"))
	admin.ok("token revoke second")
	assert.Len(t, decoded[[]resource.Token](admin, "token list"), 1)
	assert.Regexp(t, `first +\w+ +token second`, admin.ok("audit"))

	eventually(t, func(c *assert.CollectT) {
		var out transcript
		assert.Zero(c, admin.call(t.Context(), []string{"doctor"}, &out, &out), out.String())
		assert.Zero(c, admin.call(t.Context(), []string{"node", "list"}, &out, &out))
		assert.Contains(c, out.String(), "CLOCK-SKEW")
	})
	assert.NotContains(t, log.String(), strings.TrimSpace(secret))
}
