package launcher

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// process is a program in a process group of its own, so that Ctrl-C reaches
// only the launcher. The group's leader is a shell that kills the group when its
// input closes, as it does however the launcher ends.
type process struct {
	logStart int64 // where its output begins in the log
	cmd      *exec.Cmd
	done     chan struct{} // closed when the program and its group are gone
	err      error         // how the program ended; set before done closes
}

// spawn starts cmd with its output appended to the file logPath.
func spawn(cmd *exec.Cmd, logPath string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	logStart, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}

	if err := passOnFileLimit(); err != nil {
		return nil, err
	}
	guard := exec.Command("/bin/sh", "-c", "read _; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	endGroup := func() {
		lifeline.Close()
		_ = guard.Wait() // It always ends by its own signal.
	}

	p := &process{logStart: logStart, cmd: cmd, done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		endGroup()
		return nil, err
	}
	go func() {
		p.err = cmd.Wait()
		endGroup()
		close(p.done)
	}()
	return p, nil
}

// passOnFileLimit gives children the limit on open files that Go raised for this
// process. Go hands them the shell's low one unless the program sets the limit itself.
func passOnFileLimit() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) signal(sig syscall.Signal) error {
	if err := p.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// kill ends the program at once, and waits for the rest of its group to follow.
func (p *process) kill() {
	_ = p.signal(syscall.SIGKILL) // Nothing can refuse this to its own parent.
	<-p.done
}
