//go:build faults

package faults_test

import (
	"slices"
	"testing"
	"time"

	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/faults/stage"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/testenv"
)

// bigJobs is a light workload with parts and a join.
func bigJobs() []stage.Job {
	root, effect := stage.Job{Name: "root", Every: 2 * time.Second}, worker.Script{Effect: true}
	return []stage.Job{
		root,
		{Name: "left", Root: &root, After: []string{"root"}, Shards: 2},
		{Name: "right", Root: &root, After: []string{"root"}},
		{Name: "join", Root: &root, After: []string{"left", "right"}, Script: effect},
		{Name: "sharded", Every: 2 * time.Second, Shards: 8, Script: worker.Script{Sleep: 500 * time.Millisecond, Effect: true}},
		// An odd number of tasks a run, or the broker would deal every mapper to the same one of two workers.
		{Name: "mapped", Every: 2 * time.Second, Script: worker.Script{Subtasks: 11, Effect: true}},
	}
}

// killDuring kills the worker once it is in the middle of a call, and starts it again.
func killDuring(s *stage.Stage, w *stage.Worker, job string, inPart bool) {
	s.Await("a call of "+job+" to interrupt", func() bool {
		return slices.ContainsFunc(s.Calls(job), func(c journal.Call) bool {
			return c.PID == w.Process().PID() && c.End.IsZero() && c.Part > 0 == inPart
		})
	})
	w.Kill()
	w.Start()
}

func TestPartsAndFlowsOutliveTheirWorkers(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	s := stage.New(t, env.DB, env.AMQP, append(bigJobs(),
		stage.Job{Name: "single", Every: 2 * time.Second, Routing: "single", Script: worker.Script{Sleep: time.Second, Effect: true}},
		stage.Job{Name: "broadcast", Every: 2 * time.Second, Routing: "broadcast"})...)
	s.Worker.Lease = 18 * time.Second
	_, workers := s.Add(2, 1)
	s.Begin()
	// The first worker is the one that single routing picks. The second is never killed.
	s.Flow("single", 0)
	s.Add(0, 1)
	s.Flow("broadcast", 4*time.Second)
	killDuring(s, workers[0], "single", false)
	for range sized(1, 3) {
		killDuring(s, workers[0], "sharded", true)
		killDuring(s, workers[0], "mapped", false)
	}
	s.Flow("join", time.Second)
	s.Verify()
}

func TestPartsAndFlowsOutliveTheirNodes(t *testing.T) {
	takeTurn(t)
	env := testenv.New(t)
	// These take several transactions to expand.
	s := stage.New(t, env.DB, env.AMQP, append(bigJobs(),
		stage.Job{Name: "wide", Every: 10 * time.Second, Shards: 2100},
		stage.Job{Name: "deep", Every: 10 * time.Second, Script: worker.Script{Subtasks: 1100}})...)
	db, broker := testenv.Wire(t, env.DB), testenv.Wire(t, env.AMQP)
	node := s.AddNode(db.URL, broker.URL)
	s.Add(0, 2)
	s.Begin()
	for _, arm := range []func() <-chan struct{}{
		// The first parts are stored and not published, and then the next are written and not committed.
		func() <-chan struct{} { return db.LoseAnswer(`\"shard\":999,\"shards\":2100`, commits) },
		func() <-chan struct{} { return db.Hold(`\"shard\":1999,\"shards\":2100`, commits) },
		// Reports that were recorded and not acked come again.
		func() <-chan struct{} { return db.LoseAnswer("INSERT INTO finished_parts", commits) },
		func() <-chan struct{} { return broker.Hold(acks) },
	} {
		awaitTrip(t, arm())
		node.Kill()
		node.Start()
	}
	s.Flow("deep", 0)
	s.Verify()
}
