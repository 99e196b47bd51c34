package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// cronJob is the part of a Kubernetes CronJob that bears on when and how it runs.
type cronJob struct {
	Metadata struct {
		Name, Namespace string
		Annotations     struct {
			Description string `json:"kubernetes.io/description"`
		}
	}
	Spec struct {
		Schedule, TimeZone, ConcurrencyPolicy string
		StartingDeadlineSeconds               *int64
		Suspend                               yamlSwitch
		JobTemplate                           struct{ Spec kubernetesJob }
	}
}

type kubernetesJob struct {
	Parallelism, Completions, BackoffLimit, BackoffLimitPerIndex *int
	ActiveDeadlineSeconds                                        int64
	Suspend                                                      yamlSwitch
	PodFailurePolicy, SuccessPolicy, MaxFailedIndexes            any
	Template                                                     struct {
		Spec struct{ ActiveDeadlineSeconds int64 }
	}
}

// yamlSwitch also reads yes and no, as kubectl does.
type yamlSwitch bool

func (s *yamlSwitch) UnmarshalJSON(text []byte) error { return deffile.Decode(text, (*bool)(s)).Err() }

// fieldStart is where a Go field's name differs from a manifest's.
var fieldStart = regexp.MustCompile(`\b[A-Z]`)

type manifests struct {
	*builder
	file *deffile.File[json.RawMessage]
	name string
}

// Kubernetes imports the CronJobs of a YAML or JSON file called name.
func Kubernetes(name string, data []byte, o Options) (*Result, error) {
	file, err := deffile.Read[json.RawMessage](name, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	m := manifests{newBuilder(o), file, name}
	for i, document := range file.Documents {
		m.read(fmt.Sprintf("documents[%d]", i), document, "")
	}
	if len(m.Definitions.Jobs) > 0 {
		m.note(name, "pod templates are not part of a definition; run each job's container as a worker")
	}
	return &m.Result, nil
}

func (m manifests) place(path string) string {
	return fmt.Sprint(m.name, ":", m.file.Locate(definition.Problems{{Field: path}}).Faults[0].Line)
}

// read imports one object. The items of a CronJobList need not repeat their kind.
func (m manifests) read(path string, raw json.RawMessage, kind string) {
	var object struct {
		Kind  string
		Items []json.RawMessage
		Spec  struct{ Schedule any }
	}
	err := json.Unmarshal(raw, &object)
	switch kind = cmp.Or(object.Kind, kind); {
	case err != nil || kind == "":
		m.lose(m.place(path), "this is not a Kubernetes object with a kind")
	case strings.HasSuffix(kind, "List"):
		for i, item := range object.Items {
			m.read(fmt.Sprintf("%s.items[%d]", path, i), item, strings.TrimSuffix(kind, "List"))
		}
	case kind != "CronJob" && object.Spec.Schedule != nil:
		m.lose(m.place(path+".kind"), "this has a schedule, but its kind is %.40q and not CronJob", kind)
	case kind != "CronJob":
		m.note(m.place(path+".kind"), "skipped a %.40s, which is not a CronJob", kind)
	default:
		var c cronJob
		err := json.Unmarshal(raw, &c)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s cannot be a %s", fieldStart.ReplaceAllStringFunc(wrong.Field, strings.ToLower), wrong.Value)
		}
		if err == nil && c.Metadata.Name == "" {
			err = errors.New("it has no metadata.name")
		}
		if err != nil {
			m.lose(m.place(path), "the whole CronJob: %v", err)
			return
		}
		m.add(path, c)
	}
}

func (m manifests) add(path string, c cronJob) {
	name, spec := strings.TrimPrefix(c.Metadata.Namespace+"."+c.Metadata.Name, "."), c.Spec
	j := newJob(m.names.unique(slug(name, "cronjob")), c.Metadata.Annotations.Description)
	overlaps := map[string]string{"": "allow", "Allow": "allow", "Forbid": "skip", "Replace": "replace"}
	if j.Overlap = overlaps[spec.ConcurrencyPolicy]; j.Overlap == "" {
		m.lose(m.place(path+".spec.concurrencyPolicy"), "the whole CronJob: concurrencyPolicy %.40q is not Allow, Forbid or Replace", spec.ConcurrencyPolicy)
		return
	}
	t := definition.Trigger{Name: "schedule", Misfire: "once"}
	var err error
	if t.Schedule, err = kubernetesSchedule(spec.Schedule, cmp.Or(spec.TimeZone, m.Zone)); err != nil {
		m.lose(m.place(path+".spec.schedule"), "%v", err)
		return
	}
	if deadline := spec.StartingDeadlineSeconds; deadline != nil {
		m.setDeadline(m.place(path+".spec.startingDeadlineSeconds"), &t, max(*deadline, 1))
	}
	if !m.addTrigger(m.place(path+".spec.schedule"), &j, t) {
		return
	}
	pods := spec.JobTemplate.Spec
	if bool(spec.Suspend || pods.Suspend) || pods.Parallelism != nil && *pods.Parallelism == 0 {
		hold(&j)
	}
	m.setPolicies(path+".spec.jobTemplate.spec.", &j, pods)
	m.addJob(m.place(path), j)
}

