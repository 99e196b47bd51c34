package engine

import (
	"context"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// followUp does what the end of a run sets off. It is apart from the recorder
// so that recording takes no locks but those of the runs.
func (e *Engine) followUp(ctx context.Context) (time.Duration, error) {
	wait := time.Second
	err := e.Transact(ctx, func(tx *store.Tx) error {
		ids, err := tx.TakeEndings()
		if err != nil || len(ids) == 0 {
			return err
		}
		wait = 0
		ended, err := tx.Runs(ids, store.Finished)
		if err != nil {
			return err
		}
		return planAfterFinish(tx, ended)
	})
	return wait, err
}

// planAfterFinish gives each after_finish trigger whose run has ended its next slot.
func planAfterFinish(tx *store.Tx, ended []*job.Run) error {
	byTrigger := map[int64][]*job.Run{}
	var ids []int64
	for _, r := range ended {
		if r.Trigger != "" {
			ids, byTrigger[r.Lane.ID] = append(ids, r.Lane.ID), append(byTrigger[r.Lane.ID], r)
		}
	}
	triggers, err := tx.Triggers(ids, store.Exclusive)
	if err != nil {
		return err
	}
	jobs, err := tx.JobsOf(ended)
	if err != nil {
		return err
	}
	var planned []*job.Trigger
	for _, t := range triggers {
		for _, r := range byTrigger[t.ID] {
			if t.Follow(jobs[t.JobID], r) {
				planned = append(planned, t)
			}
		}
	}
	return tx.SaveTriggers(nil, planned)
}
