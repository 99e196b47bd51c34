package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas/definition"
)

func (b *bench) backlog(ctx context.Context) error {
	// Fewer slots than max_waiting, so that none is skipped.
	slots := min(20, max(4, b.size(20)))
	triggers := max(1, b.size(1_000_000)/slots)
	heading("A backlog of %s runs with no worker", commas(triggers*slots))
	plain, err := b.plain(ctx)
	if err != nil {
		return err
	}
	row("plain", "%s", plain)
	for _, overlap := range []string{"allow", "queue"} {
		err := b.withSite(ctx, 1, func(s *site) error {
			name, n := "overlap: "+overlap, triggers*slots
			if err := s.pileUp(ctx, overlap, triggers, slots); err != nil {
				return err
			}
			if err := s.watchBacklog(ctx, name, n); err != nil {
				return err
			}
			rate, err := s.drain(ctx, n, b.window, func() error {
				_, err := s.startConsumer(kitConsumer, wide, "backlog")
				return err
			})
			if err != nil {
				return err
			}
			judgeRate(name+", draining", "runs", rate, plain.rate, 0.8)
			judgeMemory(name+", the node's peak", s.peakMemory(), 150*megabyte)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pileUp defines triggers whose slots come faster than they can be stored, and are never too late.
func (s *site) pileUp(ctx context.Context, overlap string, triggers, slots int) error {
	start, err := s.afterDefining(ctx, triggers)
	if err != nil {
		return err
	}
	end := start.Add(time.Duration(slots) * time.Second)
	j := crowd("backlog", triggers, definition.Schedule{Every: "1s", Start: start.Format(time.RFC3339), End: end.Format(time.RFC3339)})
	j.Overlap = overlap
	for i := range j.Triggers {
		j.Triggers[i].MisfireAfter = "1h"
	}
	if err := s.defineBefore(ctx, start, j); err != nil {
		return err
	}
	return s.restartNodes(ctx, nil)
}

// watchBacklog prints the node's peak memory at each quarter of a backlog, and returns when all of it is in place.
func (s *site) watchBacklog(ctx context.Context, name string, n int) error {
	var peaks []uint64
	var shown []string
	for quarter := 1; quarter <= 4; quarter++ {
		err := until(ctx, "the backlog has built up", func() (bool, error) {
			count, err := s.count(ctx, `SELECT (SELECT COUNT(*) FROM waiting_runs) + (SELECT COUNT(*) FROM active_runs)
				- (SELECT COUNT(*) FROM active_runs WHERE state = 'pending')`)
			return count >= n*quarter/4, err
		})
		if err != nil {
			return err
		}
		peak := s.peakMemory()
		peaks, shown = append(peaks, peak), append(shown, fmt.Sprint(peak/megabyte))
	}
	judge(name+", memory by quarters", strings.Join(shown, ", ")+" MB", "flat, within 25%", peaks[0] > 0 && peaks[3] <= peaks[0]+peaks[0]/4)
	return nil
}
