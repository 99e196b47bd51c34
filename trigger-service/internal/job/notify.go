package job

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// DefaultChannel, if there is one, hears of every job's failures and overflows.
const DefaultChannel = "default"

// Notify says what a job's people want to hear of. The zero value is nothing.
type Notify struct {
	On        []schemas.Occasion
	Channel   string
	LateAfter time.Duration
}

// Wants reports whether the job asked for an occasion.
func (n Notify) Wants(occasion schemas.Occasion) bool { return slices.Contains(n.On, occasion) }

func (c *checker) notify(def *definition.Notify, noResults bool) (n Notify) {
	if def == nil {
		return n
	}
	n.Channel = cmp.Or(def.Channel, DefaultChannel)
	c.name("notify.channel", n.Channel)
	for i, word := range def.On {
		field := fmt.Sprintf("notify.on[%d]", i)
		if occasion := choose(c, field, cmp.Or(word, " "), schemas.Occasions...); !n.Wants(occasion) {
			n.On = append(n.On, occasion)
		}
	}
	if len(n.On) == 0 {
		n.On = []schemas.Occasion{schemas.OnFailed}
	}
	if noResults && n.Wants(schemas.OnRecovered) {
		c.Addf("notify.on", "recovered needs results: with results: false Belfry does not learn that a run succeeded")
	}
	n.LateAfter = c.duration("notify.late_after", def.LateAfter, 5*time.Minute, time.Second, 30*day)
	if def.LateAfter != "" && !n.Wants(schemas.OnLate) {
		c.Addf("notify.late_after", "has no effect unless notify.on has late")
	}
	return n
}

// Incident is one thing that someone may need to hear of.
type Incident struct {
	Lane     Lane             `json:"lane"`
	Occasion schemas.Occasion `json:"on"`
	// Overflow marks a skip for max_waiting.
	Overflow bool      `json:"overflow,omitempty"`
	Count    int64     `json:"count"`
	At       time.Time `json:"at"`
	RunID    string    `json:"run_id,omitempty"`
	Trigger  string    `json:"trigger,omitempty"`
	Reason   string    `json:"reason,omitempty"`
}

const (
	maxIncidentReason = 1000
	// How the reasons of two kinds of skip begin and end.
	pausedBy   = "paused by "
	overflowed = " runs were waiting (max_waiting)"
)

// Incident is what the end of a run may have to be reported as. Any success
// of a job that wants recoveries is one, since the run cannot know what came before.
func (r *Run) Incident() (Incident, bool) {
	var occasion schemas.Occasion
	switch r.State {
	case schemas.Succeeded:
		occasion = schemas.OnRecovered
	case schemas.Failed:
		occasion = schemas.OnFailed
	case schemas.Expired:
		occasion = schemas.OnExpired
	case schemas.Skipped:
		if !strings.HasPrefix(r.Reason, pausedBy) {
			occasion = schemas.OnSkipped
		}
	}
	overflow := occasion == schemas.OnSkipped && strings.HasSuffix(r.Reason, overflowed)
	if occasion != schemas.OnFailed && !overflow && !slices.Contains(r.NotifyOn, occasion) {
		return Incident{}, false
	}
	incident := r.incident(occasion, r.Reason, r.EndedAt)
	incident.Overflow = overflow
	return incident, true
}

func (r *Run) incident(occasion schemas.Occasion, reason string, at time.Time) Incident {
	return Incident{
		Lane: r.Lane, Occasion: occasion, Count: max(r.Slots, 1), At: at,
		RunID: r.ID.String(), Trigger: r.Trigger, Reason: wire.Clip(reason, maxIncidentReason),
	}
}

// Late says whether a run had been kept from a worker for too long at the time heard.
// The time before it was stored does not count, so the runs made up after an outage start afresh.
func (r *Run) Late(j *Job, heard time.Time) (Incident, bool) {
	since := latest(latest(r.DueAt, r.CreatedAt), r.ScheduledAt())
	switch {
	case r.State != schemas.Waiting && r.State != schemas.Pending && r.State != schemas.Queued:
		return Incident{}, false
	case !r.StartedAt.IsZero():
		// It was handed back, and has been in its queue only since then.
		since = r.CheckAt
	}
	reason := fmt.Sprintf("still %s more than %s after it was due", r.State, schedule.FormatDuration(j.Notify.LateAfter))
	return r.incident(schemas.OnLate, reason, heard), heard.Sub(since) > j.Notify.LateAfter
}

// Event announces an ended run. Whoever publishes it adds the job's name.
func (r *Run) Event() schemas.Event {
	return schemas.Event{
		Schema: schemas.Version, ID: r.ID.String() + "-" + strconv.Itoa(r.Epoch), RunID: r.ID.String(),
		Trigger: r.Trigger, Owner: r.Owner, Key: r.Key, State: r.State, Reason: r.Reason, Attempt: r.Attempt, Slots: r.Slots,
		ScheduledAt: r.ScheduledAt(), StartedAt: r.StartedAt, EndedAt: r.EndedAt, Payload: r.Payload, Output: r.Output,
	}
}
