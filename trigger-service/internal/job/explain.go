package job

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// Facts are what is known about one moment of one trigger.
type Facts struct {
	Job     *Job
	Trigger *Trigger
	At, Now time.Time
	// Run is the run or skip record that covers At, if there is one.
	Run *Run
	// Active holds the runs that a waiting Run may be behind.
	Active []Turn
	// Workers counts the live workers that handle the job.
	Workers int
}

// Covers reports whether the run, or skip record, stands for a slot at this time.
func (r *Run) Covers(at time.Time) bool {
	return !at.Before(r.ScheduledAt()) && !at.After(latest(r.ScheduledAt(), r.LastSlot))
}

func (t *Trigger) zone() *time.Location {
	if t.Schedule == nil {
		return time.UTC
	}
	return t.Schedule.Location()
}

// SlotBefore is the schedule's last slot at or before a time, within ten years.
func (t *Trigger) SlotBefore(at time.Time) time.Time {
	for _, reach := range []time.Duration{time.Hour, 32 * day, longest} {
		if count, last := t.Schedule.Span(at.Add(-reach), at); count > 0 {
			return last
		}
	}
	return time.Time{}
}

// Moment reads the time that someone asks about, in the trigger's zone. A time of
// day means its last occurrence, and none means the trigger's latest slot.
func (t *Trigger) Moment(text string, now time.Time) (time.Time, error) {
	switch {
	case text != "":
	case t.Schedule == nil || t.Schedule.AfterFinish():
		return cmp.Or(t.LastSlot, t.NextSlot, now), nil
	default:
		return cmp.Or(t.SlotBefore(now), t.NextSlot, now), nil
	}
	today := now.In(t.zone())
	at, err := schedule.ParseTime(today.Format(time.DateOnly)+" "+text, t.zone())
	if err != nil {
		at, err = schedule.ParseTime(text, t.zone())
	} else if at.After(now) {
		at, err = schedule.ParseTime(today.AddDate(0, 0, -1).Format(time.DateOnly)+" "+text, t.zone())
	}
	// Someone who says 02:00 means the slot at 02:00:30 too.
	if err == nil && t.Schedule != nil && !t.Schedule.AfterFinish() && at.Second() == 0 {
		if slot, ok := t.Schedule.Next(at.Add(-time.Second)); ok && slot.Sub(at) < time.Minute {
			at = slot
		}
	}
	return at, err
}

// Explain says in a sentence what became of the moment.
func (f Facts) Explain() string {
	t, at := f.Trigger, f.clock(f.At)
	var whyNot string
	if t.Schedule != nil && !t.Schedule.AfterFinish() {
		whyNot = t.Schedule.WhyNot(f.At)
	}
	passed := !t.NextSlot.IsZero() && !f.At.Before(t.NextSlot)
	verb := "did not run"
	if f.At.After(f.Now) {
		verb = "will not run"
	}
	switch state := t.State(f.Job); {
	case f.Run != nil && (f.Run.Slots == 0 || whyNot == ""):
		return f.explainRun(at)
	case state == TriggerParked:
		return fmt.Sprintf("It %s at %s: the trigger is parked, because %s.", verb, at, t.Trouble(f.Job))
	case whyNot != "":
		return fmt.Sprintf("It %s at %s: %s.%s", verb, at, whyNot, f.next())
	case state == TriggerPaused && passed:
		pause := cmp.Or(t.Pause, f.Job.Pause)
		return fmt.Sprintf("It %s at %s: since %s it has been %s.", verb, at, f.clock(pause.At), pause)
	case state == TriggerFinished && t.exhausted() && f.At.After(t.LastSlot):
		return fmt.Sprintf("It %s at %s: the trigger finished after %d runs (max_runs).", verb, at, t.MaxRuns)
	case t.Schedule.AfterFinish() && !f.At.Equal(t.NextSlot):
		return fmt.Sprintf("It has no slot at %s: each slot follows the end of the run before.%s", at, f.next())
	case t.startOf(f.At).After(f.Now):
		return fmt.Sprintf("It will run at %s.", f.clock(t.startOf(f.At)))
	case passed:
		return fmt.Sprintf("It is due for %s, and no node has claimed it yet; belfry doctor can say why.", at)
	case f.Job.Retention > 0 && f.Now.Sub(f.At) > f.Job.Retention:
		return fmt.Sprintf("There is no record of %s: history is kept for %s.", at, schedule.FormatDuration(f.Job.Retention))
	}
	return fmt.Sprintf("It did not run at %s: the trigger did not exist then, or had another schedule.%s", at, f.next())
}

