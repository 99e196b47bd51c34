//go:build faults

package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	kit "github.com/belfry/belfry/worker-kit"
)

func TestAMemoryAlarmKeepsRunsPendingAndDelaysNoShutdown(t *testing.T) {
	takeTurn(t)
	servers := testenv.Private(t)
	s := stage.New(t, servers.MySQL.URL, servers.RabbitMQ.URL, mixed()...)
	nodes, workers := s.Add(1, 1)
	s.Begin()
	s.Flow("plain", 0)

	require.NoError(t, servers.RabbitMQ.SetMemoryAlarm(t.Context(), true))
	s.Await("/readyz to name the alarm", func() bool {
		return strings.Contains(fmt.Sprint(nodes[0].Ready()), "RabbitMQ has blocked publishing: low on memory")
	})
	since := s.Now().Add(time.Second).Format(time.RFC3339)
	var held []resource.Run
	s.Await("slots to fall due", func() bool {
		held = s.Runs(resource.RunQuery{Job: "plain", Since: since}).Items
		return len(held) > 0 && held[0].ScheduledAt.Sub(held[len(held)-1].ScheduledAt) > 4*time.Second
	})
	for _, run := range held {
		require.Equal(t, schemas.Pending, run.State)
	}
	began := time.Now()
	nodes[0].Stop()
	claim(t, "time for a blocked node to stop", time.Since(began), 10*time.Second)
	began = time.Now()
	workers[0].Stop()
	claim(t, "time for a blocked worker to stop", time.Since(began), worker.Grace+10*time.Second)

	require.NoError(t, servers.RabbitMQ.SetMemoryAlarm(t.Context(), false))
	nodes[0].Start()
	workers[0].Start()
	s.Flow("plain", 0)
	s.Verify()
}

func TestTheBrokerRestartsDuringATask(t *testing.T) {
	takeTurn(t)
	servers := testenv.Private(t)
	s := stage.New(t, servers.MySQL.URL, servers.RabbitMQ.URL, gated, stage.Job{Name: "plain", Triggers: 5})
	nodes, _ := s.Add(1, 1)
	s.Begin()
	first := awaitCalls(s, gated.Name, 1)[0]

	require.NoError(t, servers.RabbitMQ.Stop())
	s.Await("/readyz to name the broker", func() bool { return strings.Contains(fmt.Sprint(nodes[0].Ready()), "RabbitMQ") })
	stored := awaitRuns(s, "plain", "pending")
	require.NoError(t, servers.RabbitMQ.Start(t.Context()))
	calls := awaitCalls(s, gated.Name, 2)
	s.Release(gated.Name)

	s.Verify()
	assert.Equal(t, kit.ErrLost.Error(), calls[0].Error)
	assert.Equal(t, first.RunID, calls[1].RunID)
	assert.Equal(t, 1, calls[1].Attempt)
	assert.True(t, calls[1].Start.After(calls[0].End), "the second copy ran beside the first")
	for _, run := range stored {
		assert.Equal(t, schemas.Succeeded, showRun(s, run.ID).State)
	}
}

func TestATaskOutlastsTheConsumerTimeout(t *testing.T) {
	takeTurn(t)
	const timeout = 8 * time.Second
	servers := testenv.Private(t, func(o *launcher.Options) {
		o.RabbitMQConfig = []string{fmt.Sprint("consumer_timeout = ", timeout.Milliseconds())}
		// The broker checks once a minute unless told otherwise, and only this file can tell it.
		dir := filepath.Join(o.Dir, "rabbitmq")
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "advanced.config"), []byte("[{rabbit, [{channel_tick_interval, 200}]}]."), 0o600))
	})
	s := stage.New(t, servers.MySQL.URL, servers.RabbitMQ.URL, gated)
	s.Worker.TakeOverAfter = 500 * time.Millisecond
	s.Add(1, 2)
	s.Begin()
	first := awaitCalls(s, gated.Name, 1)[0]
	time.Sleep(timeout * 3 / 2)
	s.Release(gated.Name)

	s.Verify()
	assert.Len(t, callsOf(s, first), 1)
}

func TestAllOfTheTopologyIsDeleted(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, mixed()...)
	s.Add(2, 2)
	s.Begin()
	awaitRuns(s, "doomed", "failed")

	for kind, remove := range map[string]func(url, name string) error{"queues": deleteQueue, "exchanges": deleteExchange} {
		var objects []struct {
			Name      string
			Exclusive bool
		}
		env.API("GET", kind+"/"+env.Name, nil, &objects)
		require.NotEmpty(t, objects)
		for _, object := range objects {
			if strings.HasPrefix(object.Name, "belfry.") && !object.Exclusive {
				s.Retry("delete "+object.Name, func() error { return remove(env.AMQP, object.Name) })
			}
		}
	}
	s.Flow("plain", time.Second)
	s.Verify()
}
