package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/internal/rig"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

func (b *bench) breadth(ctx context.Context) error {
	heading("Each interface")
	for _, measure := range []func(context.Context, *site) error{b.triggerWrites, cliCall, handOver, b.commandWorker} {
		if err := b.withSite(ctx, 1, func(s *site) error { return measure(ctx, s) }); err != nil {
			return err
		}
	}
	return b.bulk(ctx)
}

// cli is a belfry command that calls the site's first node.
func (s *site) cli(args ...string) *exec.Cmd {
	cmd := s.Command(args...)
	cmd.Env = append(cmd.Env, "BELFRY_SERVER="+s.nodes[0].URL, "BELFRY_TOKEN="+s.token)
	return cmd
}

// timeCLI times a command from the start of its process to its end.
func (s *site) timeCLI(input string, args ...string) (took time.Duration, output string, err error) {
	var notes strings.Builder
	cmd := s.cli(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &notes
	began := time.Now()
	printed, err := cmd.Output()
	if err != nil {
		return 0, "", fmt.Errorf("belfry %s: %w: %.500s", strings.Join(args, " "), err, &notes)
	}
	return time.Since(began), string(printed), nil
}

func (b *bench) triggerWrites(ctx context.Context, s *site) error {
	const connections = 8
	each := b.size(400)
	if err := s.define(ctx, definition.Job{Name: "written"}); err != nil {
		return err
	}
	var writers errgroup.Group
	began := time.Now()
	for w := range connections {
		writers.Go(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				trigger := definition.Trigger{Name: "reminder", Owner: fmt.Sprintf("user-%d-%d", w, i), Schedule: yearly(i)}
				_, err = s.PutTrigger(ctx, "written", trigger, resource.Condition{})
			}
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	rate := float64(connections*each) / time.Since(began).Seconds()
	judge(fmt.Sprintf("single trigger writes, %d connections", connections), perSecond(rate, "writes"), "at least 1,000", rate >= 1000)
	return nil
}

// yearly gives schedules that differ from each other, and are months away.
func yearly(i int) definition.Schedule {
	month := (time.Now().Month()+5)%12 + 1
	return definition.Schedule{Cron: fmt.Sprintf("%d %d %d %d *", i%60, i/60%24, i/1440%28+1, month), Timezone: "Europe/Berlin"}
}

func cliCall(ctx context.Context, s *site) error {
	if err := s.define(ctx, crowd("shown", 3, yearly(0))); err != nil {
		return err
	}
	times := make([]time.Duration, 21)
	for i := range times {
		var err error
		if times[i], _, err = s.timeCLI("", "job", "show", "shown"); err != nil {
			return err
		}
	}
	judgeTime("belfry job show, the median", percentile(times, 50), 50*time.Millisecond)
	return nil
}

// handOver lines up runs in one lane, and measures from the recorded end of each to the start of the next.
func handOver(ctx context.Context, s *site) (err error) {
	if err := s.define(ctx, definition.Job{Name: "lane", Payload: []byte(payload)}); err != nil {
		return err
	}
	runs := make([]resource.Run, 51)
	for i := range runs {
		if runs[i], err = s.StartRun(ctx, "lane", resource.Start{}); err != nil {
			return err
		}
	}
	if _, err := s.startConsumer(kitConsumer, wide, "lane"); err != nil {
		return err
	}
	var gaps []time.Duration
	for i := range runs {
		if runs[i], err = s.awaitSuccess(ctx, runs[i].ID); err != nil {
			return err
		}
		if i > 0 {
			gaps = append(gaps, runs[i].StartedAt.Sub(runs[i-1].EndedAt))
		}
	}
	worst := percentile(gaps, 100)
	judge("a waiting run after its predecessor", fmt.Sprintf("median %s, worst %s", millis(percentile(gaps, 50)), millis(worst)), "at most 100ms", worst <= 100*time.Millisecond)
	return nil
}

func (b *bench) commandWorker(ctx context.Context, s *site) error {
	n := b.size(3000)
	if _, err := s.backfill(ctx, "command", n); err != nil {
		return err
	}
	rate, err := s.drain(ctx, n, b.window, func() error {
		cmd := s.Command("work", "--job", "command", "--log-level", "warn", "--", "true")
		process, err := rig.Start(cmd)
		if err == nil {
			s.own(process)
		}
		return err
	})
	if err == nil {
		row("belfry work -- true", "%s", perSecond(rate, "tasks"))
	}
	return err
}
