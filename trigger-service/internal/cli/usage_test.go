package cli_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/launcher"
	"github.com/belfry/belfry/schemas/resource"
)

// closedAddress is a loopback address that the test holds, and where nothing listens.
func closedAddress(t *testing.T) string {
	address, release, err := launcher.ReserveAddress()
	require.NoError(t, err)
	t.Cleanup(release)
	return address
}

func offline(t *testing.T) shell {
	return shell{t: t}.with("BELFRY_SERVER", "http://"+closedAddress(t))
}

func TestWrongUsageExitsTwoWithOneLine(t *testing.T) {
	for line, want := range map[string]string{
		"jbo":                                    `unknown command "jbo"; did you mean "job"?`,
		"job lst --json":                         `unknown command "lst"; did you mean "list"?`,
		"job list --serch x":                     `unknown flag --serch; did you mean "--search"?`,
		"job show":                               "JOB is missing",
		"job create a --results false":           "--flag=false",
		"job create a --attempts many":           `--attempts: expected a whole number, but found "many"`,
		"job create a --payload {id:7}":          "--payload: is not JSON",
		"job create a --payload @missing.json":   "--payload: open missing.json",
		"job edit a":                             "nothing to change",
		"job backfill a":                         "--from and --to",
		"next 0 2":                               "in quotes",
		"next @daily --tz Berlin":                `did you mean "Europe/Berlin"?`,
		"next @daily --count 0":                  "--count: 0 is out of range",
		"run list --limit -1":                    "--limit",
		"run cancel --job a":                     "--job and --key",
		"dead replay":                            "--all",
		"apply":                                  "pass -f",
		"apply -f missing.yaml":                  "open missing.yaml",
		"apply -f .":                             "is a directory",
		"job list --server localhost:1":          "--server: ",
		"serve":                                  "pass --db or set BELFRY_DB",
		"serve --db x --amqp y --log-level loud": "--log-level: ",
		"migrate --db postgres://host/name":      "--db: ",
		"work --job a":                           "COMMAND is missing",
		"work -- true":                           "--job: a name is required",
		"work --job a --concurrency 0 -- true":   "--concurrency: 0 is out of range",
		"work --job a --amqp x -- true":          "--amqp: ",
		"work --job a --amqp x -- no-such-tool":  "no-such-tool",
	} {
		complaint := offline(t).refused(line)
		assert.Contains(t, complaint, want)
		assert.Equal(t, 1, strings.Count(complaint, "\n"), complaint)
	}
}

func TestAnUnreachableServiceIsNamedInOneLineWithNoSecret(t *testing.T) {
	address := closedAddress(t)
	sh := shell{t: t, env: map[string]string{
		"BELFRY_SERVER": "http://" + address, "BELFRY_TOKEN": "hunter2",
		"BELFRY_DB": "mysql://me:hunter2@" + address + "/belfry", "BELFRY_AMQP": "amqp://me:hunter2@" + address + "/",
	}}
	for line, service := range map[string]string{"job list": "Belfry node", "migrate": "MySQL"} {
		_, complaint := sh.exits(1, line)
		assert.Regexp(t, `^belfry: .*`+service+`.*`+address+`.*\n$`, complaint)
		assert.NotContains(t, complaint, "hunter2")
	}
	findings, _ := sh.exits(1, "doctor")
	assert.Regexp(t, `(?s)error .*Belfry node.*error .*MySQL.*error .*RabbitMQ`, findings)
	assert.NotContains(t, findings+sh.ok("serve --help")+sh.refused("job list -token=hunter2"), "hunter2")
}

func TestNextWorksOffline(t *testing.T) {
	sh := offline(t)
	text := sh.ok("next --tz Europe/Berlin --after 2027-03-27 --count 2", "30 2 * * *")
	assert.Regexp(t, `^Every day at 02:30 \(Europe/Berlin\)\n  Sat 2027-03-27 02:30:00 CET .*\n  Sun 2027-03-28 03:00:00 CEST .*\n$`, text)

	preview := decoded[resource.Preview](sh, "next --dialect quartz --after 2027-02-01 --count 1", "0 0 12 L * ?")
	assert.NotEmpty(t, preview.Description)
	assert.Equal(t, []time.Time{time.Date(2027, 2, 28, 12, 0, 0, 0, time.UTC)}, preview.Next)

	assert.Contains(t, sh.ok("next --plan", "{every: week, on: mon, at: 09:00}"), "As cron: 0 9 * * ")
}

// tokenEcho is a server that lists one node, named after the token that it was sent.
var tokenEcho = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, `[{"id": %q}]`, strings.TrimSpace(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer")))
})

func tokenSent(sh shell, flags ...string) string {
	return decoded[[]resource.Node](sh, "node list", flags...)[0].ID
}

func TestSettingsComeFromFlagsThenTheEnvironmentThenDev(t *testing.T) {
	local, other := httptest.NewServer(tokenEcho), httptest.NewServer(tokenEcho)
	defer local.Close()
	defer other.Close()
	home := t.TempDir()
	writeFile(t, filepath.Join(home, ".local/state/belfry/dev/env"), "export BELFRY_SERVER="+local.URL+"\nexport BELFRY_TOKEN=of-dev\n")
	sh := shell{t: t}.with("HOME", home)

	assert.Equal(t, "of-dev", tokenSent(sh))
	assert.Equal(t, "of-dev", tokenSent(sh, "--server", local.URL))
	assert.Equal(t, "of-env", tokenSent(sh.with("BELFRY_TOKEN", "of-env")))
	assert.Equal(t, "of-flag", tokenSent(sh.with("BELFRY_TOKEN", "of-env"), "--token", "of-flag"))
	assert.Empty(t, tokenSent(sh, "--server", other.URL), "dev's token goes to no other server")
}

func TestAPrivateCAIsTrustedOnlyWhenGiven(t *testing.T) {
	server := httptest.NewTLSServer(tokenEcho)
	defer server.Close()
	ca := writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	sh := shell{t: t}.with("BELFRY_SERVER", server.URL).with("BELFRY_TOKEN", "mine")

	_, complaint := sh.exits(1, "node list")
	assert.Contains(t, complaint, "certificate")
	assert.Equal(t, "mine", tokenSent(sh, "--ca-file", ca))
}
