package console

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

const (
	// jobsShown is small because each job's queue is a question to the broker.
	jobsShown = 25
	// excerpt is how much of a list a page shows that is about something else.
	excerpt = 10
)

func (v *visit) jobs() error {
	page, err := v.caller.Jobs(v.ctx, resource.JobQuery{Paging: v.paging(jobsShown), Search: v.query("search")})
	if err != nil {
		return err
	}
	glances, err := v.caller.Glances(v.ctx, page.Items...)
	if err != nil {
		return err
	}
	return v.show(v.jobsPage(glances, page.Next))
}

// jobView is all that a job's page shows.
type jobView struct {
	service.Glance
	activity service.Activity
	triggers resource.Page[resource.Trigger]
	runs     resource.Page[resource.Run]
}

func (v *visit) job() error {
	j, err := v.caller.Job(v.ctx, v.r.PathValue("job"))
	if err != nil {
		return err
	}
	few := resource.Paging{Limit: excerpt}
	glances, err1 := v.caller.Glances(v.ctx, j)
	activity, err2 := v.caller.Activity(v.ctx, j.Name, 24*time.Hour)
	triggers, err3 := v.caller.Triggers(v.ctx, resource.TriggerQuery{Paging: few, Job: j.Name})
	runs, err4 := v.caller.Runs(v.ctx, resource.RunQuery{Paging: few, Job: j.Name})
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return err
	}
	return v.show(v.jobPage(jobView{glances[0], activity, triggers, runs}))
}

func lacksWorker(j resource.Job) bool {
	return j.Workers == 0 && j.State == "active" && *j.Effective.Results
}

// fileWarning tells of the file that owns a definition, if one does.
func fileWarning(source, thing string) string {
	if source == "" {
		return ""
	}
	return "The file with source “" + source + "” defines this " + thing + ". Applying it again undoes edits made here."
}

func (v *visit) pause() resource.Pause {
	return resource.Pause{Reason: v.r.PostFormValue("reason"), CancelLive: v.r.PostForm.Has("cancel_live")}
}

func (v *visit) pauseJob() error {
	name := v.r.PathValue("job")
	outcome, err := v.caller.PauseJob(v.ctx, name, v.pause())
	return v.done(err, jobURL(name), "Paused %s.%s", name, aftermath(outcome))
}

func (v *visit) resumeJob() error {
	name := v.r.PathValue("job")
	outcome, err := v.caller.ResumeJob(v.ctx, name)
	return v.done(err, jobURL(name), "Resumed %s.%s", name, aftermath(outcome))
}

func (v *visit) deleteJob() error {
	name := v.r.PathValue("job")
	outcome, err := v.caller.DeleteJob(v.ctx, name, v.r.PostForm.Has("force"))
	return v.done(err, "/jobs", "Deleted %s. Its history stays.%s", name, aftermath(outcome))
}

func aftermath(o resource.Outcome) string {
	switch {
	case o.Cancelled > 0:
		return " Cancelled " + plural(o.Cancelled, "live run") + "."
	case o.Passed != nil && o.Passed.Slots > 0:
		return " The pause passed over " + plural(o.Passed.Slots, "slot") + ", which a backfill can fill."
	}
	return ""
}

func (v *visit) explain() error {
	name := v.r.PathValue("job")
	explanations, err := v.caller.Explain(v.ctx, name, resource.ExplainQuery{At: v.query("at"), Trigger: v.query("trigger"), Owner: v.query("owner")})
	if hasStatus(err, http.StatusUnprocessableEntity) {
		return v.respond(http.StatusUnprocessableEntity, v.explainPage(name, nil, err.Error()))
	} else if err != nil {
		return err
	}
	return v.show(v.explainPage(name, explanations, ""))
}

// jobCrumb leads back to a job, or for an owner to their triggers.
func (v *visit) jobCrumb(name string) crumb {
	if !v.can.ReadJobs || name == "" {
		return crumb{"Triggers", "/triggers"}
	}
	return crumb{name, jobURL(name)}
}

func liveRuns(counts map[schemas.State]int) string {
	var words []string
	for _, state := range schemas.LiveStates {
		if counts[state] > 0 {
			words = append(words, number(counts[state])+" "+string(state))
		}
	}
	return strings.Join(words, ", ")
}
