package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas/definition"
)

const (
	// wide is a concurrency at which the consumer is not the limit.
	wide   = 2000
	warmUp = 3 * time.Second
)

func (b *bench) throughput(ctx context.Context) error {
	heading("Sustained throughput, over %s", b.window)
	belfry, err := b.plain(ctx)
	if err != nil {
		return err
	}
	chart := panel{title: "Sustained runs a second", note: "longer is better"}
	ratios := map[string]float64{}
	note := func(name string, rate float64) {
		chart.bars, ratios[name] = append(chart.bars, bar{name, commas(int(rate)), rate}), belfry.rate/rate
	}
	note(belfryName, belfry.rate)
	row("Belfry: fired, handled and recorded", "%s", belfry)
	row("CPU for each run", "%s", belfry.cpu)
	b.eachPeer(ctx, func(p *peer, r *rival) error {
		result, err := b.peerRate(ctx, p, r)
		if err == nil {
			note(p.name, result.rate)
			row(p.name, "%s", result)
		}
		return err
	})
	alone, err := b.brokerRate(ctx, int(belfry.rate*b.window.Seconds()))
	if err != nil {
		return err
	}
	note(brokerName, alone)
	row(brokerName, "%s", perSecond(alone, "messages"))
	if ratio, ok := ratios[quartzName]; ok {
		judge("Belfry against Quartz", fmt.Sprintf("%.1f×", ratio), "at least 20×", ratio >= 20)
	}
	if ratio, ok := ratios[riverName]; ok {
		judge("Belfry against River", fmt.Sprintf("%.2f×", ratio), "over 1×", ratio > 1)
	}
	row("Belfry against RabbitMQ alone", "%.2f×", ratios[brokerName])
	b.panels = append(b.panels, chart)
	return nil
}

// peerRate is the better of two tries if the first load is far too much, since
// storing work that it never gets to must not count against a peer.
func (b *bench) peerRate(ctx context.Context, p *peer, r *rival) (best sustained, err error) {
	best.offered = max(1, b.offered/p.share)
	if best.rate, err = r.sustain(ctx, best.offered, p.warmUp, b.window); err != nil {
		return best, err
	}
	lighter := sustained{offered: int(1.3*best.rate) + 1}
	if lighter.offered >= best.offered {
		return best, nil
	}
	if lighter.rate, err = r.sustain(ctx, lighter.offered, warmUp, b.window); lighter.rate > best.rate {
		best = lighter
	}
	return best, err
}

func (b *bench) kit(ctx context.Context) error {
	heading("Throughput by set-up, over %s", b.window)
	queues := b.size(500)
	for _, c := range []struct {
		name string
		load
	}{
		{"concurrency 1", load{1, 1, 1, b.offered / 20}},
		{"concurrency 32", load{1, 1, 32, b.offered / 2}},
		{"concurrency 32, offered less", load{1, 1, 32, b.offered / 5}},
		{"concurrency 2,000", b.plainLoad()},
		{fmt.Sprint(queues, " jobs on queues of their own"), load{1, queues, 32, b.offered / 2}},
	} {
		result, err := b.belfryRate(ctx, c.load)
		if err != nil {
			return err
		}
		row(c.name, "%s", result)
	}
	one, err := b.plain(ctx)
	if err != nil {
		return err
	}
	three, err := b.belfryRate(ctx, load{3, 1, wide, b.offered})
	if err != nil {
		return err
	}
	judgeRate("three nodes", "runs", three.rate, one.rate, 1)
	row("CPU for each run", "%s", three.cpu)
	// At a load that both carry, the difference in CPU is what the extra nodes cost.
	for _, nodes := range []int{1, 3} {
		light, err := b.belfryRate(ctx, load{nodes, 1, wide, int(0.6 * one.rate)})
		if err != nil {
			return err
		}
		row(fmt.Sprint("nodes: ", nodes, ", offered less"), "%s", light)
		row("CPU for each run", "%s", light.cpu)
	}
	return nil
}

type load struct{ nodes, jobs, concurrency, offered int }

func (b *bench) plainLoad() load {
	return load{nodes: 1, jobs: 1, concurrency: wide, offered: b.offered}
}

type sustained struct {
	rate    float64
	offered int
	cpu     string
	// applyMemory is a node's peak from storing the triggers.
	applyMemory uint64
}

func (s sustained) String() string {
	text := fmt.Sprintf("%s of %s offered", perSecond(s.rate, "runs"), commas(s.offered))
	if s.rate > 0.97*float64(s.offered) {
		text += "; it kept up, so its limit is higher"
	}
	return text
}

// plain is the throughput that other figures are compared with.
func (b *bench) plain(ctx context.Context) (sustained, error) {
	return b.belfryRate(ctx, b.plainLoad())
}

// belfryRate measures each load once in a run of the benchmark.
func (b *bench) belfryRate(ctx context.Context, l load) (sustained, error) {
	return remember(b.rates, l, func() (result sustained, err error) {
		err = b.withSite(ctx, l.nodes, func(s *site) (err error) {
			result, err = b.sustain(ctx, s, l)
			return err
		})
		return result, err
	})
}

func remember[K comparable, V any](known map[K]V, key K, measure func() (V, error)) (V, error) {
	if value, ok := known[key]; ok {
		return value, nil
	}
	value, err := measure()
	if err == nil {
		known[key] = value
	}
	return value, err
}

// sustain offers more every-second triggers than can be served, and counts the successes that are recorded.
func (b *bench) sustain(ctx context.Context, s *site, l load) (result sustained, err error) {
	names := make([]string, l.jobs)
	for i := range names {
		names[i] = fmt.Sprint("load", i)
	}
	worker, err := s.startWorker(ctx, l.concurrency, names...)
	if err != nil {
		return result, err
	}
	defer worker.Kill()
	start := time.Now().Add(4*time.Second + time.Duration(l.offered)*100*time.Microsecond).Truncate(time.Second)
	from, to := start.Add(warmUp), start.Add(warmUp+b.window)
	jobs := make([]definition.Job, l.jobs)
	for i, name := range names {
		jobs[i] = crowd(name, l.offered/l.jobs, definition.Schedule{Cron: "* * * * * *", Start: start.Format(time.RFC3339), End: to.Format(time.RFC3339)})
	}
	if err := s.define(ctx, jobs...); err != nil {
		return result, err
	}
	applyMemory := s.peakMemory()
	if err := s.restartNodes(ctx, nil); err != nil {
		return result, err
	}
	pause.For(ctx, time.Until(from))
	meter := startMeter(b.servers, s.nodes, worker)
	pause.For(ctx, time.Until(to))
	meter.stop()
	count, err := s.succeeded(ctx, from, to)
	if count == 0 {
		return result, errors.Join(errors.New("no run succeeded"), err)
	}
	return sustained{float64(count) / b.window.Seconds(), l.offered, meter.each(count), applyMemory}, err
}
