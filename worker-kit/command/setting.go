//go:build unix

package command

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// setting is the program, and where and as whom it runs.
type setting struct {
	Config
	program string
	// login replaces the worker's environment when Config names a user.
	login      []string
	credential *syscall.Credential
}

func newSetting(config Config) (s *setting, err error) {
	s = &setting{Config: config, program: config.Args[0]}
	if s.User != "" {
		if err := s.logIn(); err != nil {
			return nil, err
		}
	}
	if s.Dir != "" && !isFolder(s.Dir) {
		return nil, fmt.Errorf("there is no folder %q to run the command in", s.Dir)
	}
	if strings.Contains(s.program, "/") && !filepath.IsAbs(s.program) {
		if s.program, err = filepath.Abs(filepath.Join(s.Dir, s.program)); err != nil {
			return nil, err
		}
	}
	_, err = exec.LookPath(s.program)
	return s, err
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (s *setting) logIn() error {
	account, err := user.Lookup(s.User)
	if err != nil {
		return err
	}
	s.login = []string{"HOME=" + account.HomeDir, "USER=" + s.User, "LOGNAME=" + s.User, "PATH=" + os.Getenv("PATH")}
	if isFolder(account.HomeDir) {
		s.Dir = cmp.Or(s.Dir, account.HomeDir)
	}
	s.Dir = cmp.Or(s.Dir, "/")
	if account.Uid == strconv.Itoa(os.Geteuid()) {
		return nil
	}
	if os.Geteuid() != 0 {
		return fmt.Errorf("only a worker that runs as root can run a command as the user %q", s.User)
	}
	groups, err := account.GroupIds()
	if err != nil {
		return err
	}
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return err
		}
		ids = append(ids, uint32(id))
	}
	s.credential = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	return nil
}

// command is the program with its own variables, but not yet the task's.
func (s *setting) command() *exec.Cmd {
	cmd := exec.Command(s.program, s.Args[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.Dir, &syscall.SysProcAttr{Credential: s.credential}
	if s.login == nil {
		cmd.Env = withoutSecrets(cmd.Environ())
	}
	cmd.Env = append(cmd.Env, s.login...)
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// share gives a private file to the command's user.
func (s *setting) share(path string) error {
	if s.credential == nil {
		return nil
	}
	return os.Chown(path, int(s.credential.Uid), int(s.credential.Gid))
}
