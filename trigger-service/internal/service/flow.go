package service

import (
	"context"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Flow lists the steps of the flow that a run is in, leaving out the jobs that the caller may not reach.
func (c *Caller) Flow(ctx context.Context, id string) ([]resource.FlowStep, error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) ([]resource.FlowStep, error) {
		steps := []resource.FlowStep{}
		r, _, err := c.run(tx, id)
		if err != nil {
			return nil, err
		}
		flow, err := flowOf(tx, r)
		if err != nil || flow == nil {
			return steps, err
		}
		for i, j := range flow.Jobs {
			step := resource.FlowStep{Job: j.Name}
			for k, parent := range j.Parents {
				if i > 0 && c.covers(parent.Job) {
					step.After = append(step.After, j.Definition.After[k])
				}
			}
			if run := flow.Runs[j.Name]; run != nil {
				step.Run = new(showRun(run, j))
			}
			if c.covers(j.Name) {
				steps = append(steps, step)
			}
		}
		return steps, nil
	})
}

// flowOf is nil for a run that is in no flow, or whose root is past its retention.
func flowOf(tx *store.Tx, r *job.Run) (*job.Flow, error) {
	if r.Flow == (job.ID{}) {
		return nil, nil
	}
	roots, err := tx.Runs([]job.ID{r.Flow}, store.Anywhere...)
	if err != nil || len(roots) == 0 {
		return nil, err
	}
	return tx.Flow(roots[0], store.NoLock)
}

// withDependents lists a run and those that after picks from its flow and the caller may reach.
func (c *Caller) withDependents(tx *store.Tx, r *job.Run, j *job.Job, after func(*job.Flow, string) []*job.Job) ([]job.ID, error) {
	ids := []job.ID{r.ID}
	flow, err := flowOf(tx, r)
	if flow != nil {
		for _, dependent := range after(flow, j.Name) {
			if c.covers(dependent.Name) {
				ids = append(ids, flow.RunID(dependent))
			}
		}
	}
	return ids, err
}

// holdFlow stops or releases the flow that a run began, and reports whether that changed anything.
func holdFlow(tx *store.Tx, r *job.Run, reason string) (changed bool, err error) {
	if r.Flow != r.ID {
		return false, nil
	}
	err = tx.ChangeRuns([]job.ID{r.ID}, store.Anywhere, func(root *job.Run) bool {
		changed = root.HoldFlow(reason)
		return changed
	})
	return changed, err
}
