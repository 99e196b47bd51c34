package worker_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

// logEntries gives a function that waits for the next entry.
func (n *node) logEntries() func() schemas.LogEntry {
	require.NoError(n.t, n.conn.DeclareShared())
	channel, err := n.conn.Channel()
	require.NoError(n.t, err)
	consumer, err := channel.Consume(schemas.LogsQueue, 10)
	require.NoError(n.t, err)
	return func() schemas.LogEntry {
		var logs schemas.Logs
		require.NoError(n.t, json.Unmarshal(receive(n.t, consumer.Deliveries).Body, &logs))
		require.Len(n.t, logs.Entries, 1)
		return logs.Entries[0]
	}
}

func TestLinesAndProgressLeaveDuringAnAttemptAndBeforeTheWorkerEnds(t *testing.T) {
	n := newNode(t)
	nextEntry := n.logEntries()
	h := newPuppet(t)
	p := n.work(worker.Config{}, h.handle)
	n.dispatch(task("a", shard(1, 2)))
	c := h.next()
	c.Log().Warn("closing", "ledger", "main")
	first := nextEntry()
	assert.Equal(t, schemas.Copy{RunID: "a", Part: 2}, first.Copy)
	assert.Equal(t, "closing ledger=main", first.Lines[0].Text)
	assert.Contains(t, n.log.String(), "msg=closing job=orders.close run_id=a.2 attempt=1 ledger=main")

	c.Progress(1, 2, "half")
	c.result <- nil
	n.finish(p)
	assert.Equal(t, schemas.LogEntry{
		Copy: first.Copy, Attempt: 1, Sequence: 1, Progress: &schemas.Progress{Done: 1, Total: 2, Note: "half"},
	}, nextEntry())
}

func TestACopyThatRunsAgainAfterALostConnectionContinuesItsSequence(t *testing.T) {
	n := newNode(t)
	nextEntry := n.logEntries()
	link := testenv.Proxy(t, n.url)
	h := newPuppet(t)
	n.work(worker.Config{URL: link.URL, Lease: 3 * patience}, h.handle)
	n.dispatch(task("a"))
	c := h.next()
	c.Log().Info("first")
	nextEntry()
	link.Cut()
	c.result <- c.cause(t)
	link.Restore()
	h.next().Log().Info("second")
	entry := nextEntry()
	if entry.Lines[0].Text == "first" { // The cut overtook its confirm.
		entry = nextEntry()
	}
	assert.Equal(t, 1, entry.Sequence)
}

func TestLogsThatCannotBeSentHoldUpNoHandlerResultOrShutdown(t *testing.T) {
	n := newNode(t)
	mute := n.env.User(testenv.Permissions{Configure: `^belfry\.worker\.`, Write: `^belfry\.(worker\.|results$)`, Read: `.*`})
	p := n.work(worker.Config{URL: mute}, func(_ context.Context, t *anyTask) error {
		for range 200 {
			t.Log().Info(strings.Repeat("x", 10_000))
		}
		return nil
	})
	for i := range 20 {
		n.dispatch(task("a", shard(i, 20)))
		n.awaitReport(task("a", shard(i, 20)).MessageID(), schemas.Succeeded)
	}
	n.finish(p)
	assert.Contains(t, n.log.String(), "exchange=belfry.logs")
}
