package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

// Trigger is a stored schedule of a job.
type Trigger struct {
	ID      int64
	JobID   int64
	Version int64
	Owner   string
	Name    string
	*Timing
	Payload json.RawMessage
	Pause   *Pause
	// Filed says that a definition file, and not the API, keeps this trigger.
	Filed bool
	Cursor
}

// Cursor is how far a trigger has got. Every slot before NextSlot is accounted for.
type Cursor struct {
	// NextSlot is zero when no slot is left, or while Awaiting.
	NextSlot time.Time
	// DueAt is when to claim NextSlot. It is zero while the trigger sleeps.
	DueAt    time.Time
	LastSlot time.Time
	// LastRun is the last slot whose run went to a worker.
	LastRun time.Time
	// Runs counts towards max_runs.
	Runs int
	// Awaiting says that the next slot follows the end of LastSlot's run.
	Awaiting bool
	// Parked says why the trigger cannot fire.
	Parked string
}

// Misfire says what becomes of slots that were missed.
type Misfire string

const (
	MisfireOnce Misfire = "once"
	MisfireAll  Misfire = "all"
	MisfireSkip Misfire = "skip"
)

// Timing is the part of a trigger that decides its slots. It is immutable, and
// shared by the triggers that have the same Spec.
type Timing struct {
	// Spec is what is stored and compared: the definition with no name, owner, pause or payload.
	Spec string
	// Schedule is nil if Spec no longer loads, and Broken then says why.
	Schedule *schedule.Schedule
	Broken   string

	Calendar     string
	Misfire      Misfire
	MisfireAfter time.Duration
	MaxRuns      int
}

// Calendars are compiled calendars by name.
type Calendars map[string]*schedule.Calendar

const maxSpec = 32 << 10

// CompileTiming checks the fields of a trigger that say when it fires.
func CompileTiming(def definition.Trigger, calendars Calendars) (*Timing, definition.Problems) {
	var c checker
	t := &Timing{
		Calendar:     def.Calendar,
		Misfire:      choose(&c, "misfire", def.Misfire, MisfireOnce, MisfireAll, MisfireSkip),
		MisfireAfter: c.duration("misfire_after", def.MisfireAfter, time.Minute, time.Second, longest),
		MaxRuns:      c.number("max_runs", &def.MaxRuns, 0, 0, 1_000_000_000),
	}
	calendar, known := calendars[def.Calendar]
	if def.Calendar != "" && !known {
		c.Addf("calendar", "there is no calendar %.100q%s", def.Calendar, suggest.Hint(def.Calendar, calendars))
		return t, c.Problems
	}
	compiled, problems := schedule.Compile(def.Schedule, calendar)
	if c.Nest("", problems); len(c.Problems) > 0 {
		return t, c.Problems
	}
	t.Schedule = compiled
	t.Spec = string(wire.MustMarshal(definition.Trigger{
		Schedule: compiled.Definition(), Misfire: def.Misfire, MisfireAfter: def.MisfireAfter, MaxRuns: def.MaxRuns,
	}))
	if len(t.Spec) > maxSpec {
		c.Addf("", "the schedule is %d bytes long; the limit is %d", len(t.Spec), maxSpec)
	}
	return t, c.Problems
}

// LoadTiming rebuilds a timing from its Spec. One that no longer loads is Broken.
func LoadTiming(spec string, calendars Calendars) *Timing {
	var def definition.Trigger
	err := wire.Unmarshal([]byte(spec), &def)
	t, problems := CompileTiming(def, calendars)
	t.Spec = spec
	if err = errors.Join(err, problems.Err()); err != nil {
		t.Schedule, t.Broken = nil, "the stored schedule does not load: "+err.Error()
	}
	return t
}

// SameSchedule reports whether two timings have the same slots, given the same calendar.
func (t *Timing) SameSchedule(other *Timing) bool {
	return t.Spec == other.Spec ||
		t.Schedule != nil && other.Schedule != nil && reflect.DeepEqual(t.Schedule.Definition(), other.Schedule.Definition())
}

// Timings saves compiling one timing again for each trigger that has it.
type Timings map[string]*Timing

func (ts Timings) compile(def definition.Trigger, calendars Calendars) (*Timing, definition.Problems) {
	def.Name, def.Owner, def.Payload, def.Paused = "", "", nil, nil
	key := string(wire.MustMarshal(def))
	if t := ts[key]; t != nil {
		return t, nil
	}
	t, problems := CompileTiming(def, calendars)
	if len(problems) == 0 {
		ts[key] = t
	}
	return t, problems
}

// TriggerName names a trigger in messages.
func TriggerName(job, owner, name string) string {
	if owner == "" {
		return job + "/" + name
	}
	return fmt.Sprintf("%s/%s of %q", job, name, owner)
}

// CompileTrigger checks a whole trigger of job j. The result has no id and no cursor yet.
func CompileTrigger(j *Job, def definition.Trigger, calendars Calendars, timings Timings) (*Trigger, definition.Problems) {
	var c checker
	c.name("name", def.Name)
	c.Nest("", CheckLabel("owner", def.Owner))
	timing, problems := timings.compile(def, calendars)
	c.Nest("", problems)
	payload, problems := CheckOverlay(j.Definition.Payload, def.Payload)
	c.Nest("", problems)
	return &Trigger{JobID: j.ID, Owner: def.Owner, Name: def.Name, Timing: timing, Payload: payload}, c.Problems
}

// Definition is the trigger as a file would give it.
func (t *Trigger) Definition() definition.Trigger {
	var def definition.Trigger
	// A spec that does not decode shows as a parked trigger with no schedule.
	_ = wire.Unmarshal([]byte(t.Spec), &def)
	def.Name, def.Owner, def.Payload = t.Name, t.Owner, t.Payload
	if t.Pause != nil {
		def.Paused = new(true)
	}
	return def
}

// TriggerState is what a trigger is doing, in the words that users see.
type TriggerState string

const (
	TriggerActive   TriggerState = "active"
	TriggerPaused   TriggerState = "paused"
	TriggerFinished TriggerState = "finished"
	TriggerParked   TriggerState = "parked"
)

// State is the state of a trigger of job j.
func (t *Trigger) State(j *Job) TriggerState {
	switch {
	case t.Trouble(j) != "":
		return TriggerParked
	case t.NextSlot.IsZero() && !t.Awaiting:
		return TriggerFinished
	case t.Pause != nil || j.Pause != nil:
		return TriggerPaused
	}
	return TriggerActive
}

// Trouble is why a trigger of job j cannot fire, if it cannot.
func (t *Trigger) Trouble(j *Job) string { return cmp.Or(j.Broken, t.Broken) }