// setDeadline keeps to Kubernetes in starting only the latest missed slot, where misfire_after would start all within it.
func (m manifests) setDeadline(place string, t *definition.Trigger, deadline int64) {
	if timing, problems := job.CompileTiming(*t, nil); len(problems) == 0 && float64(deadline) > timing.MinGap(m.Now).Seconds() {
		m.note(place, "the deadline spans more than one slot, so after an outage the latest missed slot runs, however late")
		return
	}
	t.Misfire, t.MisfireAfter = "skip", seconds(deadline)
}

func (m manifests) setPolicies(path string, j *definition.Job, spec kubernetesJob) {
	retries := *cmp.Or(spec.BackoffLimitPerIndex, spec.BackoffLimit, new(6))
	j.Retry = &definition.Retry{Attempts: new(retries + 1), Backoff: "10s", MaxBackoff: "6m"}

	whole, each := spec.ActiveDeadlineSeconds, spec.Template.Spec.ActiveDeadlineSeconds
	if limit := min(cmp.Or(whole, each), cmp.Or(each, whole)); limit != 0 {
		j.Timeout = seconds(limit)
	}
	if whole != 0 && retries > 0 {
		m.note(m.place(path+"activeDeadlineSeconds"), "activeDeadlineSeconds bounds all attempts together, and timeout bounds each")
	}
	parallel := *cmp.Or(spec.Parallelism, new(1))
	if pods := *cmp.Or(spec.Completions, &parallel); pods > 1 {
		if j.Shards = []byte(strconv.Itoa(pods)); parallel < pods {
			m.note(m.place(path+"parallelism"), "the %d completions are shards; give the workers a concurrency of %d in all to keep the parallelism", pods, parallel)
		}
	}
	for _, policy := range []struct {
		field string
		value any
	}{{"podFailurePolicy", spec.PodFailurePolicy}, {"successPolicy", spec.SuccessPolicy}, {"maxFailedIndexes", spec.MaxFailedIndexes}} {
		if policy.value != nil {
			m.lose(m.place(path+policy.field), "%s; the worker has to decide what counts as a failure", policy.field)
		}
	}
}

// kubernetesSchedule reads a schedule as robfig/cron does, which follows the wall clock through its changes.
func kubernetesSchedule(text, zone string) (s definition.Schedule, err error) {
	fields := strings.Fields(text)
	if len(fields) > 1 && (strings.HasPrefix(fields[0], "TZ=") || strings.HasPrefix(fields[0], "CRON_TZ=")) {
		_, zone, _ = strings.Cut(fields[0], "=")
		fields = fields[1:]
	}
	s = definition.Schedule{Cron: strings.Join(fields, " "), Dialect: "unix", Timezone: zone, DST: &definition.DST{Gap: "skip", Repeat: "both"}}
	switch {
	case len(fields) == 0:
		err = errors.New("the CronJob has no spec.schedule")
	case len(fields) == 2 && fields[0] == "@every":
		s = definition.Schedule{Every: fields[1], Timezone: zone}
	case len(fields) == len(cronFields):
		rewriteItems(fields, func(_ cronField, item string) string { return strings.Replace(item, "?", "*", 1) })
		keepDayRule(fields)
		s.Cron, err = unixCron(fields)
	}
	return s, err
}

// keepDayRule spells out the day fields where the dialects differ. In Kubernetes
// either may match unless one lists a bare *, so */2 restricts a field as 1-31/2 does.
func keepDayRule(fields []string) {
	days := []int{dayField, weekdayField}
	for _, i := range days {
		if items := strings.Split(fields[i], ","); slices.Contains(items, "*") || slices.Contains(items, "*/1") {
			fields[i] = "*"
			return
		}
	}
	for _, i := range days {
		fields[i] = strings.ReplaceAll(fields[i], "*", fmt.Sprint(cronFields[i].first, "-", cronFields[i].last))
	}
}
