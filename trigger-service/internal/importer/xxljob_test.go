package importer_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/trigger-service/internal/importer"
)

// xxlJob imports jobs whose columns differ from those of a plain daily one.
func xxlJob(changes ...importer.Row) *importer.Result {
	tables := importer.Tables{"group": {{"id": "1", "app_name": "Shop"}}}
	for _, change := range changes {
		row := importer.Row{
			"job_group": "1", "job_desc": "对账", "schedule_type": "CRON", "schedule_conf": "0 0 2 ? * 2", "executor_route_strategy": "ROUND",
			"executor_handler": "syncOrders", "glue_type": "BEAN", "trigger_status": "1",
		}
		maps.Copy(row, change)
		tables["info"] = append(tables["info"], row)
	}
	return importer.XXLJob(tables, options)
}

func TestXXLJobsKeepTheirPolicies(t *testing.T) {
	result := xxlJob(importer.Row{"id": "1"}, importer.Row{
		"id": "2", "job_desc": "", "name": "清理", "schedule_type": "FIX_RATE", "schedule_conf": "45", "trigger_next_time": "1798761607000",
		"misfire_strategy": "FIRE_ONCE_NOW", "executor_route_strategy": "SHARDING_BROADCAST", "executor_block_strategy": "COVER_EARLY",
		"executor_timeout": "90", "executor_fail_retry_count": "2", "executor_param": `a=1,"b"`,
	})
	assertLosses(t, result)
	assertYAML(t, `
- {name: shop.sync-orders-1, description: 对账, queue: shop, paused: true, timeout: none, retry: {attempts: 1},
   overlap: queue, overlap_scope: job, routing: any,
   triggers: [{name: schedule, cron: "0 0 2 ? * 2", dialect: quartz, timezone: America/New_York, dst: {gap: skip, repeat: last}, misfire: skip, misfire_after: 5s}]}
- {name: shop.sync-orders-2, description: 清理, queue: shop, paused: true, payload: {param: 'a=1,"b"'}, timeout: 1m30s,
   retry: {attempts: 3, backoff: 10s, max_backoff: 10s}, overlap: replace, overlap_scope: job, routing: broadcast,
   triggers: [{name: schedule, every: 45s, timezone: America/New_York, start: "2027-01-01T00:00:07Z", misfire: once, misfire_after: 5s}]}`,
		result.Definitions.Jobs)
}

func TestAnOldReleaseHasOnlyJobCron(t *testing.T) {
	result := xxlJob(importer.Row{"id": "1", "schedule_type": "", "schedule_conf": "", "job_cron": "0 0 0 * * ? *", "executor_route_strategy": "FIRST"})
	job := named(t, result, "shop")
	assert.Equal(t, "0 0 0 * * ? *", job.Triggers[0].Cron)
	assert.Equal(t, "single", job.Routing)
}

func TestAChildFollowsOneParent(t *testing.T) {
	result := xxlJob(
		importer.Row{"id": "1", "child_jobid": "2, 3,x,1,"},
		importer.Row{"id": "2", "trigger_status": "0", "child_jobid": "3,99"},
		importer.Row{"id": "3", "schedule_type": "NONE", "child_jobid": "1"})
	jobs := result.Definitions.Jobs
	assert.Equal(t, [][]string{nil, {jobs[0].Name}, {jobs[0].Name}}, [][]string{jobs[0].After, jobs[1].After, jobs[2].After})
	assert.NotNil(t, jobs[1].Triggers[0].Paused, "a stopped job's own schedule stays off")
	assert.Empty(t, jobs[2].Triggers)
	assertLosses(t, result, "^job 2 .*child 3, which already follows job 1", "^job 2 .*child 99", "^job 3 .*closes a loop")
}

func TestWhatXXLJobCannotCarryOverIsListedByJob(t *testing.T) {
	result := xxlJob(
		importer.Row{"id": "1", "glue_type": "GLUE_SHELL", "executor_handler": ""},
		importer.Row{"id": "2", "schedule_conf": "0 0 0 1 1 ? 2020"},
		importer.Row{"id": "3", "schedule_type": "FIX_DELAY", "executor_route_strategy": "CUSTOM"})
	assertLosses(t, result, `^job 1 \(对账\): .*GLUE_SHELL`, "^job 2 .*no fire time left", "^job 3 .*CUSTOM", "^job 3 .*FIX_DELAY")
	assert.Len(t, result.Definitions.Jobs, 3)
	assert.NotNil(t, named(t, result, "shop.glue-1").Triggers[0].Paused)
}
