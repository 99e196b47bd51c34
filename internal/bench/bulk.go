package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas/definition"
)

// timing is how long a bulk command took, and its limit if it has one.
type timing struct {
	name        string
	took, limit time.Duration
}

// bulk times commands at two sizes, each on a fresh site, to show that they are linear.
func (b *bench) bulk(ctx context.Context) error {
	small := b.size(1000)
	sizes := [2]int{small, 10 * small}
	heading("Bulk commands, at %s and %s items", commas(sizes[0]), commas(sizes[1]))
	for _, measure := range []func(*site, context.Context, int) ([]timing, error){(*site).applyAndExport, (*site).backfillAndReplay, (*site).importCrontab} {
		var timings [2][]timing
		for i, n := range sizes {
			err := b.withSite(ctx, 1, func(s *site) (err error) {
				timings[i], err = measure(s, ctx, n)
				return err
			})
			if err != nil {
				return err
			}
		}
		for i, large := range timings[1] {
			first := timings[0][i].took
			growth := large.took.Seconds() / first.Seconds()
			judge(large.name, fmt.Sprintf("%s, %s: %.1f×", millis(first), millis(large.took), growth), "linear, at most 12×", growth <= 12)
			if large.limit > 0 {
				judgeTime(large.name+", "+commas(sizes[1])+" triggers", large.took, large.limit)
			}
		}
	}
	return nil
}

func (s *site) applyAndExport(_ context.Context, n int) ([]timing, error) {
	var file strings.Builder
	file.WriteString("source: bench\njobs:\n")
	for i := range n {
		if i%1000 == 0 {
			fmt.Fprintf(&file, "  - name: applied%d\n    triggers:\n", i/1000)
		}
		schedule := yearly(i)
		fmt.Fprintf(&file, "      - name: t%d\n        cron: %q\n        timezone: %s\n        payload: {account: %[1]d}\n", i, schedule.Cron, schedule.Timezone)
	}
	fresh, _, err1 := s.timeCLI(file.String(), "apply", "-f", "-")
	again, _, err2 := s.timeCLI(file.String(), "apply", "-f", "-")
	export, exported, err3 := s.timeCLI("", "export")
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	return []timing{{"apply", fresh, 3 * time.Second}, {"apply, unchanged", again, 3 * time.Second}, {"export", export, 0}}, holdsSchedules(exported, n)
}

func holdsSchedules(file string, n int) error {
	if got := strings.Count(file, "cron:"); got != n {
		return fmt.Errorf("the file that was printed has %d schedules, not %d", got, n)
	}
	return nil
}

// backfill defines a job, and times the command that gives it n runs.
func (s *site) backfill(ctx context.Context, name string, n int) (time.Duration, error) {
	// Every second of last month, so that no slot comes meanwhile.
	year, month, _ := time.Now().UTC().Date()
	from := time.Date(year, month-1, 1, 0, 0, 0, 0, time.UTC)
	to := from.Add(time.Duration(n) * time.Second)
	j := crowd(name, 1, definition.Schedule{Cron: fmt.Sprintf("* * * * %d *", from.Month())})
	j.Overlap = "allow"
	if err := s.define(ctx, j); err != nil {
		return 0, err
	}
	took, _, err := s.timeCLI("", "job", "backfill", name, "--from", from.Format(time.RFC3339), "--to", to.Format(time.RFC3339))
	return took, err
}

func (s *site) backfillAndReplay(ctx context.Context, n int) ([]timing, error) {
	s.logLevel = "error" // A node warns of each run that fails.
	if err := s.restartNodes(ctx, nil); err != nil {
		return nil, err
	}
	backfill, err := s.backfill(ctx, "doomed", n)
	if err != nil {
		return nil, err
	}
	failing, err := s.startConsumer(failingConsumer, wide, "doomed")
	if err != nil {
		return nil, err
	}
	awaitDead := func(want int) error {
		return until(ctx, fmt.Sprint("there are ", want, " dead letters"), func() (bool, error) {
			count, err := s.count(ctx, "SELECT COUNT(*) FROM dead_letters")
			return count == want, err
		})
	}
	if err := awaitDead(n); err != nil {
		return nil, err
	}
	failing.Kill()
	replay, _, err := s.timeCLI("", "dead", "replay", "--job", "doomed")
	if err != nil {
		return nil, err
	}
	return []timing{{"job backfill", backfill, 0}, {"dead replay", replay, 0}}, awaitDead(0)
}

func (s *site) importCrontab(_ context.Context, n int) ([]timing, error) {
	var crontab strings.Builder
	for i := range n {
		fmt.Fprintf(&crontab, "%s /usr/local/bin/report --account %d\n", yearly(i).Cron, i)
	}
	took, imported, err := s.timeCLI(crontab.String(), "import", "crontab", "-", "--tz", "UTC")
	if err != nil {
		return nil, err
	}
	return []timing{{"import crontab", took, 0}}, holdsSchedules(imported, n)
}
