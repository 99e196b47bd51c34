package cli_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

func TestEditChangesOnlyTheFlagsGiven(t *testing.T) {
	sh, _ := online(t)
	payload := writeFile(t, filepath.Join(t.TempDir(), "payload.json"), "\ufeff{\r\n\t\"id\": 9007199254740993\r\n}")
	created := sh.ok("job create close --tz Asia/Tokyo --attempts 3 --timeout 5m --owner-max-triggers 7 --payload @"+payload, "--cron", "0 2 * * *")
	assert.Regexp(t, `\+ trigger close/default\n.*Every day at 02:00 \(Asia/Tokyo\)\n.* 02:00:00 JST`, created)
	assert.Contains(t, sh.refused("job create close"), "already exists")
	sh.ok("job pause close --reason audit")

	job := decoded[resource.Job](sh, "job edit close --backoff 1s --timeout= --owner-max-triggers=")
	assert.Equal(t, &definition.Retry{Attempts: new(3), Backoff: "1s"}, job.Retry)
	assert.Empty(t, job.Timeout)
	assert.Nil(t, job.OwnerLimits)
	assert.Equal(t, `{"id":9007199254740993}`, compact(t, job.Payload))
	assert.Contains(t, job.Reason, "audit")

	schedule := func() definition.Schedule {
		return decoded[resource.Trigger](sh, "trigger show close default").Schedule
	}
	sh.ok("job edit close --cron", "0 0 12 L * ?")
	assert.Equal(t, definition.Schedule{Cron: "0 0 12 L * ?", Dialect: "quartz", Timezone: "Asia/Tokyo"}, schedule())
	sh.ok("job edit close --every 1h --overlap skip")
	assert.Equal(t, definition.Schedule{Every: "1h", Timezone: "Asia/Tokyo"}, schedule())
	assert.Contains(t, sh.ok("trigger edit close default --timezone UTC --plan", "{every: day, at: 09:00}"), "Every day at 09:00 (UTC)")

	sh.ok("trigger create close second --every 1h")
	assert.Contains(t, sh.refused("job edit close --every 2h"), "belfry trigger edit close")
}

func TestARefusalNamesTheFlag(t *testing.T) {
	sh, _ := online(t)
	complaint := sh.refused("job create a --attempts 0 --max-backoff x --cron @daily --dst-gap maybe")
	for _, flag := range []string{"--attempts", "--max-backoff", "--dst-gap"} {
		assert.Contains(t, complaint, "belfry: "+flag+": ")
	}
	assert.Contains(t, sh.refused("job create a --plan", "{every: week, on: someday, at: 09:00}"), "--plan: on")
	assert.Contains(t, sh.refused("calendar create de --holiday 25.12."), "--holiday: ")
	assert.Contains(t, sh.refused("run list --state done"), "--state: ")
	assert.Contains(t, sh.refused("job show a"), `there is no job "a"`)
}

func TestDeletingNeedsYesWithoutATerminal(t *testing.T) {
	sh, _ := online(t)
	sh.ok("job create a --every 365d")
	sh.ok("trigger create a mine --owner ann --every 365d")
	sh.ok("calendar create de")
	for _, line := range []string{"trigger delete a default", "owner erase ann", "job delete a", "calendar delete de", "dead discard --all"} {
		assert.Contains(t, sh.piping("y\n").refused(line), "--yes")
		sh.ok(line + " --yes")
	}
	for _, list := range []string{"job list", "trigger list", "calendar list", "run list", "dead list", "worker list"} {
		assert.Equal(t, "[]\n", sh.ok(list+" --json"), list)
		assert.Empty(t, sh.ok(list), list)
	}
}

func TestCalendarDatesAreAddedAndRemoved(t *testing.T) {
	sh, _ := online(t)
	sh.ok("calendar create gulf --weekend fri,sat --holiday 2098-01-01 --workday 2098-01-03 --holiday", "2099-05-01 Labour, and rest")
	calendar := decoded[resource.Calendar](sh, "calendar edit gulf --remove 2098-01-01 --ics", writeFile(t, filepath.Join(t.TempDir(), "a.ics"), unityDay))
	assert.Equal(t, definition.Calendar{
		Name: "gulf", Weekend: []string{"fri", "sat"}, Workdays: []string{"2098-01-03"},
		Holidays: []string{"2099-05-01 Labour, and rest", "2099-10-03 Unity Day"},
	}, calendar.Calendar)
	assert.Contains(t, sh.refused("calendar edit gulf --remove 2050"), "2050")
}

func TestResumePrintsTheBackfillThatFillsThePause(t *testing.T) {
	sh, _ := online(t)
	sh.ok("job create tick --owner-min-interval 1s")
	sh.ok("trigger create tick mine --every 1s --owner", "o'brien")
	trigger := []string{"tick", "mine", "--owner", "o'brien"}
	sh.ok("trigger pause --reason maintenance", trigger...)
	assert.Contains(t, sh.ok("trigger pause", trigger...), "already paused")
	paused := time.Now()
	eventually(t, func(c *assert.CollectT) { assert.Greater(c, time.Since(paused), 2*time.Second) })
	assert.Contains(t, sh.ok("job explain tick --owner", "o'brien"), "maintenance")

	resumed := sh.ok("trigger resume", trigger...)
	_, command, found := strings.Cut(resumed, "  belfry ")
	require.True(t, found, resumed)
	command, found = strings.CutSuffix(command, ` --owner 'o'\''brien'`+"\n")
	require.True(t, found, resumed)
	slots := regexp.MustCompile(`passed over (\d+) slots`).FindStringSubmatch(resumed)[1]
	assert.Contains(t, sh.ok(command+" --dry-run --owner", "o'brien"), "Would create "+slots+" runs")
	assert.Contains(t, sh.ok(command+" --owner", "o'brien"), "Created "+slots+" runs; 0 slots already")
	assert.Contains(t, sh.ok(command+" --owner", "o'brien"), "Created 0 runs; "+slots+" slots already")
}

func TestUsersTextSendsNoControlCodes(t *testing.T) {
	sh, _ := online(t)
	const text = "a\x1b[2J\u009b\rb\nforged"
	sh.ok("job create a --every 365d --description", text)
	sh.ok("job pause a --reason", text)
	for _, line := range []string{"job show a", "job show a --json", "trigger show a default", "job explain a", "export", "audit --json"} {
		assert.NotRegexp(t, "[\x1b\u009b\r]|\nforged", sh.ok(line), line)
	}
	assert.Equal(t, text, decoded[resource.Job](sh, "job show a").Description)
}

func TestCompletionOffersStoredNames(t *testing.T) {
	sh, _ := online(t)
	sh.ok("job create billing --every 365d")
	sh.ok("job create rebill")
	assert.Equal(t, "billing\n:4\n", sh.ok("__complete job show bi"))
	assert.Equal(t, "rebill\n:4\n", sh.ok("__complete run list --job r"))
	assert.Equal(t, "default\n:4\n", sh.ok("__complete trigger edit billing", ""))
	assert.Contains(t, sh.ok("completion bash"), "__complete")
}
