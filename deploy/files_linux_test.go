//go:build validators

package deploy_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// broken returns text with one mistake put in, to show that a check can fail.
func broken(t *testing.T, text, right, wrong string) string {
	t.Helper()
	require.Contains(t, text, right)
	return strings.Replace(text, right, wrong, 1)
}

func TestBuildKitParsesTheDockerfile(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "dockerlint")
	run(t, exec.Command("go", "build", "-C", "testdata/dockerlint", "-buildvcs=false", "-o", program))
	lint := func(text string) *exec.Cmd {
		cmd := exec.Command(program)
		cmd.Stdin = strings.NewReader(text)
		return cmd
	}
	file := read(t, "Dockerfile")
	run(t, lint(file))
	assert.Contains(t, refusal(t, lint(broken(t, file, "--start-period", "--start-time"))), "unknown flag")
	assert.Contains(t, refusal(t, lint(broken(t, file, "AS node", "as node"))), "FromAsCasing")

	assert.Equal(t, find(t, read(t, "../go.mod"), `\ngo (\d+\.\d+)`), find(t, file, `golang:(\S+)`))
	for _, image := range strings.Split(file, "\nFROM ")[2:] {
		assert.Regexp(t, `\nUSER [1-9]\d*:`, image, "Kubernetes takes only a number as proof of a user that is not root")
	}
}

func TestComposeTakesTheStackOnlyWithEveryPassword(t *testing.T) {
	t.Parallel()
	program := condaTool(t, "docker-compose")
	config := func(text string, env []string) *exec.Cmd {
		cmd := exec.Command(program, "--file", "-", "config", "--format", "json")
		cmd.Dir, cmd.Env, cmd.Stdin = t.TempDir(), append([]string{"HOME=" + t.TempDir()}, env...), strings.NewReader(text)
		return cmd
	}
	file := read(t, "compose/compose.yaml")
	passwords := []string{"MYSQL_ROOT_PASSWORD=a", "MYSQL_PASSWORD=b", "RABBITMQ_PASSWORD=c"}

	var stack struct {
		Services map[string]struct {
			Ports []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(run(t, config(file, passwords))), &stack))
	assert.Len(t, stack.Services, 5)
	for name, service := range stack.Services {
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	for i, password := range passwords {
		name, _, _ := strings.Cut(password, "=")
		assert.Contains(t, refusal(t, config(file, slices.Delete(slices.Clone(passwords), i, i+1))), name+" is missing a value: set it in .env")
	}
	assert.Contains(t, refusal(t, config(broken(t, file, "cap_drop:", "cap_dorp:"), passwords)), "cap_dorp")
}

func TestSystemdFindsTheUnitsSoundAndConfined(t *testing.T) {
	t.Parallel()
	program := systemdAnalyze(t)
	for _, name := range []string{"belfry.service", "belfry-worker@.service", "belfry-crontab@.service"} {
		analyze := func(text string, args ...string) *exec.Cmd {
			path := filepath.Join(t.TempDir(), strings.Replace(name, "@", "@reports", 1))
			// The program that a unit starts must exist.
			require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "/usr/local/bin/belfry", "/bin/true")), 0o644))
			return exec.Command(program, append(args, path)...)
		}
		verify := []string{"verify", "--recursive-errors=no"} // Without the flag, a warning is no failure.
		confined := []string{"security", "--offline=true", "--threshold=20"}
		unit := read(t, "systemd/"+name)

		run(t, analyze(unit, verify...))
		assert.Contains(t, refusal(t, analyze(broken(t, unit, "RestartSec=", "RestartSecs="), verify...)), "RestartSecs")
		if strings.Contains(name, "crontab") {
			continue
		}
		t.Log(find(t, run(t, analyze(unit, confined...)), `(Overall exposure.*)`))
		assert.Contains(t, refusal(t, analyze(broken(t, unit, "CapabilityBoundingSet=\n", ""), confined...)), "Overall exposure")
	}
}

func TestEveryWorkerHasTimeToHandBackItsTasks(t *testing.T) {
	const afterGrace = 10 * time.Second // The most that Worker.Run takes.
	for path, limit := range map[string]string{
		"compose/compose.yaml":           `(?s)\n  worker:.*stop_grace_period: (\d+)s`,
		"kubernetes/worker.yaml":         `terminationGracePeriodSeconds: (\d+)`,
		"systemd/belfry-worker@.service": `TimeoutStopSec=(\d+)`,
	} {
		seconds := func(pattern string) time.Duration {
			d, err := time.ParseDuration(find(t, read(t, path), pattern) + "s")
			require.NoError(t, err)
			return d
		}
		assert.Greater(t, seconds(limit), seconds(`--grace,? (\d+)s`)+afterGrace, path)
	}
}
