package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Parts lists the parts of a run, in order.
func (c *Caller) Parts(ctx context.Context, id string, q resource.PartQuery) (resource.Page[resource.Run], error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (p resource.Page[resource.Run], err error) {
		r, _, err := c.run(tx, id)
		if err != nil {
			return p, err
		}
		filter, err := runFilter(resource.RunQuery{Paging: q.Paging, State: q.State}, tx.Now())
		if err != nil {
			return p, err
		}
		ids, err := tx.PartIDs(r.ID.Whole(), filter.Before.Part(), filter.States, filter.Limit)
		if err != nil {
			return p, err
		}
		p, err = runPage(tx, ids, filter.Limit-1)
		slices.Reverse(p.Items)
		return p, err
	})
}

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
			if i > 0 {
				step.After = j.Definition.After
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

// withDependents lists a run and those after it in its flow that the caller may reach.
func (c *Caller) withDependents(tx *store.Tx, r *job.Run, j *job.Job) ([]job.ID, error) {
	ids := []job.ID{r.ID}
	flow, err := flowOf(tx, r)
	if flow != nil {
		for _, dependent := range flow.After(j.Name) {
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

// logLag is how long after a run's end its last lines may still be on their way.
const logLag = 2 * time.Second

// Log reads the log of a run and its parts, or of one part, from a cursor or from the start.
func (c *Caller) Log(ctx context.Context, id, cursor string) (resource.Log, error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (log resource.Log, err error) {
		r, _, err := c.run(tx, id)
		if err != nil {
			return log, err
		}
		log = resource.Log{Lines: []resource.LogLine{}, Next: cmp.Or(cursor, "0"), Live: !r.State.Final() || tx.Now().Sub(r.EndedAt) < logLag}
		after, err := strconv.ParseInt(log.Next, 10, 64)
		if err != nil {
			return log, errBadCursor
		}
		entries, more, err := tx.Log(r.ID, after)
		for _, e := range entries {
			log.Next = strconv.FormatInt(e.Place, 10)
			for _, line := range e.Lines {
				log.Lines = append(log.Lines, resource.LogLine{LogLine: line, Part: e.Part, Attempt: e.Attempt})
			}
		}
		log.More = more
		return log, err
	})
}
