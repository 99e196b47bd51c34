package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
)

// runView is all that a run's page shows.
type runView struct {
	resource.Run
	// zone is that of its trigger, if that still exists.
	zone  string
	parts resource.Page[resource.Run]
	flow  []resource.FlowStep
	log   resource.Log
}

const partsShown = 20

func (v *visit) run() (err error) {
	var r runView
	if r.Run, err = v.caller.Run(v.ctx, v.r.PathValue("run")); err != nil {
		return err
	}
	var errs [4]error
	if r.Trigger != "" {
		if t, err := v.caller.Trigger(v.ctx, triggerOf(r.Run)); !hasStatus(err, http.StatusNotFound) {
			r.zone, errs[0] = cmp.Or(t.Timezone, "UTC"), err
		}
	}
	if r.Parts != nil {
		r.parts, errs[1] = v.caller.Parts(v.ctx, r.ID, resource.PartQuery{Paging: v.paging(partsShown), State: v.query("state")})
	}
	if r.Flow != "" {
		r.flow, errs[2] = v.caller.Flow(v.ctx, r.ID)
	}
	// The script follows the log by itself.
	if !v.scripted() {
		r.log, errs[3] = v.caller.Log(v.ctx, r.ID, "")
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	return v.show(v.runPage(r))
}

func triggerOf(r resource.Run) resource.TriggerRef {
	return resource.TriggerRef{Job: r.Job, Name: r.Trigger, Owner: r.Owner}
}

func (v *visit) runCrumb(r resource.Run) crumb {
	if whole, _, isPart := strings.Cut(r.ID, "."); isPart {
		return crumb{"The whole run", runURL(whole)}
	}
	return crumb{"Runs of " + r.Job, link("/runs", "job", r.Job)}
}

func (v *visit) log() error {
	id := v.r.PathValue("run")
	log, err := v.caller.Log(v.ctx, id, v.query("cursor"))
	if err != nil {
		return err
	}
	return v.show(v.logLines(id, log))
}

func (v *visit) cancelRun() error {
	r, err := v.caller.CancelRun(v.ctx, v.r.PathValue("run"))
	if r.Cancelling {
		return v.done(err, runURL(r.ID), "Told the run to stop.")
	}
	return v.done(err, runURL(r.ID), "The run is %s.", r.State)
}

func (v *visit) retryRun() error {
	r, err := v.caller.RetryRun(v.ctx, v.r.PathValue("run"))
	return v.done(err, runURL(r.ID), "The run has a fresh set of attempts.")
}

func retriable(r resource.Run) bool {
	return r.Part == 0 && slices.Contains([]schemas.State{schemas.Failed, schemas.Cancelled, schemas.Expired}, r.State)
}

// stretch is one row of a run's timeline.
type stretch struct {
	label, state, worker, failure string
	from, to                      time.Time
	x, width                      string
}

// timeline lays out the wait for a worker and each attempt on one scale.
func (v *visit) timeline(r resource.Run) (rows []stretch) {
	for _, f := range r.Failures {
		from := cmp.Or(f.StartedAt, f.FinishedAt, r.CreatedAt)
		rows = append(rows, stretch{label: "Attempt " + number(f.Attempt), state: "failed", worker: f.Worker, failure: f.Error, from: from, to: cmp.Or(f.FinishedAt, from)})
	}
	end := cmp.Or(r.EndedAt, v.now)
	if !r.StartedAt.IsZero() && !slices.ContainsFunc(rows, func(s stretch) bool { return s.from.Equal(r.StartedAt) }) {
		latest := stretch{label: "Attempt " + number(r.Attempt), state: string(r.State), worker: r.Worker, from: r.StartedAt, to: end}
		if !r.FinishedAt.Before(r.StartedAt) {
			latest.to = r.FinishedAt
		}
		rows = append(rows, latest)
	}
	slices.SortStableFunc(rows, func(a, b stretch) int { return a.from.Compare(b.from) })
	wait := stretch{label: "Waiting", state: "queued", from: r.CreatedAt, to: end}
	if r.ScheduledAt.After(wait.from) {
		wait.from = r.ScheduledAt
	}
	if len(rows) > 0 {
		wait.to = rows[0].from
	}
	if wait.to.After(wait.from) {
		rows = slices.Insert(rows, 0, wait)
	}
	return place(rows)
}

func place(rows []stretch) []stretch {
	if len(rows) == 0 {
		return nil
	}
	const thinnest = 0.008
	from, to := rows[0].from, slices.MaxFunc(rows, func(a, b stretch) int { return a.to.Compare(b.to) }).to
	scale := (1 - thinnest) / float64(max(to.Sub(from), 1))
	for i, s := range rows {
		rows[i].x, rows[i].width = percent(float64(s.from.Sub(from))*scale), percent(thinnest+float64(max(s.to.Sub(s.from), 0))*scale)
	}
	return rows
}

// shares divides a bar among the states of a run's parts.
func shares(parts *resource.Parts) (all []stretch) {
	x := 0.0
	for _, state := range slices.Concat(schemas.FinalStates, schemas.LiveStates) {
		if n := parts.States[state]; n > 0 {
			width := float64(n) / float64(max(parts.Total, 1))
			all = append(all, stretch{label: number(n) + " " + string(state), state: string(state), x: percent(x), width: percent(width)})
			x += width
		}
	}
	return all
}
