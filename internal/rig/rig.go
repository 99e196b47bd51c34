// Package rig runs Belfry's programs as real processes, for the end-to-end,
// fault and benchmark suites.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/internal/pause"
)

// Belfry is the import path of the belfry command.
const Belfry = "github.com/belfry/belfry/trigger-service/cmd/belfry"

// Process is a running program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start starts a command.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = endWithParent()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done closes when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process with SIGKILL.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends SIGTERM, and gives an error unless the process ends well within the deadline.
func (p *Process) Stop(deadline time.Duration) error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
		return p.err
	case <-time.After(deadline):
		p.Kill()
		return fmt.Errorf("%s did not stop within %s", p.cmd.Path, deadline)
	}
}

// Site is a belfry program and the servers that it is to use.
type Site struct {
	Program  string
	DB, AMQP string
	// Env is more of the environment, as NAME=value.
	Env []string
	// Log receives what nodes print.
	Log io.Writer
}

// Command is a belfry command that has the site's addresses.
func (s Site) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.Program, args...)
	cmd.Env = append(os.Environ(), "BELFRY_DB="+s.DB, "BELFRY_AMQP="+s.AMQP)
	cmd.Env = append(cmd.Env, s.Env...)
	cmd.Stderr = s.Log
	return cmd
}

// Token makes an admin's token.
func (s Site) Token(name string) (string, error) {
	secret, err := s.Command("token", "create", name, "--role", "admin").Output()
	return strings.TrimSpace(string(secret)), err
}

// Node is a process of belfry serve.
type Node struct {
	*Process
	URL string
}

// StartNode starts belfry serve, and does not wait for it to be ready.
func (s Site) StartNode(args ...string) (*Node, error) {
	address, release, err := launcher.ReserveAddress()
	if err != nil {
		return nil, err
	}
	process, err := Start(s.Command(append([]string{"serve", "--listen", address}, args...)...))
	if err != nil {
		release()
		return nil, err
	}
	go func() {
		<-process.done
		release()
	}()
	return &Node{Process: process, URL: "http://" + address}, nil
}

var probe = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Ready asks /readyz, and gives its answer as the error if the node is not.
func (n *Node) Ready() error {
	response, err := probe.Get(n.URL + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return errors.New(string(answer))
	}
	return err
}

// WaitReady waits until the node has both services.
func (n *Node) WaitReady(ctx context.Context) error {
	for {
		err := n.Ready()
		if n.Ended() {
			return fmt.Errorf("the node ended: %w", errors.Join(n.err, err))
		}
		if err == nil || !pause.For(ctx, 20*time.Millisecond) {
			return err
		}
	}
}
