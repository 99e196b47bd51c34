package importer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belfry/belfry/trigger-service/internal/importer"
)

func kubernetes(t require.TestingT, text string) *importer.Result {
	result, err := importer.Kubernetes("k8s.yaml", []byte(text), options)
	require.NoError(t, err)
	return result
}

func cronJob(name, spec string) string {
	return fmt.Sprintf("{kind: CronJob, metadata: {name: %s}, spec: {%s}}\n---\n", name, spec)
}

const manifests = `apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  namespace: billing
  annotations: {kubernetes.io/description: 每日对账}
spec:
  schedule: 0 2 * * *
  timeZone: Asia/Shanghai
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  suspend: yes
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      completions: 3
      parallelism: 3
---
kind: List
items:
  - {kind: ConfigMap, metadata: {name: other}}
  - {apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: plain}, spec: {schedule: "@hourly"}}
`

func TestCronJobsKeepTheirPoliciesAndKubernetesDefaults(t *testing.T) {
	result := kubernetes(t, manifests)
	assertYAML(t, `
- {name: billing.report, description: 每日对账, paused: true, timeout: 10m, retry: {attempts: 1, backoff: 10s, max_backoff: 6m},
   overlap: skip, routing: any, shards: 3,
   triggers: [{name: schedule, cron: 0 2 * * *, dialect: unix, timezone: Asia/Shanghai, dst: {gap: skip, repeat: both},
               misfire: skip, misfire_after: 5m, paused: true}]}
- {name: plain, paused: true, timeout: none, retry: {attempts: 7, backoff: 10s, max_backoff: 6m}, overlap: allow, routing: any,
   triggers: [{name: schedule, cron: "@hourly", dialect: unix, timezone: America/New_York, dst: {gap: skip, repeat: both}, misfire: once}]}`,
		result.Definitions.Jobs)
	assertLosses(t, result)
	assert.Equal(t, "k8s.yaml:22: note: skipped a ConfigMap, which is not a CronJob", result.Remarks[0].String())

	kept := "# Ours.\r\n---\r\n" + strings.ReplaceAll(manifests, "\n", "  # why\r\n") + "---"
	assert.Equal(t, result.Definitions, kubernetes(t, kept).Definitions)
}

func TestZonePrefixesAndIntervals(t *testing.T) {
	result := kubernetes(t, cronJob("prefixed", `schedule: "CRON_TZ=Asia/Tokyo 0 9 * * ?"`)+cronJob("interval", `schedule: "@every 90m"`))
	prefixed := named(t, result, "prefixed").Triggers[0]
	assert.Equal(t, "0 9 * * * Asia/Tokyo", prefixed.Cron+" "+prefixed.Timezone)
	assert.Equal(t, "90m", named(t, result, "interval").Triggers[0].Every)
}

func TestSchedulesFireAsKubernetesParserHasThem(t *testing.T) {
	field := func(t *rapid.T, items ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(items), 1, 2).Draw(t, "items"), ",")
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join([]string{
			field(t, "0", "*/90", "50/5"), field(t, "3", "*/30", "20-23/2"), field(t, "*", "?", "*/1", "*/2", "?/3", "*/40", "1-31", "15"),
			field(t, "*", "?", "feb-Apr", "*/5"), field(t, "*", "?", "*/2", "*/9", "1-5", "sun", "4/2"),
		}, " ")
		theirs, err := cron.ParseStandard("TZ=UTC " + text)
		require.NoError(t, err)
		result := kubernetes(t, cronJob("j", fmt.Sprintf("schedule: %q, timeZone: UTC", text)))
		require.Len(t, result.Definitions.Jobs, 1, result.Remarks)
		want := options.Now
		for _, got := range fires(t, result.Definitions.Jobs[0].Triggers[0], 60) {
			want = theirs.Next(want)
			require.Equal(t, want.Format(time.RFC3339), got.Format(time.RFC3339))
		}
	})
}

func TestWhatACronJobCannotCarryOverIsListedByLine(t *testing.T) {
	const daily = `schedule: "@daily", `
	result := kubernetes(t, cronJob("a", `schedule: "0 0 2 * * *"`)+cronJob("b", "")+cronJob("c", daily+"concurrencyPolicy: forbid")+
		cronJob("d", daily+`startingDeadlineSeconds: "soon"`)+cronJob("e", daily+"jobTemplate: {spec: {podFailurePolicy: {rules: []}}}")+
		cronJob("f", daily+"jobTemplate: {spec: {backoffLimit: 5000}}")+cronJob("", daily)+"{kind: Cronjob, spec: {schedule: x}}\n---\njust text")
	assertLosses(t, result, "^k8s.yaml:1: .*6 fields", "^k8s.yaml:3: .*no spec.schedule", `^k8s.yaml:5: .*"forbid"`, "^k8s.yaml:7: .*spec.startingDeadlineSeconds cannot be a string",
		"^k8s.yaml:9: .*podFailurePolicy", "^k8s.yaml:11: .*attempts", "^k8s.yaml:13: .*metadata.name", `^k8s.yaml:15: .*"Cronjob"`, "^k8s.yaml:17: .*not a Kubernetes object")
	assert.Len(t, result.Definitions.Jobs, 1)
}

func TestALongDeadlineDoesNotReplayAnOutage(t *testing.T) {
	trigger := named(t, kubernetes(t, cronJob("often", `schedule: "*/5 * * * *", startingDeadlineSeconds: 3600`)), "often").Triggers[0]
	assert.Equal(t, "once", trigger.Misfire)
	assert.Empty(t, trigger.MisfireAfter)
}
