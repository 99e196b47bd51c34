package monitoring_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// unpack takes promtool out of Debian's package, since installing that would start a Prometheus.
const unpack = `apt="apt-get -qq -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD/cache -o APT::Sandbox::User=$(id -un)"
mkdir -p lists/partial cache && $apt update && $apt download prometheus
$apt download promtool 2>/dev/null || true # From Debian 13 on it has a package of its own.
for deb in *.deb; do dpkg-deb --extract "$deb" .; done
mkdir -p "$1" && cp usr/bin/promtool "$1/promtool.$$" && mv "$1/promtool.$$" "$1/promtool"`

func promtool(t *testing.T, args ...string) {
	t.Helper()
	program, err := exec.LookPath("promtool")
	if err != nil {
		cache, err := os.UserCacheDir()
		require.NoError(t, err)
		program = filepath.Join(cache, "belfry", "promtool")
	}
	if _, err := os.Stat(program); err != nil {
		install := exec.Command("/bin/sh", "-ec", unpack, "sh", filepath.Dir(program))
		install.Dir = t.TempDir()
		output, err := install.CombinedOutput()
		require.NoError(t, err, "put promtool on the PATH, or run this on Debian\n%s", output)
	}
	output, err := exec.Command(program, args...).CombinedOutput()
	assert.NoError(t, err, "%s", output)
}

func TestTheRulesPassTheirTests(t *testing.T) {
	promtool(t, "check", "rules", "rules.yml")
	promtool(t, "test", "rules", "rules_test.yml")
}

func TestEveryQueryOfTheDashboardParses(t *testing.T) {
	text, err := os.ReadFile("dashboard.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": "panel", "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "5m")})
		}
	}
	require.NotEmpty(t, rules)
	file, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(path, file, 0o600))
	promtool(t, "check", "rules", "--lint=none", path)
}
