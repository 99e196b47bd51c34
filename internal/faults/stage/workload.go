package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/faults/check"
	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/internal/faults/worker"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

// Job is a part of a workload. Both its definition and what the checker expects derive from it.
type Job struct {
	Name string
	// Triggers is how many fire at each multiple of Every. The defaults are one, and a second.
	Triggers int
	Every    time.Duration
	Script   worker.Script
	// Attempts defaults to more than any run of faults uses up.
	Attempts int
	// InTurn keeps a trigger's runs from overlapping.
	InTurn bool
	// MisfireAfter, if set, lets the slots later than this be skipped. Otherwise all must run.
	MisfireAfter time.Duration
	// Unserved keeps workers away from it, so that its runs expire.
	Unserved bool

	Shards  int
	Routing string
	// After makes it a dependent with no triggers of its own, in the flows of the job Root.
	After []string
	Root  *Job
}

func (j Job) attempts() int { return cmp.Or(j.Attempts, 200) }

func (j Job) expectation() check.Job {
	expected := check.Job{
		Name: j.Name, Every: cmp.Or(j.Every, time.Second), Ends: schemas.Succeeded,
		MaySkip: j.MisfireAfter > 0, InTurn: j.InTurn, Effect: j.Script.Effect,
	}
	for i := range cmp.Or(j.Triggers, 1) {
		expected.Triggers = append(expected.Triggers, fmt.Sprint(j.Name, "-", i))
	}
	if expected.Parts, expected.Reduces = j.Shards, j.Script.Subtasks > 0; expected.Reduces {
		expected.Parts = j.Script.Subtasks + 1
	}
	if j.Root != nil {
		root := j.Root.expectation()
		expected.After, expected.Every, expected.Triggers = j.After, root.Every, root.Triggers
	}
	switch {
	case j.Unserved:
		expected.Ends = schemas.Expired
	case j.Script.Crash || j.Script.Failures >= j.attempts():
		expected.Ends = schemas.Failed
	}
	return expected
}

func (j Job) definition() definition.Job {
	def := definition.Job{
		Name: j.Name, Payload: wire.MustMarshal(j.Script), Overlap: "allow",
		Retry: &definition.Retry{Attempts: new(j.attempts()), Backoff: "1s", MaxBackoff: "2s"},
	}
	if j.InTurn {
		def.Overlap, def.MaxWaiting = "queue", new(1000)
	}
	if j.Unserved {
		def.ExpireAfter = "2s"
	}
	if j.Shards > 0 {
		def.Shards = wire.MustMarshal(j.Shards)
	}
	if def.Routing, def.After = j.Routing, j.After; j.Root != nil {
		return def
	}
	expected := j.expectation()
	for _, name := range expected.Triggers {
		t := definition.Trigger{Name: name, Schedule: definition.Schedule{Every: expected.Every.String()}, Misfire: "all"}
		if expected.Every == time.Second {
			t.Schedule = definition.Schedule{Cron: "* * * * * *"}
		}
		if expected.MaySkip {
			t.Misfire, t.MisfireAfter = "once", j.MisfireAfter.String()
		}
		def.Triggers = append(def.Triggers, t)
	}
	return def
}

// Ask puts a request to the running nodes, at random, until one answers it without an error.
func Ask[T any](s *Stage, what string, request func(context.Context, *client.Client) (T, error)) (answer T) {
	s.t.Helper()
	s.Retry(what, func() error {
		s.mu.Lock()
		nodes := slices.DeleteFunc(slices.Clone(s.nodes), func(n *Node) bool { return n.Process() == nil || n.frozen.Load() })
		s.mu.Unlock()
		if len(nodes) == 0 {
			return errors.New("no node is running")
		}
		c, err := client.New(nodes[rand.N(len(nodes))].URL(), s.Token)
		if err != nil {
			return err
		}
		// A request that was given up on could still take effect, after a later one.
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		answer, err = request(ctx, c)
		if refusal, ok := errors.AsType[*resource.Error](err); ok {
			require.GreaterOrEqual(s.t, refusal.Status, http.StatusInternalServerError, "a node refused to %s: %v", what, err)
		}
		return err
	})
	return answer
}

// Begin defines the jobs, which start to fire.
func (s *Stage) Begin() {
	s.t.Helper()
	// A root starts to fire only once its dependents are there.
	for _, j := range s.jobs {
		if slices.ContainsFunc(s.jobs, func(other Job) bool { return other.Root != nil && other.Root.Name == j.Name }) {
			Ask(s, "define "+j.Name, func(ctx context.Context, c *client.Client) (any, error) {
				return c.PutJob(ctx, definition.Job{Name: j.Name}, resource.Condition{})
			})
		} else if j.Root != nil {
			s.Save(j)
		}
	}
	for _, j := range s.jobs {
		if j.Root == nil {
			s.open(j.Name, j.put)
		}
	}
}

// Save stores a job's definition again. It may differ only in what leaves the checker's expectations alone.
func (s *Stage) Save(j Job) {
	s.t.Helper()
	Ask(s, "save "+j.Name, j.put)
}

func (j Job) put(ctx context.Context, c *client.Client) (any, error) {
	return c.PutJob(ctx, j.definition(), resource.Condition{})
}

// Resume undoes Pause.
func (s *Stage) Resume(job string) {
	s.t.Helper()
	s.open(job, func(ctx context.Context, c *client.Client) (any, error) { return c.ResumeJob(ctx, job) })
}

func (s *Stage) open(job string, request func(context.Context, *client.Client) (any, error)) {
	s.t.Helper()
	opening := s.Now()
	Ask(s, "start "+job, request)
	j := s.expected(job)
	j.Spans = append(j.Spans, check.Span{Opening: opening, Opened: s.Now()})
}

// Pause pauses a job, unless it is paused.
func (s *Stage) Pause(job string) {
	s.t.Helper()
	spans := s.expected(job).Spans
	if span := &spans[len(spans)-1]; span.Closed.IsZero() {
		span.Closing = s.Now()
		Ask(s, "pause "+job, func(ctx context.Context, c *client.Client) (any, error) {
			return c.PauseJob(ctx, job, resource.Pause{})
		})
		span.Closed = s.Now()
	}
}

func (s *Stage) expected(job string) *check.Job {
	return &s.record.Jobs[slices.IndexFunc(s.jobs, func(j Job) bool { return j.Name == job })]
}

// Flow waits until a handler has begun a slot of the job that is more than d away.
func (s *Stage) Flow(job string, d time.Duration) {
	s.t.Helper()
	after := s.Now().Add(d)
	time.Sleep(d)
	s.Await("a run of "+job, func() bool {
		return slices.ContainsFunc(s.Calls(job), func(c journal.Call) bool { return c.Slot.After(after) })
	})
}
