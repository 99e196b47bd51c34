package launcher

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	stopTimeout  = time.Minute
	probeTimeout = 5 * time.Second
	probeEvery   = 50 * time.Millisecond
	logTailLines = 20
)

// daemon is a server that can be started and ended any number of times.
type daemon struct {
	// LogPath is the file that holds the server's output.
	LogPath string

	title   string
	mu      sync.Mutex
	process *process // nil while it is down
}

// start runs cmd and waits until ready returns nil.
func (d *daemon) start(ctx context.Context, cmd *exec.Cmd, ready func(context.Context) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process != nil && !d.process.ended() {
		return fmt.Errorf("%s is already running", d.title)
	}
	p, err := spawn(cmd, d.LogPath)
	if err != nil {
		return fmt.Errorf("start %s: %w", d.title, err)
	}
	if err := awaitReady(ctx, p, ready); err != nil {
		p.kill()
		return d.failure(ctx, "start", p, err)
	}
	d.process = p
	return nil
}

func awaitReady(ctx context.Context, p *process, ready func(context.Context) error) error {
	deadline := time.After(startTimeout)
	for {
		probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		err := ready(probeCtx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("it ended (%s)", p.cmd.ProcessState)
		case <-deadline:
			return fmt.Errorf("not ready after %s: %w", startTimeout, err)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(probeEvery):
		}
	}
}

// run runs one of the server's tools to its end.
func (d *daemon) run(ctx context.Context, action string, cmd *exec.Cmd) error {
	p, err := spawn(cmd, d.LogPath)
	if err != nil {
		return fmt.Errorf("%s %s: %w", action, d.title, err)
	}
	defer context.AfterFunc(ctx, p.kill)()
	<-p.done
	if p.err != nil {
		return d.failure(ctx, action, p, p.err)
	}
	return nil
}

// failure explains, with the end of its output, why p failed.
func (d *daemon) failure(ctx context.Context, action string, p *process, cause error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s %s: %w", action, d.title, ctx.Err())
	}
	log, err := os.ReadFile(d.LogPath)
	if err != nil {
		return fmt.Errorf("%s %s: %w; %w", action, d.title, cause, err)
	}
	output := string(log[min(p.logStart, int64(len(log))):])
	return fmt.Errorf("%s %s: %w; from its log, %s:\n  %s", action, d.title, cause, d.LogPath, tail(output))
}

// tail returns the last lines that say something. RabbitMQ follows its reason
// for failing with pages of Erlang's crash reports, which are left out.
func tail(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if i := slices.IndexFunc(lines, erlangReport.MatchString); i > 0 {
		lines = lines[:i]
	}
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n  ")
}

var erlangReport = regexp.MustCompile(`> +(supervisor: |crasher:)`)

// Stop shuts the server down cleanly, and kills it if that takes over a minute.
// Start brings it back with the same ports and data.
func (d *daemon) Stop() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.process
	if p == nil {
		return nil
	}
	d.process = nil
	defer p.kill()
	if err := p.signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop %s: %w", d.title, err)
	}
	select {
	case <-p.done:
		return nil
	case <-time.After(stopTimeout):
		return fmt.Errorf("%s did not stop within %s and was killed; see %s", d.title, stopTimeout, d.LogPath)
	}
}

// Kill ends the server with SIGKILL. Start brings it back with the same ports and data.
func (d *daemon) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process != nil {
		d.process.kill()
		d.process = nil
	}
}

// PID is the id of the server's process, or zero while it is down.
func (d *daemon) PID() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.process == nil {
		return 0
	}
	return d.process.cmd.Process.Pid
}
