package cli_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

func TestShardsRoutingAndParentsHaveFlags(t *testing.T) {
	sh, _ := online(t)
	sh.ok("job create a")
	for text, want := range map[string]string{"16": "16", "workers": `"workers"`, `[{"n":1},{"n":2}]`: `[{"n":1},{"n":2}]`} {
		assert.Equal(t, want, compact(t, decoded[resource.Job](sh, "job edit a --shards", text).Shards))
	}
	assert.Contains(t, sh.refused("job edit a --shards 0"), "--shards")
	assert.Equal(t, "single", decoded[resource.Job](sh, "job create b --after a --routing single").Routing)
	assert.Equal(t, []string{"a:any", "b"}, decoded[resource.Job](sh, "job create c --after a:any,b").After)
	assert.Contains(t, sh.refused("job edit a --after c"), "circle")
}

func TestShowDrawsThePartsThatNeedAttentionAndTheFlow(t *testing.T) {
	sh, site := online(t)
	for _, line := range []string{"close --shards 30", "report --after close", "tidy --after close:any", "send --after close,report"} {
		sh.ok("job create " + line)
	}
	id := decoded[resource.Run](sh, "job run close").ID
	eventually(t, func(c *assert.CollectT) {
		shown := sh.ok("run show", id)
		assert.Contains(c, shown, "shards [....................] 0 of 30 (30 queued)")
		assert.Equal(c, 20, strings.Count(shown, id+"."))
		assert.Regexp(c, `(?s)There are more.*report +not yet`, shown)
	})

	held, release := context.WithCancel(t.Context())
	defer release()
	site.Work("close", func(_ context.Context, task *nodetest.Task) error {
		if task.Shard != 24 {
			return nil
		}
		task.Progress(1, 4, "invoices")
		<-held.Done()
		return worker.Permanent(errors.New("unbalanced"))
	})
	eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, `shard 24 +running .* 1 of 4 \(invoices\)`, sh.ok("run show", id))
	})
	release()
	site.Await(id, schemas.Failed)
	eventually(t, func(c *assert.CollectT) {
		shown := sh.ok("run show", id)
		assert.Contains(c, shown, "shards [####################] 30 of 30 (29 succeeded, 1 failed)")
		assert.Equal(c, 1, strings.Count(shown, id+"."))
		assert.Regexp(c, id+`\.25 +shard 24 +failed .*unbalanced`, shown)
		assert.Regexp(c, `\nclose +failed .*\n├─ report +skipped .*\n│  └─ send +skipped .*close, report.*\n└─ tidy +queued .*close:any`, shown)
		assert.Regexp(c, `(?s)Part: +shard 24.*Progress: +\[#####\.{15}\] 1 of 4 \(invoices\)`, sh.ok("run show", id+".25"))
	})
	assert.Equal(t, 30, strings.Count(sh.ok("run show --parts", id), id+"."))
	assert.Len(t, decoded[[]resource.Run](sh, "run show --parts", id), 30)
}

func TestLogsFollowACommandAndSpellOutControlCodes(t *testing.T) {
	sh, _ := online(t)
	sh.ok("job create print --shards 2")
	id := decoded[resource.Run](sh, "job run print").ID
	assert.Equal(t, "[]\n", sh.ok("run logs --json", id))
	sh.background("work --job print -- sh -c", `printf '\033[2Jshard %s\302\233\n' "$BELFRY_SHARD"`)

	followed := sh.ok("run logs -f", id)
	assert.Contains(t, followed, `Z STDOUT [part 1] \u001b[2Jshard 0\u009b`+"\n")
	assert.Contains(t, followed, `Z STDOUT [part 2] \u001b[2Jshard 1\u009b`+"\n")
	assert.Equal(t, followed, sh.ok("run logs", id))
	assert.NotContains(t, sh.ok("run logs --json", id), "\u009b")
	lines := decoded[[]resource.LogLine](sh, "run logs", id+".2")
	require.Len(t, lines, 1)
	assert.Equal(t, "\x1b[2Jshard 1\u009b", lines[0].Text)
	sh.refused("run logs -f", id+".3")
}
