package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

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

// typical measures several bursts after one to warm up, and gives the one with the median p99.
func (b *bench) typical(burst func() ([]time.Duration, error)) (spread, error) {
	var spreads []spread
	for range 1 + b.bursts {
		delays, err := burst()
		if err != nil {
			return spread{}, err
		}
		spreads = append(spreads, spread{percentile(delays, 50), percentile(delays, 99)})
	}
	spreads = spreads[1:]
	slices.SortFunc(spreads, func(a, b spread) int { return cmp.Compare(a.p99, b.p99) })
	return spreads[len(spreads)/2], nil
}

func (b *bench) lateness(ctx context.Context) error {
	fmt.Printf("\nFrom due time to handler start, the median of %d bursts\n", b.bursts)
	for _, n := range []int{1, 1000, 10_000} {
		alone, err := b.brokerSpread(ctx, n)
		if err != nil {
			return err
		}
		fmt.Printf("  %-42s %s\n", fmt.Sprintf("%d due at once, RabbitMQ alone", n), alone)
		for _, lead := range []string{"", "2s"} {
			if lead != "" && n > wide {
				continue
			}
			var belfry spread
			err := b.withSite(ctx, 1, func(s *site) (err error) {
				belfry, err = b.burst(ctx, s, n, lead)
				return err
			})
			if err != nil {
				return err
			}
			name := fmt.Sprintf("%d due at once, Belfry", n)
			if lead != "" {
				name += " with lead: " + lead
			}
			fmt.Printf("  %-42s %s   %.1f× RabbitMQ alone\n", name, belfry, belfry.p99.Seconds()/alone.p99.Seconds())
		}
	}
	return nil
}

func (b *bench) brokerSpread(ctx context.Context, n int) (result spread, err error) {
	err = b.withBareQueue(ctx, func(q bareQueue) (err error) {
		result, err = b.typical(func() ([]time.Duration, error) {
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
	return b.typical(func() ([]time.Duration, error) {
		pause.For(ctx, time.Until(due))
		due = due.Add(burstEvery)
		return worker.await(ctx, n)
	})
}