func (f Facts) explainRun(at string) string {
	r := f.Run
	run := fmt.Sprintf("Run %s for %s", r.ID, at)
	if r.Cause == CauseBackfill {
		run += ", a backfill,"
	}
	switch r.State {
	case schemas.Skipped:
		if r.Slots > 0 {
			return fmt.Sprintf("It did not run at %s, one of %d slots skipped from %s to %s: %s.", at, r.Slots, f.clock(r.ScheduledAt()), f.clock(r.LastSlot), r.Reason)
		}
		return fmt.Sprintf("It did not run at %s: %s.", at, r.Reason)
	case schemas.Waiting:
		return fmt.Sprintf("%s is waiting %s.", run, f.waitingFor())
	case schemas.Pending:
		return fmt.Sprintf("%s is stored, but %s.", run, cmp.Or(r.Reason, "RabbitMQ has not confirmed it yet"))
	case schemas.Queued:
		if f.Workers == 0 {
			return fmt.Sprintf("%s is queued, and %s.", run, f.noWorker())
		}
		return fmt.Sprintf("%s is in %s until a worker is free.", run, schemas.WorkQueue(r.Queue))
	case schemas.Running:
		return fmt.Sprintf("%s is running on %s (attempt %d).", run, r.Worker, r.Attempt)
	case schemas.Retrying:
		return fmt.Sprintf("%s comes back at %s for attempt %d, after: %s.", run, f.clock(r.CheckAt), r.Attempt, cmp.Or(r.Reason, "a snooze"))
	case schemas.Succeeded:
		return fmt.Sprintf("%s succeeded at %s (attempt %d).", run, f.clock(cmp.Or(r.FinishedAt, r.EndedAt)), r.Attempt)
	case schemas.Delivered:
		return fmt.Sprintf("%s was delivered to RabbitMQ; the job has results: false, so no more is known.", run)
	}
	return fmt.Sprintf("%s ended as %s: %s.", run, r.State, r.Reason)
}

func (f Facts) waitingFor() string {
	if f.Run.DueAt.After(f.Now) {
		return "until " + f.clock(f.Run.DueAt)
	}
	var stalled string
	if f.Workers == 0 {
		stalled = ", and " + f.noWorker()
	}
	group, exclusive := f.Job.group(Turn{Lane: f.Run.Lane.ID, CatchUp: f.Run.Cause == CauseCatchUp})
	for _, t := range f.Active {
		if other, holds := f.Job.group(t); exclusive && holds && other == group {
			return fmt.Sprintf("behind run %s, for %s%s", t.ID, f.clock(t.ID.Time()), stalled)
		}
	}
	if limit := f.Job.MaxRunning; limit > 0 && len(f.Active) >= limit {
		return fmt.Sprintf("for one of %d live runs to end (max_running)%s", len(f.Active), stalled)
	}
	return "for its turn"
}

func (f Facts) noWorker() string {
	return "no worker is handling the job on " + schemas.WorkQueue(f.Job.Queue)
}

func (f Facts) next() string {
	if f.Trigger.State(f.Job) != TriggerActive || f.Trigger.NextSlot.IsZero() {
		return ""
	}
	return " The next slot is " + f.clock(f.Trigger.NextSlot) + "."
}

func (f Facts) clock(t time.Time) string {
	return t.In(f.Trigger.zone()).Format("2006-01-02 15:04:05 MST")
}
