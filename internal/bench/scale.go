package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belfry/belfry/internal/pause"
)

func (b *bench) atScale(ctx context.Context) error {
	triggers, runs, n := b.size(b.triggers), b.size(b.history), max(2, b.size(1000))
	heading("With %s triggers and %s runs of history, a fifth of them past retention", commas(triggers), commas(runs))
	plain, err1 := b.plain(ctx)
	usual, err2 := b.belfrySpread(ctx, surge{n: n})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	row("plain", "%s; p99 of a burst %s", plain, millis(usual.p99))
	return b.withSite(ctx, 1, func(s *site) error {
		past, err := s.newPast(ctx, triggers, runs)
		if err != nil {
			return err
		}
		old, began := runs/5, time.Now()
		if err := s.restartNodes(ctx, func() error { return errors.Join(past.addTriggers(ctx), past.addRuns(ctx, old, runs)) }); err != nil {
			return err
		}
		row("seeding all but the old runs", "%s", time.Since(began).Round(time.Second))
		s.judgeIdle(ctx, "the node when idle", b.window/2)
		if err := s.restartNodes(ctx, func() error { return past.addRuns(ctx, 0, old) }); err != nil {
			return err
		}
		s.judgeIdle(ctx, "the node when idle but for pruning", b.window/2)

		burst, err := b.burst(ctx, s, n, "")
		if err != nil {
			return err
		}
		ratio := burst.p99.Seconds() / usual.p99.Seconds()
		judge(commas(n)+" due at once, p99", fmt.Sprintf("%s, %.2f of plain", millis(burst.p99), ratio), "at most 1.20", ratio <= 1.2)
		result, err := b.sustain(ctx, s, b.plainLoad())
		if err != nil {
			return err
		}
		judgeRate("throughput", "runs", result.rate, plain.rate, 0.8)
		row("CPU for each run", "%s", result.cpu)
		judgeMemory("the node's peak while firing", s.peakMemory(), 150*megabyte)
		row("its peak in one apply of "+commas(b.offered)+" triggers", "%s", megabytes(result.applyMemory))

		left, err := s.count(ctx, "SELECT COUNT(*) FROM finished_runs WHERE id < ?", firstID(past.timeOf(old)))
		if err == nil {
			judge("pruned meanwhile", commas(old-left)+" of "+commas(old), "some, and still going on", 0 < left && left < old)
		}
		return err
	})
}

func (s *site) judgeIdle(ctx context.Context, name string, span time.Duration) {
	pause.For(ctx, time.Second) // Starting up is not idling.
	if s.peakMemory() == 0 {
		row(name, "not measured: it needs Linux")
		return
	}
	pid := s.nodes[0].PID()
	before := cpuTime(pid)
	pause.For(ctx, span)
	share := 100 * (cpuTime(pid) - before).Seconds() / span.Seconds()
	judge(name, fmt.Sprintf("%.1f%% of a core, %s", share, megabytes(s.peakMemory())), "under 2%", share < 2)
}
