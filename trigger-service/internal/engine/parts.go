package engine

import (
	"encoding/json"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// unfold takes a run with parts one step on. A step handles a batch of parts at
// most and asks for the next, and the run's row says how far it has got.
func (f *follower) unfold(r *job.Run, j *job.Job) error {
	s := r.Split
	switch {
	case r.Cancelling != "" && s.Swept < s.Made:
		return f.sweep(r, schemas.LiveStates, store.Active, func(part *job.Run) bool { return part.Cancel(r.Cancelling, f.tx.Now()) })
	case r.Cancelling != "":
	case s.Redoing && s.Swept < s.Made:
		unsuccessful := []schemas.State{schemas.Failed, schemas.Cancelled, schemas.Expired}
		return f.sweep(r, unsuccessful, store.FinishedParts, func(part *job.Run) bool { return part.Redo(j, f.tx.Now()) })
	case s.ByWorkers:
		return f.size(r, j)
	case s.Made < s.Count:
		return f.expand(r, j)
	}
	if live, err := f.tx.HasLiveParts(r.ID); err != nil || live {
		return err
	}
	outcome, err := f.tx.PartOutcome(r)
	if err != nil {
		return err
	}
	if reduce := r.Conclude(j, outcome, f.tx.Now()); reduce != nil {
		f.changed = append(f.changed, reduce)
	}
	f.changed = append(f.changed, r)
	return nil
}

// sweep changes the next batch of a run's parts that are in some states.
func (f *follower) sweep(r *job.Run, states []schemas.State, shelf store.Shelf, change func(*job.Run) bool) error {
	ids, err := f.tx.PartIDs(r.ID, r.Split.Swept, states, store.BatchSize)
	if err != nil {
		return err
	}
	r.SweptThrough(ids, len(ids) < store.BatchSize)
	f.changed = append(f.changed, r)
	return f.tx.ChangeRuns(ids, []store.Shelf{shelf}, change)
}

func (f *follower) size(r *job.Run, j *job.Job) error {
	workers, err := f.workers(j)
	if len(workers) == 0 && (f.engine.Heard().IsZero() || !f.engine.recovery.settled()) {
		r.Postpone(f.tx.Now())
	} else {
		r.Size(workers, f.tx.Now())
	}
	f.changed = append(f.changed, r)
	return err
}

func (f *follower) expand(r *job.Run, j *job.Job) (err error) {
	f.changed = append(f.changed, r)
	var subtasks []json.RawMessage
	if s := r.Split; s.Kind == job.SplitMap {
		if subtasks, err = f.subtasks(r); err != nil {
			return err
		}
		switch {
		case len(subtasks) > 0:
		case f.engine.Heard().After(s.MappedAt):
			r.Remap(j, f.tx.Now())
			return nil
		default:
			// Another node has yet to store them.
			r.Postpone(f.tx.Now())
			return nil
		}
	}
	f.changed = append(f.changed, r.MakeParts(j, subtasks, f.tx.Now())...)
	if r.Split.Kind == job.SplitMap && r.Split.Made == r.Split.Count {
		return f.tx.DeleteSubtasks(r.ID)
	}
	return nil
}

// subtasks reads the next payloads, but none until the whole emission has arrived.
func (f *follower) subtasks(r *job.Run) ([]json.RawMessage, error) {
	if r.Split.Made == 0 {
		if count, err := f.tx.EmittedCount(r); err != nil || count < r.Split.Count {
			return nil, err
		}
	}
	return f.tx.NextSubtasks(r)
}

// discardParts removes a batch of the parts of a run that has been deleted.
func (f *follower) discardParts(run job.ID) error {
	ids, err := f.tx.PartIDs(run, 0, nil, store.BatchSize)
	if err != nil || len(ids) == 0 {
		return err
	}
	// A retry moves a run against the order of the search, which may then have missed it.
	if again, err := f.tx.Runs([]job.ID{run}, store.Anywhere...); err != nil || len(again) > 0 {
		return err
	}
	if err := f.tx.ChangeRuns(ids, []store.Shelf{store.Active}, func(part *job.Run) bool { return part.Abandon("its run was deleted", f.tx.Now()) }); err != nil {
		return err
	}
	if err := f.tx.DeleteParts(ids); err != nil {
		return err
	}
	return f.tx.Attend(run)
}
