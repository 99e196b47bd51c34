package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
)

func (v *visit) runs() error {
	page, err := v.caller.Runs(v.ctx, resource.RunQuery{
		Paging: v.paging(pageSize), Job: v.query("job"), Trigger: v.query("trigger"), Owner: v.query("owner"),
		State: v.query("state"), Since: v.query("since"), Until: v.query("until"),
	})
	if hasStatus(err, http.StatusNotFound) || hasStatus(err, http.StatusUnprocessableEntity) {
		refusal := v.refusal(err)
		return v.respond(refusal.Status, v.runsPage(page, refusal.Error()))
	} else if err != nil {
		return err
	}
	return v.show(v.runsPage(page, ""))
}

// stateOf tells apart a run that is being cancelled.
func stateOf(r resource.Run) string {
	if r.Cancelling {
		return "cancelling"
	}
	return string(r.State)
}

// origin says what started a run.
func origin(r resource.Run) string {
	if r.Cause == "schedule" {
		return dotted(r.Trigger, r.Owner)
	}
	return dotted(r.Trigger, r.Owner, r.Cause)
}

// zoneOf is the zone of a run's trigger, if that is among these.
func zoneOf(r resource.Run, triggers []resource.Trigger) string {
	if i := slices.IndexFunc(triggers, func(t resource.Trigger) bool { return t.Name == r.Trigger && t.Owner == r.Owner }); i >= 0 {
		return cmp.Or(triggers[i].Timezone, "UTC")
	}
	return ""
}

// took is how long the latest attempt ran, or has run so far.
func (v *visit) took(r resource.Run) string {
	switch {
	case r.StartedAt.IsZero():
		return ""
	case r.State == schemas.Running:
		return length(max(v.now.Sub(r.StartedAt), 0))
	case r.FinishedAt.Before(r.StartedAt):
		return ""
	}
	return length(r.FinishedAt.Sub(r.StartedAt))
}

func (v *visit) deadLetters() error {
	page, err := v.caller.DeadLetters(v.ctx, resource.DeadQuery{Paging: v.paging(pageSize), Job: v.query("job")})
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return v.show(v.deadPage(page))
}

func (v *visit) replayDead() error { return v.dealWithDead("Replayed", v.caller.ReplayDead) }

func (v *visit) discardDead() error { return v.dealWithDead("Discarded", v.caller.DiscardDead) }

// dealWithDead takes the ticked dead letters, or all that the list's filter matches.
func (v *visit) dealWithDead(did string, deal func(context.Context, resource.DeadSelection) (resource.DeadStep, error)) error {
	selection, list := resource.DeadSelection{IDs: v.r.PostForm["id"]}, link("/dead-letters", "job", v.query("job"))
	if v.r.PostForm.Has("all") {
		selection = resource.DeadSelection{All: true, Job: v.query("job")}
	} else if len(selection.IDs) > pageSize {
		return refuse(http.StatusUnprocessableEntity, "tick no more than a page of dead letters")
	}
	for count := 0; ; {
		step, err := deal(v.ctx, selection)
		if count += step.Count; err != nil || step.Next == "" {
			return v.done(err, list, "%s %s.", did, plural(count, "dead letter"))
		}
		selection.Cursor = step.Next
	}
}
