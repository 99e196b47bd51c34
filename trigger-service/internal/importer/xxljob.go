package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/definition"
)

// XXLJobTables are the tables that XXL-JOB is imported from.
var XXLJobTables = []string{"info", "group"}

var (
	xxlRouting = map[string]string{
		"FIRST": "single", "LAST": "single", "FAILOVER": "single", "CONSISTENT_HASH": "single",
		"ROUND": "any", "RANDOM": "any", "LEAST_FREQUENTLY_USED": "any", "LEAST_RECENTLY_USED": "any", "BUSYOVER": "any",
		"SHARDING_BROADCAST": "broadcast",
	}
	xxlOverlap = map[string]string{"DISCARD_LATER": "skip", "COVER_EARLY": "replace"}
	xxlMisfire = map[string]string{"FIRE_ONCE_NOW": "once"}
)

// XXLJob imports the jobs of an XXL-JOB admin. Those of one executor share a queue.
func XXLJob(tables Tables, o Options) *Result {
	b := newBuilder(o)
	apps := map[string]string{}
	for _, group := range tables["group"] {
		apps[group["id"]] = group["app_name"]
	}
	rows := slices.SortedFunc(slices.Values(tables["info"]), func(a, b Row) int { return cmp.Compare(a.number("id"), b.number("id")) })
	positions := map[int64]int{}
	for _, row := range rows {
		if b.addXXLJob(row, cmp.Or(apps[row["job_group"]], "group-"+row["job_group"])) {
			positions[row.number("id")] = len(b.Definitions.Jobs) - 1
		}
	}
	b.linkChildren(rows, positions)
	return &b.Result
}

func xxlTitle(row Row) string { return cmp.Or(row["job_desc"], row["name"]) }

func xxlPlace(row Row) string { return fmt.Sprintf("job %s (%s)", row["id"], xxlTitle(row)) }

func (b *builder) addXXLJob(row Row, app string) bool {
	place, handler := xxlPlace(row), cmp.Or(strings.TrimSpace(row["executor_handler"]), "glue")
	j := newJob(b.names.unique(slug(app+"."+handler+"-"+row["id"], "job")), xxlTitle(row))
	if author := row["author"]; author != "" {
		j.Description += " (" + author + ")"
	}
	j.Queue = slug(app, "executor")
	if param := row["executor_param"]; param != "" {
		j.Payload = wire.MustMarshal(map[string]string{"param": param})
	}
	if timeout := row.number("executor_timeout"); timeout > 0 {
		j.Timeout = seconds(timeout)
	}
	if retries := int(row.number("executor_fail_retry_count")); retries > 0 {
		// The admin looks for failures to retry every ten seconds.
		j.Retry = &definition.Retry{Attempts: new(retries + 1), Backoff: "10s", MaxBackoff: "10s"}
	}
	j.Overlap, j.OverlapScope = cmp.Or(xxlOverlap[row["executor_block_strategy"]], "queue"), "job"
	if routing, known := xxlRouting[row["executor_route_strategy"]]; known {
		j.Routing = routing
	} else {
		b.lose(place, "the route strategy %.50q; any worker gets its runs", row["executor_route_strategy"])
	}
	b.addXXLTrigger(row, &j)
	if glue := cmp.Or(row["glue_type"], "BEAN"); glue != "BEAN" {
		b.lose(place, "its %s source; give it to a worker of %s, whose trigger is paused until then", glue, j.Name)
		hold(&j)
	}
	if row["alarm_email"] != "" {
		b.note(place, "alarm_email is not set up; failures go to the default alert channel")
	}
	return b.addJob(place, j)
}

func (b *builder) addXXLTrigger(row Row, j *definition.Job) {
	t := definition.Trigger{Name: "schedule", Misfire: cmp.Or(xxlMisfire[row["misfire_strategy"]], "skip"), MisfireAfter: "5s"}
	// Releases before 2.3 have only job_cron.
	switch kind := cmp.Or(row["schedule_type"], "CRON"); kind {
	case "NONE":
		return
	case "CRON":
		t.Schedule = quartzCron(cmp.Or(row["schedule_conf"], row["job_cron"]), b.Zone)
	case "FIX_RATE":
		t.Every, t.Timezone = strings.TrimSpace(row["schedule_conf"])+"s", b.Zone
		if next := row.instant("trigger_next_time"); !next.IsZero() {
			t.Start = timestamp(next.Truncate(time.Second))
		}
	default:
		b.lose(xxlPlace(row), "the schedule type %.50q", kind)
		return
	}
	// A stopped job still runs as a child or by hand, so only its trigger stays paused.
	if b.addTrigger(xxlPlace(row), j, t) && row.number("trigger_status") == 0 {
		hold(j)
	}
}

// linkChildren gives each job at most one parent. XXL-JOB runs a child after
// each of its parents, where Belfry would wait for them all.
func (b *builder) linkChildren(rows []Row, positions map[int64]int) {
	jobs, parents := b.Definitions.Jobs, map[int64]int64{}
	for _, row := range rows {
		id, place := row.number("id"), xxlPlace(row)
		for item := range strings.SplitSeq(row["child_jobid"], ",") {
			child, err := strconv.ParseInt(strings.TrimSpace(item), 10, 64)
			from, hasParent := positions[id]
			to, hasChild := positions[child]
			switch first, taken := parents[child]; {
			case strings.TrimSpace(item) == "":
			case err != nil || child == id:
				b.note(place, "the child %.20q is ignored, as XXL-JOB ignores it", item)
			case !hasParent || !hasChild:
				b.lose(place, "its child %d, since one of the two is missing", child)
			case taken:
				b.lose(place, "its child %d, which already follows job %d; a job with several parents would wait for them all, so copy %s under another name with after: [%s]",
					child, first, jobs[to].Name, jobs[from].Name)
			case descends(id, child, parents):
				b.lose(place, "its child %d, which closes a loop", child)
			default:
				parents[child], jobs[to].After = id, []string{jobs[from].Name}
				if jobs[from].Routing == "broadcast" {
					b.note(place, "its child %d runs once, after all shards; XXL-JOB runs it after each", child)
				}
			}
		}
	}
}

func descends(id, ancestor int64, parents map[int64]int64) bool {
	parent, has := parents[id]
	return has && (parent == ancestor || descends(parent, ancestor, parents))
}
