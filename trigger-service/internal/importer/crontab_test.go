package importer_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belfry/belfry/trigger-service/internal/importer"
)

func crontab(t require.TestingT, text string, system bool) *importer.Result {
	result, err := importer.Crontab("tab", []byte(text), system, options)
	require.NoError(t, err)
	return result
}

func TestACrontabBecomesPausedJobsAndAWorkerFile(t *testing.T) {
	result := crontab(t, `SHELL=/bin/bash
GREETING = " hello ${USER} "
30 2 * * 1-5 /opt/backup.sh --password hunter2 --day $(date +\%F)%first%100\% done
`, false)
	assertLosses(t, result)
	name := result.Definitions.Jobs[0].Name
	assert.Regexp(t, `^old\.backup-[0-9a-f]{6}$`, name)
	assertYAML(t, `
source: old
jobs:
  - {name: `+name+`, description: /opt/backup.sh, queue: old, paused: true, timeout: none, retry: {attempts: 1},
     expire_after: 10m, overlap: allow, max_running: 10, routing: any,
     triggers: [{name: cron, cron: "30 2 * * 1-5", dialect: unix, timezone: America/New_York, misfire: skip, misfire_after: 1m}]}`, result.Definitions)
	assertYAML(t, `
queue: old
concurrency: 10
jobs:
  - name: `+name+`
    command: [/bin/bash, -c, "/opt/backup.sh --password hunter2 --day $(date +%F)"]
    stdin: "first\n100% done\n"
    dir: ${HOME}
    env: {SHELL: /bin/bash, GREETING: " hello $${USER} "}`, result.Worker)
}

func TestACrontabReadsTheSameHoweverItIsKept(t *testing.T) {
	const clean = "A=b c\n0 2 * * * /bin/first  x\n@daily /bin/second # a remark for the shell\n"
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"no final newline": strings.TrimSpace(clean),
		"byte order mark":  "\ufeff" + clean,
		"comments":         "# m h dom mon dow\n\n  # caf\xe9\n" + clean + "\n#0 3 * * * /bin/retired\n",
		"blanks and tabs":  "  A = 'b c' \n\t0\t2  *\t* *\t\t/bin/first  x \n @daily\t/bin/second # a remark for the shell",
	} {
		assert.Equal(t, crontab(t, clean, false), crontab(t, text, false), name)
	}
}

func TestCronsOwnReadingOfTheTimeFields(t *testing.T) {
	for line, want := range map[string]string{
		"*/90 */25 * * *":     `^\*/60 \*/24 \* \* \*$`,
		"0 0 */2 * mon":       `^0 0 \*/2 \* mon$`,
		"0 0 * JAN-mar fri-0": `^0 0 \* JAN-mar fri-0$`,
		"-5 4 * * 7":          `^5 4 \* \* 7$`,
		"10~12 ~3 * * *":      `^1[0-2] [0-3] \* \* \*$`,
		"@weekly":             `^@weekly$`,
	} {
		assert.Regexp(t, want, named(t, crontab(t, line+" true", false), "old.true").Triggers[0].Cron)
	}
}

func TestVariablesApplyToLaterEntries(t *testing.T) {
	result := crontab(t, "@daily a\nCRON_TZ=Asia/Tokyo\nRANDOM_DELAY=5\nHOME=/srv\nMAILTO=ops@example.com\n@daily b\n", false)
	before, after := named(t, result, "old.a").Triggers[0], named(t, result, "old.b").Triggers[0]
	assert.Equal(t, []string{"America/New_York", "", "Asia/Tokyo", "5m"}, []string{before.Timezone, before.Jitter, after.Timezone, after.Jitter})
	assert.Empty(t, result.Worker.Jobs[0].Env)
	assert.Equal(t, "/srv", result.Worker.Jobs[1].Dir)
	assertLosses(t, result)
	assert.Contains(t, result.Remarks[1].String(), "tab:5: note: output is not mailed")
}

