package main

import (
	"context"
	"errors"
	"time"

	worker "github.com/belfry/belfry/worker-kit"
)

type closeArgs struct {
	Accounts int `json:"accounts"`
}

type totals struct {
	Accounts int   `json:"accounts"`
	Cents    int64 `json:"cents"`
}

// balance stands in for a query of the ledger: each account earns its own number in cents a day.
func balance(account int, month time.Time) int64 {
	return int64(account) * int64(month.AddDate(0, 1, -1).Day())
}

// lastMonth goes by the slot, which dependents inherit, so a late or retried run means the same month.
func lastMonth(slot time.Time) time.Time {
	return time.Date(slot.Year(), slot.Month()-1, 1, 0, 0, 0, 0, time.UTC)
}

// closeShard takes every Shards-th account. Without shards it would take them all.
func closeShard(ctx context.Context, t *worker.Task[closeArgs]) error {
	var sum totals
	for account := t.Shard; account < t.Args.Accounts; account += t.Shards {
		if err := ctx.Err(); err != nil {
			return err
		}
		sum.Accounts++
		sum.Cents += balance(account, lastMonth(t.ScheduledAt))
		t.Progress(int64(sum.Accounts), 0, "accounts closed")
	}
	t.Log().Info("shard closed", "accounts", sum.Accounts)
	return t.SetOutput(sum)
}

func report(_ context.Context, t *worker.Task[struct{}]) error {
	var shards []totals
	if err := t.Input("books.close", &shards); err != nil {
		return err
	}
	var sum totals
	for _, shard := range shards {
		sum.Accounts += shard.Accounts
		sum.Cents += shard.Cents
	}
	return t.SetOutput(sum)
}

func announce(_ context.Context, t *worker.Task[struct{}]) error {
	log := t.Log().With("month", lastMonth(t.ScheduledAt).Format("2006-01"))
	var sum totals
	switch err := t.Input("books.report", &sum); {
	case errors.Is(err, worker.ErrNoInput):
		log.Error("the books did not close")
	case err != nil:
		return err
	default:
		log.Info("the books are closed", "accounts", sum.Accounts, "cents", sum.Cents)
	}
	return nil
}
