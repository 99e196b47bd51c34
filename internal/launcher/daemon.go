package launcher

import (
	"context"
	"fmt"
	"os"
	"os/exec"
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
	if d.process != nil {
		return fmt.Errorf("%s is already running", d.title)
	}
	p, err := spawn(cmd, d.LogPath)
	if err != nil {
		return fmt.Errorf("start %s: %w", d.title, err)
	}
	if err := awaitReady(ctx, p, ready); err != nil {
		p.kill()
		return d.startError(ctx, err)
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

// prepare runs a step that the server needs before it can start.
func (d *daemon) prepare(ctx context.Context, cmd *exec.Cmd) error {
	p, err := spawn(cmd, d.LogPath)
	if err != nil {
		return fmt.Errorf("prepare %s: %w", d.title, err)
	}
	defer context.AfterFunc(ctx, p.kill)()
	<-p.done
	if p.err != nil {
		return d.startError(ctx, p.err)
	}
	return nil
}

func (d *daemon) startError(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("start %s: %w", d.title, ctx.Err())
	}
	log, err := os.ReadFile(d.LogPath)
	if err != nil {
		return fmt.Errorf("%s did not start: %w; its log cannot be read: %w", d.title, cause, err)
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-logTailLines):], "\n  ")
	return fmt.Errorf("%s did not start: %w; its log, %s, ends with:\n  %s", d.title, cause, d.LogPath, tail)
}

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
