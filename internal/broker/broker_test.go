package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
)

const patience = 40 * time.Second

func TestMain(m *testing.M) {
	testenv.Main(m, func() error {
		http.DefaultClient.CloseIdleConnections()
		return goleak.Find()
	})
}

func virtualHost(t *testing.T) string {
	t.Parallel()
	return testenv.New(t).AMQP
}

func dial(t *testing.T, url string) *broker.Conn {
	b, err := broker.New(url)
	require.NoError(t, err)
	conn, err := b.Dial(t.Context(), broker.Role{Name: t.Name()})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// routed has the job "j" on the queue "q".
func routed(t *testing.T, url string) *broker.Conn {
	conn := dial(t, url)
	require.NoError(t, conn.DeclareRoute(broker.Route{Job: "j", Queue: "q"}))
	return conn
}

func raw(t *testing.T, url string) *amqp.Channel {
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	channel, err := conn.Channel()
	require.NoError(t, err)
	return channel
}

func tasks(queue string, count int) []broker.Message {
	messages := make([]broker.Message, count)
	for i := range messages {
		messages[i] = broker.Message{
			Exchange: schemas.JobExchange("j"), ID: fmt.Sprint(queue, i), Body: []byte("{}"), Headers: map[string]any{schemas.QueueHeader: queue},
		}
	}
	return messages
}

func publish(t *testing.T, conn *broker.Conn, messages ...broker.Message) {
	t.Helper()
	require.NoError(t, errors.Join(conn.Publish(t.Context(), messages...)...))
}

func consume(t *testing.T, conn *broker.Conn, queue string, prefetch int) (*broker.Channel, *broker.Consumer) {
	channel, err := conn.Channel()
	require.NoError(t, err)
	consumer, err := channel.Consume(queue, prefetch)
	require.NoError(t, err)
	return channel, consumer
}

func awaitReady(t *testing.T, conn *broker.Conn, queue string, want int) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		info, err := conn.Inspect(queue)
		assert.NoError(t, err)
		assert.Equal(t, want, info.Ready)
	}, patience, 10*time.Millisecond)
}

func receive[T any](t *testing.T, ch <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return value
}

func TestDialTriesEachAddressAndNamesThemAllWithoutPasswords(t *testing.T) {
	url := virtualHost(t)
	down := testenv.Proxy(t, url)
	down.Cut()
	dial(t, down.URL+","+url)

	uri, err := amqp.ParseURI(down.URL)
	require.NoError(t, err)
	b, err := broker.New(down.URL)
	require.NoError(t, err)
	_, err = b.Dial(t.Context(), broker.Role{})
	require.ErrorContains(t, err, fmt.Sprintf("cannot connect to RabbitMQ at %s:%d", uri.Host, uri.Port))
	assert.NotContains(t, err.Error(), uri.Password)
}

func TestKeepReplacesASilentConnectionAndEndsOnAFatalError(t *testing.T) {
	link := testenv.Proxy(t, virtualHost(t))
	b, err := broker.New(link.URL)
	require.NoError(t, err)
	enough, sessions := errors.New("enough"), 0
	err = b.Keep(t.Context(), broker.Role{Heartbeat: 2 * time.Second}, slog.New(slog.DiscardHandler), func(ctx context.Context, _ *broker.Conn) error {
		if sessions++; sessions == 2 {
			return broker.AsFatal(enough)
		}
		link.BlackHole()
		receive(t, ctx.Done())
		assert.ErrorIs(t, context.Cause(ctx), broker.ErrClosed)
		link.Restore()
		return nil
	})
	assert.Equal(t, enough, err)
}

func TestKeepLogsAnOutageOnce(t *testing.T) {
	link := testenv.Proxy(t, virtualHost(t))
	link.Cut()
	b, err := broker.New(link.URL)
	require.NoError(t, err)
	var log strings.Builder
	tries := 0
	role := broker.Role{GiveUp: func(error) bool { tries++; return tries == 4 }}
	require.ErrorContains(t, b.Keep(t.Context(), role, slog.New(slog.NewTextHandler(&log, nil)), nil), "cannot connect")
	assert.Equal(t, 1, strings.Count(log.String(), "\n"))
}

func TestAnAlarmBlocksNeitherCloseNorConsumers(t *testing.T) {
	t.Parallel()
	rabbit := testenv.Private(t).RabbitMQ
	publisher, other := routed(t, rabbit.URL), dial(t, rabbit.URL)
	publish(t, publisher, tasks("q", 1)...)
	require.NoError(t, rabbit.SetMemoryAlarm(t.Context(), true))
	require.Eventually(t, func() bool {
		probe := dial(t, rabbit.URL)
		defer probe.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		defer cancel()
		probe.Publish(ctx, tasks("nowhere", 1)...)
		return probe.Blocked() != ""
	}, patience, 10*time.Millisecond)

	// More than the kernel's buffers hold.
	flood, body := tasks("q", 200), make([]byte, schemas.MaxPayload)
	for i := range flood {
		flood[i].Body = body
	}
	done := make(chan []error)
	go func() { done <- publisher.Publish(t.Context(), flood...) }()
	require.Eventually(t, func() bool { return publisher.Blocked() != "" }, patience, 10*time.Millisecond)
	_, consumer := consume(t, other, schemas.WorkQueue("q"), 1)
	assert.Equal(t, "q0", receive(t, consumer.Deliveries).ID)
	publisher.Close()
	assert.Error(t, receive(t, done)[len(flood)-1])
}
