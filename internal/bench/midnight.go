package main

import (
	"context"
	"errors"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas/definition"
)

func (b *bench) midnight(ctx context.Context) error {
	n := b.size(100_000)
	heading("%s triggers due at once", commas(n))
	return b.withSite(ctx, 1, func(s *site) error {
		many, err1 := s.startWorker(ctx, wide, "many")
		other, err2 := s.startWorker(ctx, 1, "other")
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		due, err := s.afterDefining(ctx, n)
		if err != nil {
			return err
		}
		// Unlike a one-off, a daily trigger has a next slot to work out and store.
		daily := func(at time.Time) definition.Schedule {
			return definition.Schedule{Cron: at.UTC().Format("5 4 15 * * *")}
		}
		if err := s.defineBefore(ctx, due, crowd("many", n, daily(due)), crowd("other", 1, daily(due.Add(time.Second)))); err != nil {
			return err
		}
		pause.For(ctx, time.Until(due))
		crowded, err1 := many.await(ctx, n)
		bystander, err2 := other.await(ctx, 1)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		judgeTime("the last starts after", percentile(crowded, 100), 8*time.Second)
		judgeTime("another job, due 1 s later, is late by", bystander[0], time.Second)
		return nil
	})
}

// afterDefining is a whole second by which n triggers will have been stored, going by a tenth as many.
func (s *site) afterDefining(ctx context.Context, n int) (time.Time, error) {
	if err := s.define(ctx, crowd("sample", 0, yearly(0))); err != nil {
		return time.Time{}, err
	}
	began := time.Now()
	err := s.define(ctx, crowd("sample", n/10, yearly(0)))
	return time.Now().Add(3*time.Second + 14*time.Since(began)).Truncate(time.Second), err
}

func (s *site) defineBefore(ctx context.Context, due time.Time, jobs ...definition.Job) error {
	err := s.define(ctx, jobs...)
	if err == nil && time.Now().After(due) {
		return errors.New("the triggers were due before they had been stored; is the machine busy?")
	}
	return err
}
