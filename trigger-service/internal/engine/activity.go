package engine

import (
	"context"
	"sync"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const saveActivityEvery = 2 * time.Second

// activity sums up ended runs in memory, and adds the sums to the database now
// and then. They are only for charts, so the last few are lost when a node or the database stops.
type activity struct {
	mu   sync.Mutex
	sums map[store.Period]job.Activity
}

func (a *activity) note(ended []*job.Run) {
	if len(ended) == 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sums == nil {
		a.sums = map[store.Period]job.Activity{}
	}
	for _, r := range ended {
		one := r.Activity()
		for _, period := range store.PeriodsOf(r) {
			a.sums[period] = a.sums[period].Plus(one)
		}
	}
}

func (a *activity) take() map[store.Period]job.Activity {
	a.mu.Lock()
	defer a.mu.Unlock()
	sums := a.sums
	a.sums = nil
	return sums
}

func (e *Engine) saveActivity(ctx context.Context) (time.Duration, error) {
	sums := e.activity.take()
	if len(sums) == 0 {
		return saveActivityEvery, nil
	}
	return saveActivityEvery, e.Transact(ctx, func(tx *store.Tx) error { return tx.AddActivity(sums) })
}
