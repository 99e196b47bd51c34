package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfry/belfry/schemas/definition"
)

// QuartzTables are the tables that Quartz is imported from.
var QuartzTables = []string{"job_details", "triggers", "cron_triggers", "simple_triggers", "simprop_triggers"}

var (
	quartzJobKey     = []string{"sched_name", "job_group", "job_name"}
	quartzTriggerKey = []string{"sched_name", "trigger_group", "trigger_name"}
)

// Quartz imports the jobs of a Quartz job store. Those of one scheduler share a queue, as they shared its threads.
func Quartz(tables Tables, o Options) *Result {
	b := newBuilder(o)
	details := index(slices.Concat(tables["cron_triggers"], tables["simple_triggers"], tables["simprop_triggers"]), quartzTriggerKey...)
	triggers := index(sorted(tables["triggers"], quartzTriggerKey), quartzJobKey...)
	for _, row := range sorted(tables["job_details"], quartzJobKey) {
		var own []Row
		for _, trigger := range triggers[row.key(quartzJobKey...)] {
			whole := maps.Clone(trigger)
			for _, detail := range details[trigger.key(quartzTriggerKey...)] {
				maps.Copy(whole, detail)
			}
			own = append(own, whole)
		}
		b.addQuartzJob(row, own)
	}
	return &b.Result
}

func sorted(rows []Row, by []string) []Row {
	return slices.SortedFunc(slices.Values(rows), func(a, b Row) int { return cmp.Compare(a.key(by...), b.key(by...)) })
}

// quartzName joins the group and name of a job or a trigger.
func quartzName(row Row, of string) string {
	return strings.TrimPrefix(row[of+"_group"]+"."+row[of+"_name"], "DEFAULT.")
}

func (b *builder) addQuartzJob(row Row, triggers []Row) {
	name := quartzName(row, "job")
	place := fmt.Sprintf("%s: job %s", row["sched_name"], name)
	j := newJob(b.names.unique(slug(name, "job")), strings.TrimSpace(fmt.Sprintf("%s (%s, %s)", row["description"], name, row["job_class_name"])))
	j.Queue = slug(row["sched_name"], "quartz")
	var unreadable error
	j.Payload, unreadable = jobData(row["job_data"])

	taken := names{}
	for _, trigger := range triggers {
		b.addQuartzTrigger(&j, trigger, taken)
	}
	if row.flag("is_nonconcurrent") {
		j.Overlap, j.OverlapScope = "queue", "job"
		// A blocked trigger misfires, so at most one of its slots is made up for.
		if !slices.ContainsFunc(j.Triggers, func(t definition.Trigger) bool { return t.Misfire == "all" }) {
			j.MaxWaiting = new(1)
		}
	}
	if unreadable != nil {
		b.lose(place, "%v; write it as the payload of %s, whose triggers are paused until then", unreadable, j.Name)
		hold(&j)
	}
	if row.flag("is_update_data") {
		b.lose(place, "@PersistJobDataAfterExecution; a run cannot change its job's payload, so the worker has to keep that state")
	}
	b.addJob(place, j)
}

func (b *builder) addQuartzTrigger(j *definition.Job, row Row, taken names) {
	name, state := quartzName(row, "trigger"), row["trigger_state"]
	place := fmt.Sprintf("%s: trigger %s", row["sched_name"], name)
	if state == "COMPLETE" || state == "DELETED" {
		b.note(place, "left out, since it has finished")
		return
	}
	q := quartzTrigger{Row: row, builder: b, place: place}
	t, err := q.definition()
	if err != nil {
		b.lose(place, "%v", err)
		return
	}
	t.Name = taken.unique(slug(name, "trigger"))
	held := state == "ERROR" || strings.HasPrefix(state, "PAUSED")
	if t.Payload, err = jobData(row["job_data"]); err != nil {
		b.lose(place, "%v; write it as the payload of %s/%s, which is paused until then", err, j.Name, t.Name)
		held = true
	}
	if calendar := row["calendar_name"]; calendar != "" {
		b.lose(place, "the calendar %q is a serialised Java object; define it for %s/%s, which is paused until then", calendar, j.Name, t.Name)
		held = true
	}
	if held {
		t.Paused = new(true)
	}
	if priority := cmp.Or(row["priority"], "5"); priority != "5" && priority != "0" {
		b.note(place, "priority %s is dropped; Belfry fires all due triggers together", priority)
	}
	// A trigger has no description of its own.
	if b.addTrigger(place, j, t) && (row["description"] != "" || !isASCII(name)) {
		j.Description += strings.TrimRight(fmt.Sprintf("; trigger %s: %s %s", t.Name, name, row["description"]), " ")
	}
}
