package engine

import (
	"context"
	"errors"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const pruneEvery = 20 * time.Second

// pruner deletes history that is past its job's retention, a small batch a pass.
type pruner struct {
	engine *Engine
	piles  []oldPile
	after  job.ID
}

type oldPile struct {
	store.Pile
	before time.Time
}

func (p *pruner) pass(ctx context.Context) (time.Duration, error) {
	p.engine.claimer.rush.sitOut(ctx)
	began := time.Now()
	if len(p.piles) == 0 {
		if err := p.survey(p.engine.Store.Read(ctx)); err != nil || len(p.piles) == 0 {
			return pruneEvery, err
		}
	}
	var next job.ID
	err := p.engine.Transact(ctx, func(tx *store.Tx) (err error) {
		next, err = tx.Prune(p.piles[0].Pile, p.piles[0].before, p.after)
		return err
	})
	if err != nil {
		return 0, err
	}
	if p.after = next; next == (job.ID{}) {
		if p.piles = p.piles[1:]; len(p.piles) == 0 {
			return pruneEvery, nil
		}
	}
	// Resting in proportion leaves most of a busy database to the runs.
	if p.engine.claimer.rush.lately() {
		return 30 * time.Since(began), nil
	}
	return 12 * time.Since(began), nil
}

func (p *pruner) survey(tx *store.Tx) error {
	if err := errors.Join(tx.PruneRecords(), tx.PruneAlerts(), tx.Unpark()); err != nil {
		return err
	}
	piles, err := tx.Piles()
	if err != nil {
		return err
	}
	ids := make([]int64, len(piles))
	for i, pile := range piles {
		ids[i] = pile.Job
	}
	jobs, err := tx.Jobs(ids, store.NoLock)
	for _, pile := range piles {
		if j := jobs[pile.Job]; j != nil && j.Broken == "" && j.Retention > 0 {
			if before := tx.Now().Add(-j.Retention); pile.Oldest.Time().Before(before) {
				p.piles = append(p.piles, oldPile{pile, before})
			}
		}
	}
	return err
}
