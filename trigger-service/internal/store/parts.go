package store

import (
	"encoding/json"
	"fmt"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// partsAfter tests for the parts of a run that follow a number.
func partsAfter(run job.ID, after int) *conditions {
	from, through := run.WithPart(after), run.LastPart()
	c := &conditions{}
	c.add(true, "id > ? AND id <= ?", from[:], through[:])
	return c
}

// PartIDs lists in order the parts of a run that follow a number, in the given states or in any.
func (tx *Tx) PartIDs(run job.ID, after int, states []schemas.State, most int) ([]job.ID, error) {
	c := partsAfter(run, after)
	anyOf(c, "state", states)
	search := " FORCE INDEX (PRIMARY) " + c.where() + " ORDER BY id" + limit(most)
	return tx.ids("(SELECT id FROM active_runs"+search+") UNION ALL (SELECT id FROM finished_parts"+search+") ORDER BY id"+limit(most), append(c.args, c.args...)...)
}

// HasLiveParts looks from the last part back, since the first are the first to end.
func (tx *Tx) HasLiveParts(run job.ID) (bool, error) {
	c := partsAfter(run, 0)
	ids, err := tx.ids("SELECT id FROM active_runs FORCE INDEX (PRIMARY) "+c.where()+" ORDER BY id DESC LIMIT 1", c.args...)
	return len(ids) > 0, err
}

// PartStates counts a run's parts by state.
func (tx *Tx) PartStates(run job.ID) (map[schemas.State]int, error) {
	type count struct {
		state string
		n     int
	}
	c := partsAfter(run, 0)
	tally := " FORCE INDEX (PRIMARY) " + c.where() + " GROUP BY state"
	counts, err := collect(tx, func(c *count) []any { return []any{&c.state, &c.n} },
		"SELECT state, COUNT(*) FROM active_runs"+tally+" UNION ALL SELECT state, COUNT(*) FROM finished_parts"+tally, append(c.args, c.args...)...)
	states := map[schemas.State]int{}
	for _, c := range counts {
		states[schemas.State(c.state)] = c.n
	}
	return states, err
}

func (tx *Tx) finishedParts(c *conditions, most, budget int) (parts []*job.Run, cut bool, err error) {
	return tx.findRuns(budget, FinishedParts.selection()+" FORCE INDEX (PRIMARY) "+c.where()+" ORDER BY id"+limit(most), c.args...)
}

// PartOutcome sums up the parts of a run that has no live ones.
func (tx *Tx) PartOutcome(run *job.Run) (o job.Outcome, err error) {
	if o.States, err = tx.PartStates(run.ID); err != nil {
		return o, err
	}
	for _, state := range []schemas.State{schemas.Failed, schemas.Cancelled, schemas.Expired} {
		if o.States[state] > 0 && o.Worst == nil {
			c := partsAfter(run.ID, 0)
			c.add(true, "state = ?", state)
			worst, _, err := tx.finishedParts(c, 1, 0)
			if err != nil {
				return o, err
			}
			o.Worst = worst[0]
		}
	}
	after := 0
	if run.Split.Kind == job.SplitMap {
		after = run.Split.Count
	}
	o.Outputs = map[int]json.RawMessage{}
	for size := 0; !o.TooLarge; o.TooLarge = size > schemas.MaxPayload {
		c := partsAfter(run.ID, after)
		c.add(true, `details LIKE '%"output":%'`)
		parts, _, err := tx.finishedParts(c, BatchSize, BatchBytes)
		if err != nil || len(parts) == 0 {
			return o, err
		}
		for _, part := range parts {
			if after = part.ID.Part(); len(part.Output) > 0 {
				o.Outputs[part.Shard], size = part.Output, size+len(part.Output)
			}
		}
	}
	o.Outputs = nil
	return o, nil
}

const outputPageBytes = 1 << 20

// SubtaskOutputs reads a page of the outputs of a run's subtasks, from the one whose shard is first.
func (tx *Tx) SubtaskOutputs(run job.ID, first int) ([]json.RawMessage, error) {
	parts, _, err := tx.finishedParts(partsAfter(run, first), BatchSize, outputPageBytes)
	outputs := []json.RawMessage{}
	for i, part := range parts {
		if part.Step != schemas.StepSubtask || part.Shard != first+i {
			break
		}
		outputs = append(outputs, job.OrNull(part.Output))
	}
	return outputs, err
}

// SaveEmitted keeps what a mapper has emitted, and has its run attended to in case it was waiting for this.
func (tx *Tx) SaveEmitted(run job.ID, e *schemas.Emitted) error {
	rows := &insertion{table: "subtasks", columns: "run_id, emission, first, count, payloads", overwrite: true}
	rows.add(run[:], e.Emission, e.First, len(e.Payloads), wire.MustMarshal(e.Payloads))
	return tx.insert(rows, tx.attend(map[job.ID]bool{run: true}))
}

// EmittedCount counts the subtasks of a run's emission that have arrived.
func (tx *Tx) EmittedCount(run *job.Run) (count int, err error) {
	err = tx.db.Raw("SELECT COALESCE(SUM(count), 0) FROM subtasks WHERE run_id = ? AND emission = ?", run.ID[:], run.Split.Emission).Scan(&count).Error
	return count, err
}

// NextSubtasks reads the payloads of the subtasks that follow those the run has made parts of.
func (tx *Tx) NextSubtasks(run *job.Run) (payloads []json.RawMessage, err error) {
	found, err := tx.texts("SELECT payloads FROM subtasks WHERE run_id = ? AND emission = ? AND first = ?", run.ID[:], run.Split.Emission, run.Split.Made)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	if err := wire.Unmarshal([]byte(found[0]), &payloads); err != nil {
		return nil, fmt.Errorf("the subtasks of run %s: %w", run.ID, err)
	}
	return payloads, nil
}

// DeleteSubtasks forgets all that a run's mappers emitted.
func (tx *Tx) DeleteSubtasks(run job.ID) error {
	return deleteIn(tx, "subtasks", "run_id", []job.ID{run})
}

// Flow reads the flow that a run began.
func (tx *Tx) Flow(root *job.Run, lock Lock) (*job.Flow, error) {
	first, err := tx.JobsOf([]*job.Run{root})
	if err != nil {
		return nil, err
	}
	rootJob := first[root.Lane.Job]
	graph, ok := tx.graphs[rootJob.ID]
	if !ok {
		if graph, err = tx.graphFrom(rootJob); err != nil {
			return nil, err
		}
		tx.graphs[rootJob.ID] = graph
	}
	f := &job.Flow{Root: root, Jobs: graph.From(rootJob.Name), Runs: map[string]*job.Run{rootJob.Name: root}}
	names := map[job.ID]string{}
	var ids []job.ID
	for _, j := range f.Jobs[1:] {
		ids, names[f.RunID(j)] = append(ids, f.RunID(j)), j.Name
	}
	runs, err := tx.readRuns(ids, Anywhere, lock)
	for _, r := range runs {
		f.Runs[names[r.ID]] = r
	}
	return f, err
}

func (tx *Tx) graphFrom(root *job.Job) (job.Graph, error) {
	graph := job.Graph{root.Name: root}
	for names := root.Dependents; len(names) > 0; {
		level, err := tx.JobsNamed(names, NoLock)
		if err != nil {
			return nil, err
		}
		names = nil
		for name, j := range level {
			if graph[name] == nil && !j.Deleted {
				graph[name], names = j, append(names, j.Dependents...)
			}
		}
	}
	return graph, nil
}
