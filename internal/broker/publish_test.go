package broker_test

import (
	"context"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
)

func TestOnlyTheMessagesThatReachNoQueueAreUnroutable(t *testing.T) {
	conn := routed(t, virtualHost(t))
	// Each kind is more than one window of confirms.
	errs := conn.Publish(t.Context(), slices.Concat(tasks("nowhere", 1500), tasks("q", 1500))...)
	assert.Equal(t, slices.Repeat([]error{broker.ErrUnroutable}, 1500), errs[:1500])
	assert.Equal(t, make([]error, 1500), errs[1500:])
	awaitReady(t, conn, schemas.WorkQueue("q"), 1500)

	notice := tasks("nowhere", 1)[0]
	notice.Notice = true
	publish(t, conn, notice)
}

func TestAMissingExchangeFailsOnlyItsOwnCall(t *testing.T) {
	conn := routed(t, virtualHost(t))
	missing := slices.Repeat([]broker.Message{{Exchange: "missing"}}, 300)
	for range 20 {
		for _, err := range conn.Publish(t.Context(), missing...) {
			require.True(t, broker.IsNotFound(err), err)
		}
		publish(t, conn, tasks("q", 1)...)
	}
}

func TestAFullTapNacks(t *testing.T) {
	url := virtualHost(t)
	conn, tap := routed(t, url), raw(t, url)
	_, err := tap.QueueDeclare("tap", true, false, false, false, amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	require.NoError(t, err)
	require.NoError(t, tap.QueueBind("tap", "", schemas.JobExchange("j"), false, nil))
	assert.Equal(t, []error{broker.ErrNacked}, conn.Publish(t.Context(), tasks("q", 1)...))
	awaitReady(t, conn, schemas.WorkQueue("q"), 1)
}

func TestLateConfirmsAndReturnsStallNothing(t *testing.T) {
	link := testenv.Proxy(t, virtualHost(t))
	conn := routed(t, link.URL)
	publish(t, conn, tasks("q", 1)...)
	link.Slow(300 * time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	for _, err := range conn.Publish(ctx, tasks("late", 1000)...) {
		require.Error(t, err)
	}
	link.Restore()
	require.NoError(t, conn.DeclareRoute(broker.Route{Job: "j", Queue: "late"}))
	publish(t, conn, tasks("late", 1000)...)
}

func TestALostConnectionFailsAPublish(t *testing.T) {
	link := testenv.Proxy(t, virtualHost(t))
	conn := routed(t, link.URL)
	publish(t, conn, tasks("q", 1)...)
	link.Cut()
	for range 3 {
		assert.ErrorIs(t, conn.Publish(t.Context(), tasks("q", 1)...)[0], broker.ErrClosed)
	}
}
