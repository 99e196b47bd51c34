package broker_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
)

func TestAConsumerHoldsItsPrefetchAndGivesBackWhatItDoesNotAck(t *testing.T) {
	conn, queue := routed(t, virtualHost(t)), schemas.WorkQueue("q")
	publish(t, conn, tasks("q", 5)...)
	channel, consumer := consume(t, conn, queue, 3)
	receive(t, consumer.Deliveries)
	second, third := receive(t, consumer.Deliveries), receive(t, consumer.Deliveries)
	require.NoError(t, consumer.Cancel())
	require.NoError(t, second.AckThrough())
	require.NoError(t, channel.Sync())
	awaitReady(t, conn, queue, 2)
	channel.Close()
	require.ErrorIs(t, context.Cause(channel.Life()), broker.ErrClosed)
	require.Error(t, third.Ack())
	awaitReady(t, conn, queue, 3)

	// RabbitMQ 4 would drop it after 20.
	for range 25 {
		channel, consumer := consume(t, conn, queue, 1)
		again := receive(t, consumer.Deliveries)
		require.Equal(t, []any{"q2", true}, []any{again.ID, again.Redelivered})
		channel.Close()
		awaitReady(t, conn, queue, 3)
	}
}

func TestDeletingAQueueEndsItsConsumerButNotTheChannel(t *testing.T) {
	conn := routed(t, virtualHost(t))
	channel, consumer := consume(t, conn, schemas.WorkQueue("q"), 1)
	require.NoError(t, conn.DeleteQueue("q"))
	assert.Zero(t, receive(t, consumer.Deliveries))
	assert.NoError(t, channel.Sync())

	require.NoError(t, conn.InspectExchange(schemas.JobExchange("j")))
	require.NoError(t, conn.DeleteJobExchange("j"))
	assert.True(t, broker.IsNotFound(conn.InspectExchange(schemas.JobExchange("j"))))
}

func TestRetriesReturnInOrderOfTheirDelayAndNeverEarly(t *testing.T) {
	url := virtualHost(t)
	conn := routed(t, url)
	require.NoError(t, conn.DeclareShared())
	require.NoError(t, conn.DeclareShared())
	// Its name ends like the other's.
	require.NoError(t, conn.DeclareRoute(broker.Route{Job: "k", Queue: "0.q"}))
	_, consumer := consume(t, conn, schemas.WorkQueue("q"), 10)
	sent := time.Now()
	for _, delay := range []time.Duration{schemas.MaxDelay, 1700 * time.Millisecond, time.Millisecond, 0} {
		publish(t, conn, broker.Message{Exchange: schemas.RetryExchange, Key: schemas.RetryKey("q", delay), ID: delay.String()})
	}
	for range 3 {
		delay, err := time.ParseDuration(receive(t, consumer.Deliveries).ID)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Since(sent), delay)
	}
	awaitReady(t, conn, schemas.RetryQueue(0), 1)
	awaitReady(t, conn, schemas.WorkQueue("0.q"), 0)
}

func TestRemoveDeadTakesOnlyWhatMatches(t *testing.T) {
	conn := dial(t, virtualHost(t))
	match := func(d broker.Delivery) bool { return strings.HasSuffix(d.ID, "7") }
	require.NoError(t, conn.RemoveDead(t.Context(), "q", match), "there may be no dead-letter queue")
	require.NoError(t, conn.DeclareDead("q"))
	dead := tasks("q", 2500)
	for i := range dead {
		dead[i].Exchange = schemas.DeadQueue("q")
	}
	publish(t, conn, dead...)
	require.NoError(t, conn.RemoveDead(t.Context(), "q", match))
	awaitReady(t, conn, schemas.DeadQueue("q"), 2250)
	_, consumer := consume(t, conn, schemas.DeadQueue("q"), 2250)
	for range 2250 {
		require.False(t, match(receive(t, consumer.Deliveries)))
	}
}

func TestAVirtualHostServesOneDatabase(t *testing.T) {
	conn := dial(t, virtualHost(t))
	require.NoError(t, conn.Reserve("one"))
	require.NoError(t, conn.Reserve("one"))
	assert.ErrorContains(t, conn.Reserve("two"), "serves another Belfry database")
}

func TestAMarkOutlivesItsConnection(t *testing.T) {
	url := virtualHost(t)
	first, conn := dial(t, url), dial(t, url)
	mark := broker.MarkOf("q", schemas.Copy{RunID: "r"})
	isSet := func(m broker.Mark) bool {
		set, err := m.IsSet(conn)
		require.NoError(t, err)
		return set
	}
	require.NoError(t, mark.Set(first))
	first.Close()
	assert.True(t, isSet(mark))
	assert.False(t, isSet(broker.MarkOf("q", schemas.Copy{RunID: "r", Hop: 1})))
	require.NoError(t, mark.Clear(conn))
	assert.False(t, isSet(mark))
}
