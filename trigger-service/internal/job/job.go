// Package job holds every decision Belfry makes about jobs, triggers and runs.
// It has no clock and no I/O: callers pass in the time and store the result.
package job

import (
	"cmp"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// Job is a stored job. Values are shared through a cache, so a change makes a copy.
type Job struct {
	ID      int64
	Version int64
	// Definition has no triggers and no paused field.
	Definition definition.Job
	Policy
	Source string
	Pause  *Pause
	// Dependents names the jobs that come directly after this one.
	Dependents []string
	// Deleted jobs stay, so that their history keeps its name.
	Deleted bool
	// Broken says why the stored definition no longer loads.
	Broken string
}

// Pause says who stopped a job or trigger, and why.
type Pause struct {
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at"`
}

func (p *Pause) String() string {
	if p.Reason == "" {
		return pausedBy + p.By
	}
	return pausedBy + p.By + ": " + p.Reason
}

// Overlap says what a slot does while an earlier run is live.
type Overlap string

const (
	OverlapQueue   Overlap = "queue"
	OverlapSkip    Overlap = "skip"
	OverlapReplace Overlap = "replace"
	OverlapAllow   Overlap = "allow"
)

// Policy is a job's definition with its defaults filled in. A zero limit is no limit.
type Policy struct {
	Name        string
	Queue       string
	Timeout     time.Duration
	Retry       schemas.Retry
	ExpireAfter time.Duration

	Overlap Overlap
	// JobScope makes the runs of all triggers overlap one another.
	JobScope   bool
	MaxWaiting int
	MaxRunning int

	Routing Routing
	Shards  Shards
	Parents []Parent

	NoResults bool
	Lead      time.Duration
	Retention time.Duration

	Notify Notify

	MaxOwnerTriggers int
	MinOwnerInterval time.Duration
}

// JobWide reports whether starting a run depends on the runs of other triggers.
func (p *Policy) JobWide() bool { return p.MaxRunning > 0 || p.JobScope && p.Overlap != OverlapAllow }

const (
	day     = 24 * time.Hour
	longest = 3650 * day
	// MaxDescription is the longest description, in characters.
	MaxDescription = 1000
)

// Compile checks a job's own fields, leaving its triggers aside, and fills in the defaults.
func Compile(def definition.Job) (*Job, definition.Problems) {
	var c checker
	c.name("name", def.Name)
	if def.Queue != "" {
		c.name("queue", def.Queue)
	}
	c.text("description", def.Description, MaxDescription)
	def.Payload = c.payload("payload", def.Payload)
	def.Triggers, def.Paused = nil, nil

	limits := cmp.Or(def.OwnerLimits, &definition.OwnerLimits{})
	p := Policy{
		Name:        def.Name,
		Queue:       cmp.Or(def.Queue, def.Name),
		Timeout:     c.limit("timeout", def.Timeout, time.Hour, "none"),
		Retry:       c.retry(cmp.Or(def.Retry, &definition.Retry{})),
		ExpireAfter: c.limit("expire_after", def.ExpireAfter, 0, "never"),
		Overlap:     choose(&c, "overlap", def.Overlap, OverlapQueue, OverlapSkip, OverlapReplace, OverlapAllow),
		JobScope:    choose(&c, "overlap_scope", def.OverlapScope, "trigger", "job") == "job",
		MaxWaiting:  c.number("max_waiting", def.MaxWaiting, 100, 1, 10_000),
		MaxRunning:  c.number("max_running", &def.MaxRunning, 0, 0, 100_000),
		NoResults:   def.Results != nil && !*def.Results,
		Lead:        c.duration("lead", def.Lead, 0, 0, MaxLead),
		Retention:   c.limit("retention", def.Retention, 30*day, "forever"),

		MaxOwnerTriggers: c.number("owner_limits.max_triggers", limits.MaxTriggers, 100, 1, 10_000),
		MinOwnerInterval: c.duration("owner_limits.min_interval", limits.MinInterval, time.Minute, 0, 365*day),
	}
	p.Parents = c.parents(def.After)
	c.spread(&def, &p)
	p.Notify = c.notify(def.Notify, p.NoResults)
	if p.NoResults {
		const why = "needs results: with results: false Belfry does not learn when a run ends"
		if def.Overlap != "" && p.Overlap != OverlapAllow {
			c.Addf("overlap", "%s %s", p.Overlap, why)
		}
		if p.MaxRunning > 0 {
			c.Addf("max_running", why)
		}
		if p.Lead > 0 {
			c.Addf("lead", "needs results: only the worker kit holds a task until its time")
		}
		p.Overlap = OverlapAllow
	}
	return &Job{Definition: def, Policy: p}, c.Problems
}

func (c *checker) retry(def *definition.Retry) schemas.Retry {
	backoff := c.duration("retry.backoff", def.Backoff, 0, 0, 30*day)
	ceiling := c.duration("retry.max_backoff", def.MaxBackoff, max(10*time.Minute, backoff), 0, 30*day)
	if def.Backoff == "" {
		backoff = min(10*time.Second, ceiling)
	}
	if ceiling < backoff {
		c.Addf("retry.max_backoff", "%s is shorter than backoff, %s", def.MaxBackoff, def.Backoff)
	}
	return schemas.Retry{
		Attempts:     c.number("retry.attempts", def.Attempts, 5, 1, 1000),
		BackoffMS:    backoff.Milliseconds(),
		MaxBackoffMS: ceiling.Milliseconds(),
	}
}

// Load rebuilds a job from what Spec stored. One that no longer loads is Broken.
func Load(name string, spec []byte) *Job {
	var def definition.Job
	err := wire.Unmarshal(spec, &def)
	def.Name = name
	j, problems := Compile(def)
	if err = cmp.Or(err, problems.Err()); err != nil {
		j.Broken = "the job's stored definition does not load: " + err.Error()
	}
	return j
}

// Written is the job as a file would give it, without its triggers.
func (j *Job) Written() definition.Job {
	def := j.Definition
	if j.Pause != nil {
		def.Paused = new(true)
	}
	return def
}

// Effective spells out the policies in force, defaults included.
func (j *Job) Effective() definition.Job {
	limit := func(d time.Duration, unlimited string) string {
		if d == 0 {
			return unlimited
		}
		return schedule.FormatDuration(d)
	}
	millis := func(ms int64) string { return schedule.FormatDuration(time.Duration(ms) * time.Millisecond) }
	return definition.Job{
		Name: j.Name, Queue: j.Queue, Timeout: limit(j.Timeout, "none"), ExpireAfter: limit(j.ExpireAfter, "never"),
		Retry:   &definition.Retry{Attempts: new(j.Retry.Attempts), Backoff: millis(j.Retry.BackoffMS), MaxBackoff: millis(j.Retry.MaxBackoffMS)},
		Overlap: string(j.Overlap), OverlapScope: cmp.Or(j.Definition.OverlapScope, "trigger"), MaxWaiting: new(j.MaxWaiting), MaxRunning: j.MaxRunning,
		Routing: string(j.Routing), Shards: j.Definition.Shards, After: j.Definition.After,
		Results: new(!j.NoResults), Lead: limit(j.Lead, ""), Retention: limit(j.Retention, "forever"),
		Notify: j.Definition.Notify, Events: j.Definition.Events,
		OwnerLimits: &definition.OwnerLimits{MaxTriggers: new(j.MaxOwnerTriggers), MinInterval: schedule.FormatDuration(j.MinOwnerInterval)},
	}
}

// Spec is the definition as it is stored and compared.
func (j *Job) Spec() []byte { return wire.MustMarshal(j.Definition) }
