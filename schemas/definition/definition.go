// Package definition is the shape of a definition file. The API takes the same
// types, so a job reads alike in YAML, in JSON and in Go.
package definition

import "encoding/json"

// File is one document of a definition file.
type File struct {
	Source    string     `json:"source,omitempty" doc:"Who owns what this file defines, such as a team or a repository."`
	Calendars []Calendar `json:"calendars,omitempty" doc:"Calendars of working days that triggers can refer to."`
	Jobs      []Job      `json:"jobs,omitempty" doc:"The jobs, each with its triggers."`
}

// Job is a named kind of work and its policies. An absent field takes its default.
type Job struct {
	Name        string          `json:"name,omitempty" doc:"Lower-case letters, digits, dot, underscore and hyphen."`
	Description string          `json:"description,omitempty" doc:"What the job is for."`
	Queue       string          `json:"queue,omitempty" doc:"A queue to share with other jobs. Default: one of its own, named after the job."`
	Paused      *bool           `json:"paused,omitempty" doc:"Pause or resume the job. If absent, it stays as it is."`
	Payload     json.RawMessage `json:"payload,omitempty" doc:"JSON for the handler, up to 256 KiB."`

	Timeout     string `json:"timeout,omitempty" doc:"The longest that one attempt may take, or none. Default 1h."`
	Retry       *Retry `json:"retry,omitempty" doc:"How often and how soon a failed attempt is repeated."`
	ExpireAfter string `json:"expire_after,omitempty" doc:"Drop a run that has not started this long after it was due. Default never."`

	Overlap      string `json:"overlap,omitempty" doc:"When a slot comes while a run is live: queue (default), skip, replace or allow."`
	OverlapScope string `json:"overlap_scope,omitempty" doc:"Whose runs count as overlapping: trigger (default) or job."`
	MaxWaiting   *int   `json:"max_waiting,omitempty" doc:"How many slots of one trigger may wait before the oldest is skipped. Default 100."`
	MaxRunning   int    `json:"max_running,omitempty" doc:"How many runs of the job may be with workers at once. Default no limit."`

	Routing string          `json:"routing,omitempty" doc:"Which workers get a run: any (default), single or broadcast."`
	Shards  json.RawMessage `json:"shards,omitempty" doc:"Split each run: a number, the word workers, or a list with a payload for each shard."`
	After   []string        `json:"after,omitempty" doc:"Start once these jobs have succeeded in the same flow. Write name:failed or name:any to await a failure or either."`

	Results   *bool  `json:"results,omitempty" doc:"False for consumers that never report: a run then ends as delivered. Default true."`
	Lead      string `json:"lead,omitempty" doc:"Send each slot this much early, for the worker to hold and start on the dot. Up to 1m."`
	Retention string `json:"retention,omitempty" doc:"How long finished runs are kept, or forever. Default 30d."`

	Notify *Notify `json:"notify,omitempty" doc:"Send alerts, such as {on: [failed, recovered], channel: billing}."`
	Events bool    `json:"events,omitempty" doc:"Publish each finished run to the exchange belfry.events."`

	OwnerLimits *OwnerLimits `json:"owner_limits,omitempty" doc:"Bounds on the triggers of each owner."`

	Triggers []Trigger `json:"triggers,omitempty" doc:"The job's schedules."`
}

// Retry is a retry policy.
type Retry struct {
	Attempts   *int   `json:"attempts,omitempty" doc:"Attempts in all, the first included. Default 5."`
	Backoff    string `json:"backoff,omitempty" doc:"The delay before the second attempt. It doubles each time. Default 10s."`
	MaxBackoff string `json:"max_backoff,omitempty" doc:"The longest delay. Default 10m."`
}

// Notify says which alerts a job raises, and where they go.
type Notify struct {
	On        []string `json:"on,omitempty" doc:"Any of failed (default), recovered, skipped, expired, late and no_worker."`
	Channel   string   `json:"channel,omitempty" doc:"A channel that an admin has made. Default: the one named default."`
	LateAfter string   `json:"late_after,omitempty" doc:"A run is late if it has not started this long after it was due. Default 5m."`
}

// OwnerLimits keep one end user from crowding out the others.
type OwnerLimits struct {
	MaxTriggers *int   `json:"max_triggers,omitempty" doc:"Triggers that one owner may have on this job. Default 100."`
	MinInterval string `json:"min_interval,omitempty" doc:"The least time between a trigger's slots, and between an owner's manual runs. Default 1m."`
}

// Trigger is one schedule of a job. Its job, owner and name identify it.
type Trigger struct {
	Name  string `json:"name,omitempty" doc:"Unique among the job's triggers of the same owner."`
	Owner string `json:"owner,omitempty" doc:"The end user whose schedule this is."`
	Schedule
	Misfire      string          `json:"misfire,omitempty" doc:"After missed slots: once (default, the latest), all or skip."`
	MisfireAfter string          `json:"misfire_after,omitempty" doc:"A slot later than this is missed. Default 1m."`
	MaxRuns      int             `json:"max_runs,omitempty" doc:"Finish after this many runs."`
	Paused       *bool           `json:"paused,omitempty" doc:"Pause or resume the trigger. If absent, it stays as it is."`
	Payload      json.RawMessage `json:"payload,omitempty" doc:"Its top-level keys override those of the job's payload."`
}
