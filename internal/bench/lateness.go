package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas/definition"
)

// burstEvery leaves time for one burst to be recorded before the next.
const burstEvery = 3 * time.Second

// spread is how late the handlers of one burst started.
type spread struct{ p50, p99 time.Duration }

func (s spread) String() string {
	return fmt.Sprintf("p50 %7.1f ms   p99 %7.1f ms", s.p50.Seconds()*1000, s.p99.Seconds()*1000)
}

func percentile(delays []time.Duration, p int) time.Duration {
	slices.Sort(delays)
	return delays[(len(delays)*p+99)/100-1]
}

// typical measures some bursts after others to warm up, and gives the one with the median p99.
func typical(warmUps, bursts int, burst func() ([]time.Duration, error)) (spread, error) {
	var spreads []spread
	for range warmUps + bursts {
		delays, err := burst()
		if err != nil {
			return spread{}, err
		}
		spreads = append(spreads, spread{percentile(delays, 50), percentile(delays, 99)})
	}
	spreads = spreads[warmUps:]
	slices.SortFunc(spreads, func(a, b spread) int { return cmp.Compare(a.p99, b.p99) })
	return spreads[len(spreads)/2], nil
}

// bursts gives a function that awaits the next burst of a series.
func (c *consumer) bursts(ctx context.Context, n int, due time.Time, every time.Duration) func() ([]time.Duration, error) {
	return func() ([]time.Duration, error) {
		pause.For(ctx, time.Until(due))
		due = due.Add(every)
		return c.await(ctx, n)
	}
}

// surge is how many runs are due at once, and their lead.
type surge struct {
	n    int
	lead string
}

// entry is how late one contender was.
type entry struct {
	name string
	spread
}

func (b *bench) lateness(ctx context.Context) error {
	heading("From due time to handler start, in the median of %d bursts", b.bursts)
	small, large := max(2, b.size(1000)), max(3, b.size(10_000))
	others := map[int][]entry{}
	b.eachPeer(ctx, func(p *peer, r *rival) error {
		if _, err := r.sustain(ctx, small, p.warmUp-time.Second, time.Second); err != nil {
			return err
		}
		for _, n := range []int{small, large} {
			result, err := b.peerSpread(ctx, p, r, n)
			if err != nil {
				return err
			}
			others[n] = append(others[n], entry{p.name, result})
		}
		return nil
	})
	for _, n := range []int{1, small, large} {
		belfry, err1 := b.belfrySpread(ctx, surge{n: n})
		alone, err2 := b.brokerSpread(ctx, n)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		entries := slices.Concat([]entry{{belfryName, belfry}}, others[n], []entry{{brokerName, alone}})
		if n != large {
			led, err := b.belfrySpread(ctx, surge{n, "2s"})
			if err != nil {
				return err
			}
			entries = slices.Insert(entries, 1, entry{leadName, led})
		}
		b.compare(n, entries)
	}
	return nil
}

const leadName = belfryName + ", lead: 2s"

// compare takes Belfry's entry first.
func (b *bench) compare(n int, entries []entry) {
	title := commas(n) + " due at once"
	chart := panel{title: title + ": p99 lateness", note: "shorter is better"}
	p99 := map[string]float64{}
	fmt.Println()
	for _, e := range entries {
		ms := e.p99.Seconds() * 1000
		p99[e.name] = ms
		chart.bars = append(chart.bars, bar{e.name, humanize.CommafWithDigits(math.Round(ms*10)/10, 1) + " ms", ms})
		row(title+", "+e.name, "%s", e.spread)
	}
	if n == 1 {
		return
	}
	b.panels = append(b.panels, chart)
	for _, p := range peers {
		if theirs, ok := p99[p.name]; ok {
			row("Belfry's p99 against "+p.name, "%.3f×", p99[belfryName]/theirs)
		}
	}
	ratio := p99[belfryName] / p99[brokerName]
	judge("Belfry's p99 against RabbitMQ alone", fmt.Sprintf("%.2f×", ratio), "at most 2×", ratio <= 2)
	led, hasLead := p99[leadName]
	if river, ok := p99[riverName]; ok && hasLead {
		judge("with lead, against River", fmt.Sprintf("%.2f×", led/river), "under 0.5×", led < river/2)
	}
	if hasLead {
		judgeTime("with lead", entries[1].p99, 5*time.Millisecond)
	}
}

// peerSpread gives a slow peer more time between bursts, and fewer of them.
func (b *bench) peerSpread(ctx context.Context, p *peer, r *rival, n int) (spread, error) {
	every := max(burstEvery, time.Duration(n)*p.pace)
	first, err := r.schedule(ctx, n, every)
	if err != nil {
		return spread{}, err
	}
	bursts := max(1, int(time.Duration(b.bursts)*burstEvery/every))
	return typical(0, bursts, r.handlers.bursts(ctx, n, first, every))
}

// belfrySpread measures each surge once in a run of the benchmark.
func (b *bench) belfrySpread(ctx context.Context, u surge) (spread, error) {
	return remember(b.spreads, u, func() (result spread, err error) {
		err = b.withSite(ctx, 1, func(s *site) (err error) {
			result, err = b.burst(ctx, s, u.n, u.lead)
			return err
		})
		return result, err
	})
}

func (b *bench) brokerSpread(ctx context.Context, n int) (result spread, err error) {
	err = b.withBareQueue(ctx, func(q bareQueue) (err error) {
		result, err = typical(1, b.bursts, func() ([]time.Duration, error) {
			if err := q.publish(ctx, n, time.Now().Add(500*time.Millisecond)); err != nil {
				return nil, err
			}
			return q.consumer.await(ctx, n)
		})
		return err
	})
	return result, err
}

func (b *bench) burst(ctx context.Context, s *site, n int, lead string) (spread, error) {
	name := fmt.Sprint("burst", n, lead)
	worker, err := s.startWorker(ctx, wide, name)
	if err != nil {
		return spread{}, err
	}
	defer worker.Kill()
	due := time.Now().Add(burstEvery).Truncate(time.Second)
	j := crowd(name, n, definition.Schedule{
		Every: burstEvery.String(), Start: due.Format(time.RFC3339), End: due.Add(time.Duration(1+b.bursts) * burstEvery).Format(time.RFC3339),
	})
	j.Lead = lead
	if err := s.define(ctx, j); err != nil {
		return spread{}, err
	}
	return typical(1, b.bursts, worker.bursts(ctx, n, due, burstEvery))
}
