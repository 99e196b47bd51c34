package workertest

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/belfry/belfry/schemas"
	worker "github.com/belfry/belfry/worker-kit"
)

const pageSize = 100

// MapReduceResult is how far a map-reduce got with one attempt at each step.
type MapReduceResult struct {
	// Result is the reduce's, or else that of the first step that did not succeed.
	Result
	Map Result
	// Subtasks are in the order of emission. All of them run, even after one has failed.
	Subtasks []Result
}

// RunMapReduce runs the mapper, its subtasks one after another, and the reduce.
// Everything passes between them as JSON, within a worker's limits.
func RunMapReduce[Args, Sub, Out any](t testing.TB, job worker.MapReduce[Args, Sub, Out], args any, options ...Option) MapReduceResult {
	t.Helper()
	s, steps, nodes := newSetup(t, args, options), job.Steps(), &memory{}
	if steps == nil {
		t.Fatal("workertest: Map, Each and Reduce are all required")
	}
	mapper, mapped := s.attempt(s.task, steps[""], nodes)
	all := MapReduceResult{Result: mapper, Map: mapper}
	if mapped == nil {
		return all
	}
	for i, payload := range nodes.payloads {
		task := s.task
		task.Step, task.Part, task.Shard, task.Shards, task.Payload = schemas.StepSubtask, i+1, i, mapped.Count, payload
		result, _ := s.attempt(task, steps[task.Step], nodes)
		all.Subtasks, nodes.outputs = append(all.Subtasks, result), append(nodes.outputs, result.Output)
		if all.State == schemas.Succeeded {
			all.Result = result
		}
	}
	if all.State == schemas.Succeeded {
		task := s.task
		task.Step, task.Part, task.Shards = schemas.StepReduce, mapped.Count+1, mapped.Count
		all.Result, _ = s.attempt(task, steps[task.Step], nodes)
	}
	return all
}

// memory keeps what the nodes would.
type memory struct{ payloads, outputs []json.RawMessage }

func (m *memory) Emit(_ context.Context, emitted schemas.Emitted) error {
	m.payloads = append(m.payloads[:emitted.First], emitted.Payloads...)
	return nil
}

func (m *memory) Read(_ context.Context, read schemas.Read) ([]json.RawMessage, error) {
	return m.outputs[read.First:min(read.First+pageSize, len(m.outputs))], nil
}
