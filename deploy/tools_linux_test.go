//go:build validators

package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// condaTool returns a program from conda-forge, which it installs in the user's cache if need be.
func condaTool(t *testing.T, name string) string {
	t.Helper()
	prefix := filepath.Join(cache(t), "deploy-tools")
	return findOrInstall(t, filepath.Join(prefix, "bin", name),
		"micromamba", "create", "--yes", "--quiet", "--root-prefix", filepath.Join(cache(t), "mamba"), "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "docker-compose=5", "kubernetes-server=1.34", "etcd=3.4")
}

func systemdAnalyze(t *testing.T) string {
	t.Helper()
	install := []string{"/bin/sh", "-c", "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-remove systemd"}
	if os.Geteuid() != 0 {
		install = append([]string{"sudo"}, install...)
	}
	return findOrInstall(t, "systemd-analyze", install...)
}

func findOrInstall(t *testing.T, program string, install ...string) string {
	t.Helper()
	// This is the launcher's lock too, since apt does one installation at a time.
	lock := flock.New(filepath.Join(cache(t), "install.lock"))
	require.NoError(t, lock.Lock())
	defer lock.Close()
	if _, err := exec.LookPath(program); err != nil {
		t.Logf("%s is missing; installing it", program)
		run(t, exec.Command(install[0], install[1:]...))
	}
	return program
}

func cache(t *testing.T) string {
	t.Helper()
	dir, err := os.UserCacheDir()
	require.NoError(t, err)
	dir = filepath.Join(dir, "belfry")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	return dir
}