func TestJobsAreNamedAfterTheirPrograms(t *testing.T) {
	for command, want := range map[string]string{
		"cd /srv/app && ./manage.py clearsessions":                   `^old\.manage-\w{6} ./manage.py$`,
		"PASS='a secret b' nice -n 5 flock /run/x.lock sendReport":   `^old\.send-report-\w{6} sendReport$`,
		"test -x /usr/sbin/anacron || { cd / && run-parts /etc/x; }": `^old\.run-parts-\w{6} run-parts$`,
		"/usr/bin/php8.2 /var/www/cron.php > /dev/null 2>&1":         `^old\.cron-\w{6} /var/www/cron.php$`,
		"${BIN}/sync.sh --token abc123":                              `^old\.command-\w{6} command$`,
		`"$HOME/bin/sync.sh" hunter2`:                                `^old\.command-\w{6} command$`,
		"/opt/备份.sh":                                                 `^old\.\w{6}-\w{6} /opt/备份.sh$`,
		"/" + strings.Repeat("long", 60):                             `^old\.(long)+-\w{6} `,
	} {
		job := named(t, crontab(t, "@daily "+command, false), "old")
		assert.Regexp(t, want, job.Name+" "+job.Description)
	}
	twice := crontab(t, "@daily x\n@daily x", false).Definitions.Jobs
	assert.Equal(t, twice[0].Name+"-2", twice[1].Name)
}

func TestASystemCrontabKeepsItsUsers(t *testing.T) {
	result := crontab(t, "17 * * * *\twww-data  -n php cron.php\n@daily /bin/no-user\n", true)
	assertYAML(t, `[{name: `+result.Definitions.Jobs[0].Name+`, command: [/bin/sh, -c, php cron.php], stdin: "", user: www-data}]`, result.Worker.Jobs)
	assertLosses(t, result, "^tab:2: .*leave out --system")
}

func TestWhatACrontabCannotCarryOverIsListedByLine(t *testing.T) {
	result := crontab(t, `@reboot start
0 22-2 * * * night
61 * * * * bad
0 0 31 2 * never
0 2 * * *
0 0 2 * * * seconds
0 2 * * * root /bin/system
words
@daily caf`+"\xe9"+`
@hourly (daemon &)
@daily fine && well 2>&1
CRON_TZ=Mars/Olympus
@daily far`, false)
	assertLosses(t, result, "^tab:1: .*@reboot", "^tab:2: .*22-2 runs backwards", `^tab:3: .*minute "61"`, "^tab:4: .*never fires", "^tab:5: .*no command",
		"^tab:6: .*more than five", "^tab:7: .*pass --system", "^tab:8: .*neither", "^tab:9: .*UTF-8", "^tab:10: .*background", "^tab:13: .*Mars/Olympus")
	assert.Len(t, result.Definitions.Jobs, 2)
	assert.Len(t, result.Worker.Jobs, 2)

	assertLosses(t, crontab(t, "# Old Mac line ends\r@daily hidden\r", false), "^tab:1: .*carriage return")
	assertLosses(t, crontab(t, "0 \u00a0 * * * pasted", false), "^tab:1: .*no-break space")
}

func TestEveryEntryBecomesAJobOrALoss(t *testing.T) {
	field := rapid.StringMatching(`(\*|[0-9]{1,2}|mon|~)([-,/~][0-9]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.SliceOfN(field, 4, 6).Draw(t, "fields")
		result := crontab(t, strings.Join(fields, " ")+" "+rapid.StringMatching(`[a-z%\\ '"=$]{0,12}`).Draw(t, "command"), rapid.Bool().Draw(t, "system"))
		if assignment := fields[0][0] == 'm'; !assignment {
			assert.Equal(t, 1, len(result.Definitions.Jobs)+result.Losses())
		}
	})
}

func TestACommandThatMightBeCutShortIsHeldOrWaitedFor(t *testing.T) {
	for command, held := range map[string]bool{
		"a &": true, "a & b": true, "a & # why": true, "a &>/dev/null &": true,
		"a & b & wait": false, "setsid a &": false, "a && b 2>&1": false, `curl 'x?a&b' y?c\&d`: false, "a # R&D": false, "a &>/dev/null": false,
	} {
		result := crontab(t, "@daily "+command, false)
		assert.Equal(t, held, result.Definitions.Jobs[0].Triggers[0].Paused != nil, command)
		assert.Equal(t, held, result.Losses() == 1, command)
	}

	done := filepath.Join(t.TempDir(), "done")
	command := crontab(t, "@daily (sleep 0.2; touch "+done+") &>/dev/null", false).Worker.Jobs[0].Command
	require.NoError(t, exec.CommandContext(t.Context(), command[0], command[1:]...).Run())
	assert.FileExists(t, done)
}
