package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
)

func TestACrontabIsImportedAppliedResumedAndRun(t *testing.T) {
	sh, site := online(t)
	home := t.TempDir()
	workerFile := filepath.Join(home, "worker.yaml")
	const tab = "WHO='${you}'\n@reboot start\n@yearly { echo $WHO; cat; } > out.txt%one%two\n@yearly true\n"
	definitions, remarks := sh.piping(tab).exits(1, "import crontab - --tz Europe/Berlin --worker-file", workerFile)
	assert.Regexp(t, `^stdin:2: not carried over: @reboot.*\nbelfry: printed 2 paused jobs, but could not carry over 1 thing\n$`, remarks)
	info, err := os.Stat(workerFile)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	sh.piping(definitions).ok("apply -f -")
	sh.ok("job create other --paused")
	limited := site.As(resource.NewToken{Name: "team", Role: "operator", Jobs: "crontab.true-*"})
	outcome, err := limited.ResumeSource(t.Context(), "crontab")
	require.NoError(t, err)
	assert.Equal(t, 1, outcome.Jobs, "a token reaches only its own jobs")
	assert.Equal(t, "Resumed 1 job of source crontab.\n", sh.ok("job resume --source crontab"))
	jobs := decoded[[]resource.Job](sh, "job list")
	assert.Equal(t, []string{"active", "active", "paused"}, []string{jobs[0].State, jobs[1].State, jobs[2].State})

	sh.with("HOME", home).background("work -f", workerFile)
	sh.ok("job run --wait --payload {}", jobs[0].Name)
	written, err := os.ReadFile(filepath.Join(home, "out.txt"))
	require.NoError(t, err)
	assert.Equal(t, "${you}\none\ntwo\n", string(written))

	assert.Equal(t, 2, decoded[resource.Outcome](sh, "job pause --source crontab").Jobs)
	assert.Equal(t, "paused", decoded[resource.Job](sh, "job show", jobs[1].Name).State)
	assert.Contains(t, sh.refused("job resume --source cronab"), `did you mean "crontab"`)
	assert.Contains(t, sh.refused("job resume"), "JOB is missing")
}

func TestACommandThatHangsLeavesRoomForTheRest(t *testing.T) {
	sh, site := online(t)
	workerFile := filepath.Join(t.TempDir(), "worker.yaml")
	sh.piping(sh.piping("@yearly /bin/sleep 600\n@yearly true").ok("import crontab - --tz UTC --worker-file", workerFile)).ok("apply -f -")
	sh.ok("job resume --source crontab")
	jobs := decoded[[]resource.Job](sh, "job list")
	sh.with("HOME", "/").background("work --grace 0s -f", workerFile)
	for range 25 {
		site.Start(jobs[0].Name, resource.Start{})
	}
	site.AwaitRuns(10, resource.RunQuery{State: "running"})
	site.Await(site.Start(jobs[1].Name, resource.Start{}), schemas.Succeeded)
}

