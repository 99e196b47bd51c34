package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const installWithApt = `apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
	apt-get install -qq -o DPkg::Lock::Timeout=300 --no-install-recommends --no-remove "$@" >/dev/null`

// Install installs those of some Debian packages that are missing, and says so.
func Install(packages ...string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	cache = filepath.Join(cache, "belfry")
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	// This is the launcher's lock too, since apt does one installation at a time.
	lock := flock.New(filepath.Join(cache, "install.lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(context.Background(), 50*time.Millisecond); err != nil {
		return err
	}
	var missing []string
	for _, name := range packages {
		if status, _ := exec.Command("dpkg-query", "--show", "--showformat=${db:Status-Status}", name).Output(); string(status) != "installed" {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	names := strings.Join(missing, ", ")
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("this test needs the Debian packages %s: %w", names, err)
	}
	fmt.Fprintf(os.Stderr, "Installing what is missing with apt-get: %s\n", names)
	command := append([]string{"/bin/sh", "-c", installWithApt, "sh"}, missing...)
	if os.Geteuid() != 0 {
		command = append([]string{"sudo"}, command...)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("install %s with apt-get: %w", names, err)
	}
	return nil
}
