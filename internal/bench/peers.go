package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/pause"
)

// A peer is a program under peers/ that answers each line it reads with a line of JSON.
// Times are in Unix milliseconds.
//
//	schedule N EVERY    replaces all its work with N triggers; answers when they are first due
//	completed FROM TO   stops, and answers how many runs its database has as completed in that time
//	(an empty line)     answers as a consumer does
//
// A peer that publishes to the bare consumer needs only the first.

// peer is another scheduler to measure.
type peer struct {
	name string
	// prepare installs and builds what is missing.
	prepare func(*bench, context.Context) error
	with    func(*bench, context.Context, func(*rival) error) error
	// share divides the offered load, to bring it near what the peer can carry.
	share int
	// warmUp is how long it works before it is measured.
	warmUp time.Duration
	// pace is ample time for each run of a burst.
	pace time.Duration
}

var peers = []*peer{
	{name: quartzName, prepare: (*bench).prepareQuartz, with: (*bench).withQuartz, share: 16, warmUp: 10 * time.Second, pace: 4 * time.Millisecond},
	{name: riverName, prepare: (*bench).prepareRiver, with: (*bench).withRiver, share: 1, warmUp: warmUp},
}

// rival is a running peer.
type rival struct {
	scheduler *consumer
	// handlers is the scheduler itself if that also runs the jobs, and so records them.
	handlers *consumer
}

// eachPeer measures the peers that can be had. One that cannot is named, and stops nothing else.
func (b *bench) eachPeer(ctx context.Context, measure func(*peer, *rival) error) {
	for _, p := range peers {
		err := errors.New("-peers is false")
		if b.peers {
			err = p.prepare(b, ctx)
		}
		if err == nil {
			err = p.with(b, ctx, func(r *rival) error { return measure(p, r) })
		}
		if err != nil {
			row(p.name, "not measured: %v", err)
		}
	}
}

// schedule returns shortly before the triggers are first due, with all earlier starts forgotten.
func (r *rival) schedule(ctx context.Context, n int, every time.Duration) (time.Time, error) {
	var millis int64
	if err := r.scheduler.order(fmt.Sprint("schedule ", n, " ", every.Milliseconds()), &millis); err != nil {
		return time.Time{}, err
	}
	first := time.UnixMilli(millis)
	pause.For(ctx, time.Until(first)-500*time.Millisecond)
	_, err := r.handlers.take()
	if err == nil && time.Now().After(first) {
		err = errors.New("its triggers were due before it was ready")
	}
	return first, errors.Join(err, ctx.Err())
}

// sustain offers every-second triggers, and gives the runs a second that the peer carries.
func (r *rival) sustain(ctx context.Context, offered int, warmUp, window time.Duration) (float64, error) {
	first, err := r.schedule(ctx, offered, time.Second)
	if err != nil {
		return 0, err
	}
	from, to := first.Add(warmUp), first.Add(warmUp+window)
	pause.For(ctx, time.Until(from))
	if _, err := r.handlers.take(); err != nil {
		return 0, err
	}
	pause.For(ctx, time.Until(to))
	started, err := r.handlers.take()
	count := len(started)
	if err == nil && r.handlers == r.scheduler {
		err = r.scheduler.order(fmt.Sprint("completed ", from.UnixMilli(), " ", to.UnixMilli()), &count)
	}
	if count == 0 {
		return 0, errors.Join(errors.New("it carried no run"), err)
	}
	return float64(count) / window.Seconds(), errors.Join(err, ctx.Err())
}

// source is the path of a file in the benchmark's folder.
func (b *bench) source(path string) string { return filepath.Join(b.root, "internal", "bench", path) }

// need installs Debian's packages unless they are there.
func (b *bench) need(ctx context.Context, packages ...string) error {
	list := strings.Join(packages, ", ")
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("it needs Debian's %s, and there is no apt-get", list)
	}
	states, _ := exec.CommandContext(ctx, "dpkg-query", append([]string{"--show", "--showformat=${db:Status-Abbrev}"}, packages...)...).Output() // It fails for a package that it has never seen.
	if strings.Count(string(states), "ii") == len(packages) {
		return nil
	}
	fmt.Fprintf(os.Stderr, "Installing what is missing of %s with apt-get; -peers=false does without\n", list)
	command := append([]string{"/bin/sh", b.source("../launcher/install-apt.sh")}, packages...)
	if os.Geteuid() != 0 {
		command = append([]string{"sudo"}, command...)
	}
	return complete(exec.CommandContext(ctx, command[0], command[1:]...))
}

// complete runs a command, and shows what it printed only if it fails.
func complete(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, output)
	}
	return nil
}
