package importer_test

import (
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/trigger-service/internal/importer"
	"github.com/belfry/belfry/trigger-service/internal/importer/tables"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// populate has real Quartz write its tables, and returns what it says of their fire times.
func populate(t *testing.T, env *testenv.Env) string {
	require.NoError(t, testenv.Install("default-jdk-headless", "libquartz2-java", "libmariadb-java", "libslf4j-java"))
	u, err := url.Parse(env.DB)
	require.NoError(t, err)
	password, _ := u.User.Password()
	const jars = "/usr/share/java/"
	cmd := exec.CommandContext(t.Context(), "java", "-Dfile.encoding=UTF-8", "-XX:TieredStopAtLevel=1",
		"-cp", jars+"quartz2.jar:"+jars+"mariadb-java-client.jar:"+jars+"slf4j-api.jar:"+jars+"slf4j-nop.jar",
		"testdata/Populate.java", "jdbc:mariadb://"+u.Host+u.Path+"?allowPublicKeyRetrieval=true", u.User.Username(), password)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	require.NoError(t, err)
	return string(output)
}

func TestTablesThatQuartzWrote(t *testing.T) {
	env := testenv.New(t)
	output := populate(t, env)
	db, err := store.OpenForeign(env.DB)
	require.NoError(t, err)
	defer db.Close()
	rows, err := tables.Read(t.Context(), db, "qrtz_", importer.QuartzTables)
	require.NoError(t, err)
	result := importer.Quartz(rows, options)

	t.Run("the fire times agree", func(t *testing.T) {
		const mostFires, horizon = 400, 2125
		jobs := map[string]int{}
		for i, job := range result.Definitions.Jobs {
			jobs[job.Name] = i
		}
		lines := strings.Split(strings.TrimSpace(output), "\n")
		require.Greater(t, len(lines), 40)
		for _, line := range lines {
			words := strings.Fields(line)
			require.Contains(t, jobs, words[0], result.Remarks)
			job := result.Definitions.Jobs[jobs[words[0]]]
			require.Len(t, job.Triggers, 1, "%s: %v", job.Name, result.Remarks)
			want := words[1:]
			got := slices.DeleteFunc(fires(t, job.Triggers[0], mostFires), func(slot time.Time) bool { return slot.Year() >= horizon })
			for i := range min(len(want), len(got)) {
				millis, err := strconv.ParseInt(want[i], 10, 64)
				require.NoError(t, err)
				// Slots are whole seconds, and never early.
				if due := time.Unix((millis+999)/1000, 0).UTC(); !assert.Equal(t, due.String(), got[i].String(), "fire %d of %s", i, job.Name) {
					break
				}
			}
			assert.Equal(t, len(want), len(got), "the number of fires of %s", job.Name)
		}
	})

	t.Run("properties, names, states and misfire instructions", func(t *testing.T) {
		job := named(t, result, "job-")
		assert.Equal(t, "每日对账 (财务.日报, Populate$Plain)", job.Description)
		assert.JSONEq(t, `{"to whom": " 张 a=b: #1 \"q\" C:\\new\n😀"}`, string(job.Payload))
		misfires := map[string]string{}
		for _, trigger := range job.Triggers {
			misfires[trigger.Name] = trigger.Misfire
			assert.Equal(t, trigger.Name == "paused", trigger.Paused != nil, trigger.Name)
			if trigger.Name == "replays" {
				assert.JSONEq(t, `{"region": "eu"}`, string(trigger.Payload))
			}
		}
		assert.Equal(t, map[string]string{"replays": "all", "skips": "skip", "smart": "once", "paused": "once", "simple-smart": "skip", "simple-now": "once"}, misfires)
		assertYAML(t, `{name: by-hand, description: "(byHand, Populate$Plain)", queue: properties, paused: true,
  timeout: none, retry: {attempts: 1}, overlap: allow, routing: any}`, named(t, result, "by-hand"))
		stateful := named(t, result, "stateful")
		assert.Equal(t, []any{"queue", "job", 1}, []any{stateful.Overlap, stateful.OverlapScope, *stateful.MaxWaiting})
	})

	t.Run("what only Java can read is listed, and waits paused", func(t *testing.T) {
		assertLosses(t, result, "^Serialised: job stateful: .*PersistJobData", "trigger too-fast: .*whole number of seconds",
			"trigger trigger-data: .*JOB_DATA", `trigger with-calendar: .*"holidays"`, "job with-data: .*JOB_DATA")
		for _, name := range []string{"trigger-data", "with-calendar", "with-data"} {
			assert.NotNil(t, named(t, result, name).Triggers[0].Paused, name)
		}
	})
}

func TestQuartzTriggersThatWillNotFire(t *testing.T) {
	trigger := func(name, kind, state string) importer.Row {
		return importer.Row{"sched_name": "s", "job_group": "g", "job_name": "j", "trigger_group": "DEFAULT", "trigger_name": name,
			"trigger_type": kind, "trigger_state": state, "start_time": "1600000000000"}
	}
	result := importer.Quartz(importer.Tables{
		"job_details": {{"sched_name": "s", "job_group": "g", "job_name": "j"}},
		"triggers":    {trigger("blob", "BLOB", "WAITING"), trigger("done", "SIMPLE", "COMPLETE"), trigger("overdue", "SIMPLE", "WAITING")},
	}, options)
	assert.Empty(t, named(t, result, "g.j").Triggers)
	assertLosses(t, result, "trigger blob: .*BLOB", "trigger overdue: .*no fire time left")
	assert.Equal(t, "s: trigger done: note: left out, since it has finished", result.Remarks[1].String())
}
