// River runs periodic jobs on the PostgreSQL at DATABASE_URL, as a peer of the
// benchmark. It takes the orders that the benchmark's peers.go describes.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	workers = 2000
	// By default River fetches at most ten times a second, which would be its limit here.
	fetchCooldown = 2 * time.Millisecond
	fetchPoll     = 20 * time.Millisecond
)

type task struct {
	Account int `json:"account"`
}

func (task) Kind() string { return "task" }

// probe shows that a client has become the leader, which alone inserts periodic jobs.
type probe struct{}

func (probe) Kind() string { return "probe" }

// grid is a schedule whose times are the same for every job that has it.
type grid struct {
	first time.Time
	every time.Duration
}

func (g grid) Next(after time.Time) time.Time {
	if after.Before(g.first) {
		return g.first
	}
	return g.first.Add(after.Sub(g.first).Truncate(g.every) + g.every)
}

type peer struct {
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]

	mu     sync.Mutex
	delays []time.Duration
}

func main() {
	if err := serve(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "river:", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context) error {
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: warnings()})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	p := &peer{pool: pool}
	orders, out := bufio.NewScanner(os.Stdin), json.NewEncoder(os.Stdout)
	for orders.Scan() {
		answer, err := p.obey(ctx, orders.Text())
		if err != nil {
			return err
		}
		if err := out.Encode(answer); err != nil {
			return err
		}
	}
	return orders.Err()
}

func warnings() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (p *peer) obey(ctx context.Context, order string) (any, error) {
	if order == "" {
		return p.take(), nil
	}
	var a, b int64
	verb, numbers, _ := strings.Cut(order, " ")
	if _, err := fmt.Sscan(numbers, &a, &b); err != nil {
		return nil, err
	}
	switch verb {
	case "schedule":
		return p.schedule(ctx, a, time.Duration(b)*time.Millisecond)
	case "completed":
		return p.completed(ctx, time.UnixMilli(a), time.UnixMilli(b))
	}
	return nil, fmt.Errorf("%q is not an order", order)
}

func (p *peer) note(_ context.Context, job *river.Job[task]) error {
	late := time.Since(job.ScheduledAt)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delays = append(p.delays, late)
	return nil
}

func (p *peer) take() (delays []time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delays, p.delays = p.delays, nil
	return delays
}

// schedule starts afresh with n periodic jobs, and returns when they are first due.
func (p *peer) schedule(ctx context.Context, n int64, every time.Duration) (int64, error) {
	if err := p.restart(ctx); err != nil {
		return 0, err
	}
	times := grid{time.Now().Add(time.Second).Truncate(time.Millisecond), every}
	jobs := make([]*river.PeriodicJob, n)
	for i := range jobs {
		jobs[i] = river.NewPeriodicJob(times, func() (river.JobArgs, *river.InsertOpts) { return task{1234567}, nil }, nil)
	}
	p.client.PeriodicJobs().AddMany(jobs)
	return times.first.UnixMilli(), nil
}

func (p *peer) restart(ctx context.Context) (err error) {
	if p.client != nil {
		if err := p.client.Stop(ctx); err != nil {
			return err
		}
	}
	if _, err := p.pool.Exec(ctx, "TRUNCATE river_job"); err != nil {
		return err
	}
	leading, lead := context.WithCancel(ctx)
	defer lead()
	handlers := river.NewWorkers()
	river.AddWorker(handlers, river.WorkFunc(p.note))
	river.AddWorker(handlers, river.WorkFunc(func(context.Context, *river.Job[probe]) error {
		lead()
		return nil
	}))
	p.client, err = river.NewClient(riverpgxv5.New(p.pool), &river.Config{
		Logger: warnings(), Workers: handlers, FetchCooldown: fetchCooldown, FetchPollInterval: fetchPoll,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}},
		PeriodicJobs: []*river.PeriodicJob{
			river.NewPeriodicJob(river.NeverSchedule(), func() (river.JobArgs, *river.InsertOpts) { return probe{}, nil }, &river.PeriodicJobOpts{RunOnStart: true}),
		},
	})
	if err != nil {
		return err
	}
	if err := p.client.Start(ctx); err != nil {
		return err
	}
	select {
	case <-leading.Done():
		return nil
	case <-time.After(time.Minute):
		return errors.New("the client did not become the leader within a minute")
	}
}

func (p *peer) completed(ctx context.Context, from, to time.Time) (count int, err error) {
	// River stamps a job when its handler returns, and stores that later. Stopping stores them all.
	if err := p.client.Stop(ctx); err != nil {
		return 0, err
	}
	err = p.pool.QueryRow(ctx, "SELECT count(*) FROM river_job WHERE state = 'completed' AND finalized_at >= $1 AND finalized_at < $2", from, to).Scan(&count)
	return count, err
}
