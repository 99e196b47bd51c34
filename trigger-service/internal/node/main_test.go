package node_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestMain(m *testing.M) { testenv.Main(m, func() error { return goleak.Find() }) }

const (
	everySecond = "* * * * * *"
	yearly      = "0 0 1 1 *"
)

var (
	always = resource.Condition{}
	byHand = resource.Start{}
)

func succeed(context.Context, *nodetest.Task) error { return nil }

func fail(context.Context, *nodetest.Task) error { return assert.AnError }

// gate is a handler that shows each task it starts and holds it until told.
type gate struct {
	started chan *nodetest.Task
	release chan struct{}
	causes  chan error
}

func newGate() *gate {
	return &gate{started: make(chan *nodetest.Task, 1000), release: make(chan struct{}), causes: make(chan error, 1000)}
}

func (g *gate) handle(ctx context.Context, task *nodetest.Task) error {
	g.started <- task
	select {
	case <-g.release:
		return nil
	case <-ctx.Done():
		g.causes <- context.Cause(ctx)
		return ctx.Err()
	}
}

func dial(t *testing.T, s *nodetest.Site) *broker.Conn {
	b, err := broker.New(s.AMQP)
	require.NoError(t, err)
	conn, err := b.Dial(t.Context(), broker.Role{Name: "test"})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func awaitDepth(t *testing.T, s *nodetest.Site, queue string, depth int) {
	t.Helper()
	conn := dial(t, s)
	s.Until(func(c *assert.CollectT) {
		info, err := conn.Inspect(queue)
		require.NoError(c, err)
		assert.Equal(c, depth, info.Ready)
	})
}

// rewind makes every trigger look as if no node had claimed it since a slot.
func rewind(s *nodetest.Site, slot time.Time) {
	s.Exec("UPDATE triggers SET next_slot = ?, due_at = ?, last_slot = NULL", slot, slot)
}

// slotsOf counts the slots that some runs and skip records stand for.
func slotsOf(runs []resource.Run) (slots int64) {
	for _, r := range runs {
		slots += max(r.Slots, 1)
	}
	return slots
}

// requireEverySecond checks that the runs account for each second of their range exactly once.
func requireEverySecond(t *testing.T, runs []resource.Run) {
	t.Helper()
	for i := 1; i < len(runs); i++ {
		before := runs[i-1]
		next := before.ScheduledAt.Add(time.Duration(max(before.Slots, 1)) * time.Second)
		require.Equal(t, next, runs[i].ScheduledAt, "after %+v", before)
	}
}
