//go:build faults

package faults_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/testenv"
)

func addresses(urls ...string) string { return strings.Join(urls, ",") }

// rotated lists the addresses starting from the nth.
func rotated(urls []string, n int) string { return addresses(slices.Concat(urls[n:], urls[:n])...) }

func TestNodesPassOverAReplicaAndFailOverOnBothServices(t *testing.T) {
	takeTurn(t)
	env, replica := testenv.New(t), testenv.PrivateMySQL(t)
	require.NoError(t, replica.SetReadOnly(t.Context(), true))
	s := stage.New(t, env.DB, env.AMQP, mixed()...)
	links := func(url string) (all []*testenv.Link, list string) {
		all = []*testenv.Link{testenv.Proxy(t, url), testenv.Proxy(t, url)}
		return all, addresses(all[0].URL, all[1].URL, url)
	}
	databaseLinks, databases := links(env.DB)
	brokerLinks, brokers := links(env.AMQP)
	s.AddNode(addresses(replica.URL, databases), brokers)
	s.AddWorker(brokers)
	s.Begin()
	s.Flow("plain", 0)

	for i, damage := range []func(*testenv.Link){(*testenv.Link).Cut, (*testenv.Link).BlackHole} {
		damage(databaseLinks[i])
		damage(brokerLinks[i])
		began := time.Now()
		s.Flow("plain", 0)
		t.Logf("runs flowed again %s after %s", time.Since(began).Round(time.Second), []string{"a cut", "a black hole"}[i])
	}
	s.Verify()
}

func TestNodesWaitOutADatabaseThatTurnsReadOnly(t *testing.T) {
	takeTurn(t)
	env, mysql := testenv.New(t), testenv.PrivateMySQL(t)
	s := stage.New(t, mysql.URL, env.AMQP, mixed()...)
	nodes, _ := s.Add(1, 1)
	s.Begin()
	s.Flow("plain", 0)
	require.NoError(t, mysql.SetReadOnly(t.Context(), true))
	s.Await("/readyz to say why", func() bool { return strings.Contains(fmt.Sprint(nodes[0].Ready()), "read-only") })
	require.NoError(t, mysql.SetReadOnly(t.Context(), false))
	s.Flow("plain", 0)
	s.Verify()
}

func TestARabbitMQClusterLosesAMember(t *testing.T) {
	takeTurn(t)
	env, members := testenv.New(t), testenv.RabbitMQCluster(t)
	var urls []string
	for _, member := range members {
		urls = append(urls, member.URL)
	}
	s := stage.New(t, env.DB, addresses(urls...), mixed()...)
	// The first node and worker make the queues, so the first member leads them.
	for i := range 2 {
		s.AddNode(env.DB, rotated(urls, i))
		s.AddWorker(rotated(urls, i))
	}
	s.Begin()
	awaitRuns(s, "doomed", "failed")
	s.Flow("plain", queueAge)

	for _, member := range members[:sized(1, 3)] {
		member.Kill()
		began := time.Now()
		s.Flow("plain", 0)
		t.Logf("runs flowed again %s after the kill", time.Since(began).Round(time.Second))
		s.Flow("plain", 3*time.Second)
		if !testing.Short() {
			require.NoError(t, member.Start(t.Context()))
			s.Flow("plain", 5*time.Second)
		}
	}
	s.Verify()
}

func TestNodesWriteThroughDifferentGaleraMembersAndLoseOne(t *testing.T) {
	takeTurn(t)
	env, members := testenv.New(t), testenv.Galera(t)
	var urls []string
	for _, member := range members {
		urls = append(urls, member.URL)
	}
	// Effects go through the last member, which stays up.
	s := stage.New(t, urls[2], env.AMQP, append(mixed(), stage.Job{Name: "paused", Triggers: 10})...)
	var nodes []*stage.Node
	for i := range urls {
		nodes = append(nodes, s.AddNode(rotated(urls, i), s.AMQP))
	}
	s.Add(0, 2)
	s.Begin()
	for range sized(2, 10) {
		s.Flow("paused", 0)
		s.Pause("paused")
		s.Flow("plain", 0)
		s.Resume("paused")
	}

	// The member still takes connections but has no quorum, and only its node is left to fire.
	_, err := openSQL(t, members[0].AdminURL).ExecContext(t.Context(), "SET GLOBAL wsrep_provider_options = 'gmcast.isolate=1'")
	require.NoError(t, err)
	began := time.Now()
	nodes[1].Kill()
	nodes[2].Kill()
	s.Flow("plain", 0)
	t.Logf("runs flowed again %s after a member was cut off", time.Since(began).Round(time.Second))

	members[0].Kill()
	nodes[1].Start()
	nodes[2].Start()
	s.Flow("plain", 2*time.Second)
	if !testing.Short() {
		require.NoError(t, members[0].Start(t.Context()))
		nodes[0].Stop()
		s.AddNode(addresses(urls...), s.AMQP)
		s.Flow("plain", 10*time.Second)
		members[0].Kill()
		began = time.Now()
		s.Flow("plain", 0)
		t.Logf("runs flowed again %s after a member in use was killed", time.Since(began).Round(time.Second))
	}
	s.Verify()
}
