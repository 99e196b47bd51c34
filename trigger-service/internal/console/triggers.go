package console

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

func (v *visit) triggers() error {
	page, err := v.caller.Triggers(v.ctx, resource.TriggerQuery{Paging: v.paging(pageSize), Job: v.query("job"), Owner: v.query("owner")})
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return v.show(v.triggersPage(page))
}

func (v *visit) triggerRef() resource.TriggerRef {
	return resource.TriggerRef{Job: v.r.PathValue("job"), Name: v.r.PathValue("trigger"), Owner: v.query("owner")}
}

func (v *visit) trigger() error {
	t, err := v.caller.Trigger(v.ctx, v.triggerRef())
	if err != nil {
		return err
	}
	runs, err := v.caller.Runs(v.ctx, resource.RunQuery{Paging: resource.Paging{Limit: excerpt}, Job: t.Job, Trigger: t.Name, Owner: t.Owner})
	if err != nil {
		return err
	}
	return v.show(v.triggerPage(t, runs.Items))
}

// about narrows a page to one trigger.
func about(path string, t resource.Trigger) string {
	return link(path, "job", t.Job, "trigger", t.Name, "owner", t.Owner)
}

func filedWarning(t resource.Trigger) string {
	if t.Filed {
		return "A definition file keeps this trigger. Applying it again undoes edits made here."
	}
	return ""
}

func nextSlot(t resource.Trigger) (next time.Time) {
	if len(t.Next) > 0 {
		next = t.Next[0]
	}
	return next
}

// addSchedule puts the picker first, because it sets the whole schedule and the fields after it set parts.
func addSchedule(f *form, t *definition.Trigger) {
	f.add("Schedule", "When the trigger fires.", picker(&t.Schedule))
	f.add("Exceptions", "Days off, missed slots and crowded minutes.",
		text("calendar", "Calendar", &t.Calendar).like("none"),
		choice("on_holiday", "On a day off", &t.OnHoliday, "", "skip", "previous", "next").like("no calendar"),
		choice("misfire", "Missed slots", &t.Misfire, "", "once", "all", "skip").like("default (once)").says("Run the latest once, run all, or skip them."),
		text("jitter", "Jitter", &t.Jitter).like("none").says("Delay each run by less than this."),
		whole("max_runs", "Finish after", &t.MaxRuns).like("no limit").says("A number of runs."))
	f.add("Payload", "Its top-level keys override the job's.", payload(&t.Payload))
}

func (v *visit) newTrigger() error {
	if !v.can.ChangeOwn {
		return errNotAllowed
	}
	jobName, t, f := v.query("job"), definition.Trigger{}, &form{}
	names := []*field{text("job", "Job", &jobName), text("name", "Name", &t.Name).like("nightly")}
	if v.caller.Me().Owner == "" {
		names = append(names, text("owner", "Owner", &t.Owner).like("none").says("The end user whose schedule this is."))
	}
	f.add("Trigger", "One schedule of a job.", names...)
	addSchedule(f, &t)
	return v.submit(f, v.simpleForm("/triggers", "New trigger", v.jobCrumb(jobName), "", f, "Create trigger"), func() error {
		saved, err := v.caller.PutTrigger(v.ctx, jobName, t, resource.Condition{IfNoneMatch: "*"})
		return v.done(err, triggerURL(refOf(saved), ""), "Created %s.", t.Name)
	})
}

func (v *visit) editTrigger() error {
	if !v.can.ChangeOwn {
		return errNotAllowed
	}
	t, err := v.caller.Trigger(v.ctx, v.triggerRef())
	if err != nil {
		return err
	}
	f, page := &form{}, triggerURL(refOf(t), "")
	addSchedule(f, &t.Trigger)
	f.sections[0].fields = append(f.sections[0].fields, hidden("version", &t.Version))
	return v.submit(f, v.simpleForm("/triggers", "Edit trigger", crumb{t.Job + " / " + t.Name, page}, filedWarning(t), f, "Save"), func() error {
		t.Paused = nil
		_, err := v.caller.PutTrigger(v.ctx, t.Job, t.Trigger, resource.Condition{IfMatch: t.Version})
		return v.done(err, page, "Saved %s.", t.Name)
	})
}

func (v *visit) pauseTrigger() error {
	ref := v.triggerRef()
	outcome, err := v.caller.PauseTrigger(v.ctx, ref, v.pause())
	return v.done(err, triggerURL(ref, ""), "Paused %s.%s", ref.Name, aftermath(outcome))
}

func (v *visit) resumeTrigger() error {
	ref := v.triggerRef()
	outcome, err := v.caller.ResumeTrigger(v.ctx, ref)
	return v.done(err, triggerURL(ref, ""), "Resumed %s.%s", ref.Name, aftermath(outcome))
}

func (v *visit) deleteTrigger() error {
	ref := v.triggerRef()
	_, err := v.caller.DeleteTrigger(v.ctx, ref)
	return v.done(err, v.jobCrumb(ref.Job).url, "Deleted %s. Its history stays.", ref.Name)
}

// preview answers the picker as the API would, which takes no cookie.
func (v *visit) preview() error {
	var request resource.PreviewRequest
	if json.NewDecoder(v.r.Body).Decode(&request.Schedule) != nil {
		return refuse(http.StatusBadRequest, "the body is not the JSON of a schedule")
	}
	var answer any
	answer, err := v.caller.Preview(v.ctx, request)
	v.w.Header().Set("Content-Type", "application/json")
	if err != nil {
		refusal := v.refusal(err)
		v.w.WriteHeader(refusal.Status)
		answer = refusal
	}
	_ = json.NewEncoder(v.w).Encode(answer) // The reader has typed on.
	return nil
}
