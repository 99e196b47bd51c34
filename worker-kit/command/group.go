//go:build unix

package command

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

// killDelay is the time between SIGTERM and SIGKILL, and how long children that
// hold the program's output open may outlast it. It fits in the time that a
// worker's shutdown gives a cancelled handler.
const killDelay = 3 * time.Second

// guardScript leads the process group. Its input is a pipe that only the worker
// holds, so when the worker dies, however it dies, the guard kills the group.
const guardScript = `trap '' HUP INT QUIT TERM; echo; read _; kill -s KILL 0`

// runGroup runs cmd in a process group of its own, and leaves nothing of that group behind.
func runGroup(ctx context.Context, cmd *exec.Cmd) error {
	guard, err := startGuard()
	if err != nil {
		return fmt.Errorf("starting the command's guard: %w", err)
	}
	// Until the guard is reaped, no other process can have the group's id.
	group := guard.Process.Pid
	defer func() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		_ = guard.Wait()
	}()

	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, group
	cmd.WaitDelay = killDelay
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		if errors.Is(err, exec.ErrWaitDelay) {
			return nil
		}
		return err
	case <-ctx.Done():
	}
	_ = syscall.Kill(-group, syscall.SIGTERM)
	select {
	case err = <-exited:
	case <-time.After(killDelay):
		_ = syscall.Kill(-group, syscall.SIGKILL)
		// It may have left the group.
		_ = cmd.Process.Kill()
		err = <-exited
	}
	// Many programs exit with 0 on SIGTERM, whether or not their work is done.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return errors.New("the command was told to stop")
	}
	return err
}

func startGuard() (*exec.Cmd, error) {
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.Env = []string{}
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The Cmd keeps this pipe open until Wait.
	if _, err := guard.StdinPipe(); err != nil {
		return nil, err
	}
	ready, err := guard.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		return nil, errors.Join(err, guard.Wait())
	}
	return guard, nil
}