func TestXXLJobsTablesAreImportedAndApplied(t *testing.T) {
	sh, site := online(t)
	old := testenv.New(t)
	for _, statement := range []string{
		"CREATE TABLE xxl_job_group (id INT, app_name TEXT, access_token TEXT)",
		"INSERT INTO xxl_job_group VALUES (1, 'shop', 's3cret')",
		`CREATE TABLE xxl_job_info (id INT, job_group INT, job_desc TEXT, schedule_type TEXT, schedule_conf TEXT, executor_route_strategy TEXT,
			executor_handler TEXT, child_jobid TEXT, trigger_status TINYINT, add_time DATETIME) CHARSET utf8mb4`,
		`INSERT INTO xxl_job_info VALUES (1, 1, '每日对账', 'CRON', '0 0 2 1 1 ?', 'ROUND', 'parent', '2', 1, NOW()),
			(2, 1, '通知', 'CRON', '* * * * * ?', 'SHARDING_BROADCAST', 'child', NULL, 0, NULL)`,
	} {
		_, err := old.SQL.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	definitions := sh.ok("import xxl-job --tz Asia/Shanghai", old.DB)
	assert.Contains(t, definitions, "description: 每日对账")
	assert.NotContains(t, definitions, "s3cret")
	sh.piping(definitions).ok("apply -f -")
	sh.ok("job resume --source xxl-job")
	sh.piping("{queue: shop, jobs: [{name: shop.parent-1, command: 'true'}, {name: shop.child-2, command: 'true'}]}").background("work -f -")
	sh.ok("job run shop.parent-1 --wait")
	children := site.AwaitRuns(1, resource.RunQuery{Job: "shop.child-2", State: "succeeded"})
	assert.Equal(t, "dependent", children[0].Cause, "a stopped job runs only as a child")

	assert.Contains(t, sh.refused("import quartz --tz UTC", old.DB), `no table "QRTZ_job_details"`)
}

func TestAnImportRefusesWrongUsage(t *testing.T) {
	sh := shell{t: t}
	tab := writeFile(t, filepath.Join(t.TempDir(), "tab"), "@daily true")
	for want, args := range map[string][]string{
		"pass --tz":         {"crontab", tab},
		"Europe/Berlin":     {"crontab", tab, "--tz", "Europe/Berln"},
		"a file of its own": {"crontab", tab, "--tz", "UTC", "--worker-file", tab},
		"no such file":      {"k8s", tab + ".gone", "--tz", "UTC"},
		tab + ":1:":         {"k8s", tab, "--tz", "UTC"},
		"mysql://user":      {"quartz", "jdbc:mysql://127.0.0.1/app", "--tz", "UTC"},
	} {
		assert.Contains(t, sh.refused("import", args...), want)
	}
}

func TestAWorkerFileServesCommandsAndCalls(t *testing.T) {
	sh, site := online(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ok" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, "%q", r.Header.Get("Authorization"))
	}))
	defer server.Close()
	const call = `{name: %s, http: {url: "%s/%[1]s", headers: {Authorization: "Bearer ${KEY}"}}}`
	sh.with("KEY", "s3cret").piping(fmt.Sprintf(`jobs: [%s, %s, {name: hopeless, command: [sh, -c, exit 65]}, {name: flaky, command: "false"}]`,
		fmt.Sprintf(call, "ok", server.URL), fmt.Sprintf(call, "denied", server.URL))).background("work -f -")
	run := func(job string, state schemas.State) resource.Run {
		sh.ok("job create --attempts 2 --backoff 0s", job)
		return site.Await(site.Start(job, resource.Start{}), state)
	}
	assert.JSONEq(t, `"Bearer s3cret"`, string(run("ok", schemas.Succeeded).Output))
	denied := run("denied", schemas.Failed)
	assert.Equal(t, []any{1, `HTTP 403 Forbidden: "Bearer ***"`}, []any{denied.Attempt, denied.Reason})
	assert.Equal(t, 1, run("hopeless", schemas.Failed).Attempt)
	assert.Equal(t, 2, run("flaky", schemas.Failed).Attempt)
}

func TestMistakesInAWorkerFileAreNamedByLine(t *testing.T) {
	sh := shell{t: t}.with("BELFRY_AMQP", "never reached")
	for jobs, want := range map[string]string{
		"{name: a, comand: x}":                                 `stdin:2: jobs[0]: unknown field "comand"; did you mean "command"?`,
		"{name: a}":                                            "stdin:2: jobs[0]: needs a command or http",
		"{name: A, command: sh}":                               "stdin:2: jobs[0].name: ",
		"{name: a, command: sh, http: {url: x}}":               "stdin:2: jobs[0].http: cannot be combined",
		"{name: a, command: sh -c true}":                       "stdin:2: jobs[0].command: there is no such program; list",
		"{name: a, command: sh, user: no-such-user}":           "stdin:2: jobs[0]: user: unknown user",
		"{name: a, command: sh, concurrency: 0}":               "stdin:2: jobs[0].concurrency: 0 is out of range",
		"{name: a, http: {url: '${HOOK}'}}":                    "stdin:2: jobs[0].http.url: the environment variable HOOK is not set",
		"{name: a, command: sh, env: {A: '${B:-c}'}}":          "stdin:2: jobs[0].env.A: a variable is written ${NAME}",
		"{name: a, http: {url: 'file:///etc'}}":                "stdin:2: jobs[0].http: the URL is not",
		"{name: a, command: sh}|{name: a, command: sh}":        `stdin:3: jobs[1].name: the job "a" is also on line 2`,
		"{name: a, concurrency: 1}|{queue: a, concurrency: 2}": "it is 2 here and 1 on line 2",
	} {
		assert.Contains(t, sh.piping("jobs:\n- "+strings.ReplaceAll(jobs, "|", "\n- ")).refused("work -f -"), want)
	}
	assert.Contains(t, sh.refused("work -f -"), "lists no jobs")
	assert.Contains(t, sh.refused("work -f - --job a"), "-f takes no")
}
