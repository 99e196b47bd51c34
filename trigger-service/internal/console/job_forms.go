package console

import (
	"cmp"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

// jobDraft is a job in a form. The fields that the form does not have stay as they are.
type jobDraft struct {
	definition.Job
	retry    definition.Retry
	attempts int
}

func draftOf(j definition.Job) *jobDraft {
	d := &jobDraft{Job: j, retry: *cmp.Or(j.Retry, &definition.Retry{})}
	d.attempts = *cmp.Or(d.retry.Attempts, new(0))
	return d
}

func (d *jobDraft) addPolicies(f *form) {
	f.add("Payload", "JSON for the handler. A trigger's top-level keys override these.", payload(&d.Payload))
	f.add("Failures", "A run that uses up its attempts becomes a dead letter.",
		text("timeout", "Timeout", &d.Timeout).like("1h").says("For each attempt, or none."),
		whole("retry.attempts", "Attempts", &d.attempts).like("5").says("In all, the first included."),
		text("retry.backoff", "Backoff", &d.retry.Backoff).like("10s").says("It doubles after each attempt."),
		text("retry.max_backoff", "Longest backoff", &d.retry.MaxBackoff).like("10m"))
	f.add("Order", "When runs may start, and which workers get them.",
		choice("overlap", "Overlap", &d.Overlap, "", "queue", "skip", "replace", "allow").like("default (queue)").says("For a slot that comes while a run is live."),
		whole("max_running", "Most running at once", &d.MaxRunning).like("no limit"),
		text("expire_after", "Expire after", &d.ExpireAfter).like("never").says("Drop a run that has not started by then."),
		list("after", "After jobs", &d.After, ", ").says("Start when these have succeeded."),
		text("queue", "Queue", &d.Queue).like("its own"),
		text("retention", "Keep history for", &d.Retention).like("30d"))
}

func (d *jobDraft) definition() definition.Job {
	j, retry := d.Job, d.retry
	j.Paused, j.Retry, retry.Attempts = nil, nil, nil
	if d.attempts != 0 {
		retry.Attempts = &d.attempts
	}
	if retry != (definition.Retry{}) {
		j.Retry = &retry
	}
	return j
}

func (v *visit) newJob() error {
	if !v.can.ChangeJobs {
		return errNotAllowed
	}
	d, f := &jobDraft{}, &form{}
	first := definition.Trigger{Name: "main"}
	schedule, unscheduled := picker(&first.Schedule), v.r.PostForm.Has("unscheduled")
	if unscheduled {
		schedule.set = func(string) error { return nil }
	}
	f.add("Job", "Workers register their handler under this name.",
		text("name", "Name", &d.Name).like("billing.close-books").says("Lower case, digits, dot, underscore and hyphen."),
		text("description", "Description", &d.Description))
	f.add("Schedule", "The job's first trigger. You can add more later.", schedule)
	d.addPolicies(f)
	return v.submit(f, v.newJobPage(f), func() error {
		if !unscheduled {
			d.Triggers = []definition.Trigger{first}
		}
		_, err := v.caller.PutJob(v.ctx, d.definition(), resource.Condition{IfNoneMatch: "*"})
		return v.done(err, jobURL(d.Name), "Created %s.", d.Name)
	})
}

func (v *visit) editJob() error {
	if !v.can.ChangeJobs {
		return errNotAllowed
	}
	j, err := v.caller.Job(v.ctx, v.r.PathValue("job"))
	if err != nil {
		return err
	}
	d, f := draftOf(j.Job), &form{}
	f.add("Job", "Its schedules are edited on their own pages.", text("description", "Description", &d.Description), hidden("version", &j.Version))
	d.addPolicies(f)
	return v.submit(f, v.simpleForm("/jobs", "Edit job", v.jobCrumb(j.Name), fileWarning(j.Source, "job"), f, "Save"), func() error {
		_, err := v.caller.PutJob(v.ctx, d.definition(), resource.Condition{IfMatch: j.Version})
		return v.done(err, jobURL(j.Name), "Saved %s.", j.Name)
	})
}

func (v *visit) startRun() error {
	if !v.can.ChangeOwn {
		return errNotAllowed
	}
	name, f := v.r.PathValue("job"), &form{}
	start := resource.Start{Trigger: v.query("trigger"), Owner: v.query("owner")}
	f.add("Payload", "Its top-level keys override the job's and the trigger's.", payload(&start.Payload))
	f.add("When", "Leave both empty to run now.",
		text("delay", "After a delay", &start.Delay).like("30m"),
		text("at", "At a time", &start.At).like(v.now.Format("2006-01-02 15:04")).says("In UTC or the trigger's zone, unless it has an offset."))
	return v.submit(f, v.simpleForm("/jobs", "Start a run", v.jobCrumb(name), "", f, "Start"), func() error {
		run, err := v.caller.StartRun(v.ctx, name, start)
		return v.done(err, runURL(run.ID), "Started a run of %s.", name)
	})
}

func (v *visit) backfill() error {
	if !v.can.ChangeJobs {
		return errNotAllowed
	}
	j, err := v.caller.Job(v.ctx, v.r.PathValue("job"))
	if err != nil {
		return err
	}
	request, f := resource.Backfill{DryRun: !v.r.PostForm.Has("start")}, &form{}
	f.add("Range", "Past slots that have no run get one. Times are in each trigger's zone.",
		text("from", "From", &request.From).like(v.now.AddDate(0, 0, -7).Format("2006-01-02")),
		text("to", "Up to", &request.To).like(v.now.Format("2006-01-02 15:04")).says("This time itself is left out."),
		text("trigger", "Only this trigger", &request.Trigger).like("all"),
		text("owner", "Only this owner", &request.Owner).like("all"))
	return v.submit(f, v.backfillPage(j.Name, f, nil), func() error {
		for created := 0; ; {
			step, err := v.caller.Backfill(v.ctx, j.Name, request)
			if err == nil && request.DryRun {
				return v.show(v.backfillPage(j.Name, f, &step))
			}
			if created += step.Created; err != nil || step.Next == "" {
				return v.done(err, link("/runs", "job", j.Name), "The backfill made %s.", plural(created, "run"))
			}
			request.Cursor = step.Next
		}
	})
}
