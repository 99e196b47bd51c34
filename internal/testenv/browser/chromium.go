package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// ProgramVariable names the Chromium or Chrome to use instead of the one on PATH.
const ProgramVariable = "BELFRY_TEST_CHROMIUM"

const installWithApt = `apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
	apt-get install -qq --no-install-recommends --no-remove chromium fonts-inter fonts-dejavu-core >/dev/null`

var chromium = sync.OnceValues(func() (string, error) {
	if program := os.Getenv(ProgramVariable); program != "" {
		return exec.LookPath(program)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "belfry")
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	// This is the launcher's lock too, since apt does one installation at a time.
	lock := flock.New(filepath.Join(cache, "install.lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(context.Background(), 50*time.Millisecond); err != nil {
		return "", err
	}
	if program, err := find(); err == nil {
		return program, nil
	}
	if err := install(); err != nil {
		return "", fmt.Errorf("install Chromium with apt-get (or set %s to a Chromium or Chrome): %w", ProgramVariable, err)
	}
	return find()
})

func find() (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if program, err := exec.LookPath(name); err == nil {
			return program, nil
		}
	}
	return "", errors.New("there is no Chromium on PATH")
}

func install() error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Chromium is missing; installing it with apt-get")
	command := []string{"/bin/sh", "-c", installWithApt}
	if os.Geteuid() != 0 {
		command = append([]string{"sudo"}, command...)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}
