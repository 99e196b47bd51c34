package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
)

// until waits for something. It rests in proportion to the cost of asking, so as not to disturb what is measured.
func until(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		began := time.Now()
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !pause.For(ctx, max(100*time.Millisecond, 5*time.Since(began))) {
			return fmt.Errorf("waiting until %s: %w", what, ctx.Err())
		}
	}
}

func (s *site) count(ctx context.Context, query string, args ...any) (count int, err error) {
	err = s.sql.QueryRowContext(ctx, query, args...).Scan(&count)
	return count, err
}

func (s *site) awaitSuccess(ctx context.Context, id string) (run resource.Run, err error) {
	err = until(ctx, "a run ends", func() (bool, error) {
		run, err = s.Run(ctx, id)
		return run.State.Final(), err
	})
	if err == nil && run.State != schemas.Succeeded {
		err = fmt.Errorf("a run of %s ended as %s: %s", run.Job, run.State, run.Reason)
	}
	return run, err
}

// drain starts a worker on a backlog of n runs, and gives the successes recorded
// a second until the backlog is gone or the time is up.
func (s *site) drain(ctx context.Context, n int, limit time.Duration, start func() error) (float64, error) {
	began := time.Now()
	if err := start(); err != nil {
		return 0, err
	}
	err := until(ctx, "the backlog is gone", func() (bool, error) {
		live, err := s.count(ctx, "SELECT EXISTS (SELECT 1 FROM active_runs) OR EXISTS (SELECT 1 FROM waiting_runs)")
		return live == 0 || time.Since(began) > limit, err
	})
	if err != nil {
		return 0, err
	}
	ended := time.Now()
	count, err := s.count(ctx, "SELECT COUNT(*) FROM finished_runs WHERE state = 'succeeded' AND ended_at < ?", ended.UTC())
	if err == nil && count == n {
		err = s.sql.QueryRowContext(ctx, "SELECT MAX(ended_at) FROM finished_runs").Scan(&ended)
	}
	if count == 0 {
		return 0, errors.Join(errors.New("no run succeeded"), err)
	}
	return float64(count) / ended.Sub(began).Seconds(), err
}
