package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

// shownParts bounds the parts that "run show" lists unasked.
const shownParts = 20

// partsByInterest puts the few parts that need attention ahead of the many that wait.
var partsByInterest = []string{"failed,expired", "running,retrying", "waiting,pending,queued,cancelled"}

func (a *app) runShow() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a run, with its output, failed attempts, parts and flow",
		Long: `Show a run, with its payload, output and failed attempts, up to 20 of its parts that
have not succeeded, and its flow. A part's id is its run's, a dot and its number.`,
		Example: `belfry run show $RUN_ID
belfry run show $RUN_ID --parts
belfry run show $RUN_ID.3`,
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			r, err := api.Run(ctx, args[0])
			switch {
			case err != nil:
				return err
			case a.JSON && all:
				return a.listParts(ctx, api, r)
			case a.JSON:
				return a.Result(r, nil)
			}
			a.printRun(r)
			if all {
				a.Linef("")
				err = a.listParts(ctx, api, r)
			} else if r.Parts != nil {
				err = a.listUnsuccessfulParts(ctx, api, r)
			}
			if err != nil || r.Flow == "" {
				return err
			}
			return a.printFlow(ctx, api, r)
		}),
	}
	cmd.Flags().BoolVar(&all, "parts", false, "List every part. With --json, print that list alone.")
	return cmd
}

func (a *app) printRun(r resource.Run) {
	var slots, dead string
	if r.Slots > 1 {
		slots = fmt.Sprintf("%d, the last on %s", r.Slots, output.Moment(r.LastSlot))
	}
	if r.Dead {
		dead = `yes; "belfry dead replay" or "belfry dead discard" deals with it`
	}
	a.Details([]output.Detail{
		{"Run", r.ID}, {"Part", r.Role}, {"Job", r.Job}, {"Trigger", r.Trigger}, {"Owner", r.Owner},
		{"State", runState(r)}, {"Dead letter", dead},
		{"Progress", progress(r.Progress)}, {"Parts", partsSummary(r.Parts)},
		{"Cause", output.Because(r.Cause, r.By)}, {"Key", r.Key},
		{"Scheduled", output.Moment(r.ScheduledAt)}, {"Slots", slots},
		{"Attempt", output.Number(r.Attempt)}, {"Queue", r.Queue}, {"Worker", r.Worker},
		{"Started", output.Moment(r.StartedAt)}, {"Took", output.Took(r.StartedAt, r.FinishedAt)},
		{"Next attempt", output.Moment(r.RetryAt)}, {"Ended", output.Moment(r.EndedAt)},
		{"Payload", string(r.Payload)}, {"Output", string(r.Output)},
	})
	for _, failure := range r.Failures {
		a.Linef("")
		a.Linef("Attempt %d failed %s:", failure.Attempt, output.Because(output.Relative(failure.FinishedAt), failure.Worker))
		a.Text("  " + strings.ReplaceAll(failure.Error, "\n", "\n  "))
	}
}

func progress(p *resource.Progress) string {
	switch {
	case p == nil:
		return ""
	case p.Total > 0:
		return output.Because(output.Bar(p.Done, p.Total), p.Note)
	}
	return output.Because(humanize.Comma(p.Done), p.Note)
}

func partsSummary(p *resource.Parts) string {
	if p == nil {
		return ""
	}
	var ended int64
	for _, state := range schemas.FinalStates {
		ended += int64(p.States[state])
	}
	return output.Because(p.Kind+" "+output.Bar(ended, int64(p.Total)), countStates(p.States, slices.Concat(schemas.FinalStates, schemas.LiveStates)))
}

var partTable = output.Table[resource.Run]{
	Columns: "PART ROLE STATE ATTEMPT WORKER TOOK PROGRESS REASON",
	Empty:   "No parts.",
	Row: func(r resource.Run) []string {
		return []string{
			r.ID, r.Role, string(r.State), output.Number(r.Attempt), r.Worker,
			output.Took(r.StartedAt, r.FinishedAt), progress(r.Progress), r.Reason,
		}
	},
}

func (a *app) listParts(ctx context.Context, api *client.Client, r resource.Run) error {
	return partTable.Stream(a.Printer, client.All(func(paging resource.Paging) (resource.Page[resource.Run], error) {
		return api.Parts(ctx, r.ID, resource.PartQuery{Paging: paging})
	}))
}

func (a *app) listUnsuccessfulParts(ctx context.Context, api *client.Client, r resource.Run) error {
	var parts []resource.Run
	var more bool
	for _, states := range partsByInterest {
		page, err := api.Parts(ctx, r.ID, resource.PartQuery{State: states, Paging: resource.Paging{Limit: shownParts + 1 - len(parts)}})
		if err != nil {
			return err
		}
		parts = append(parts, page.Items...)
		if more = len(parts) > shownParts; more {
			parts = parts[:shownParts]
			break
		}
	}
	if len(parts) == 0 {
		return nil
	}
	// Lists leave progress out.
	for i, part := range parts {
		if part.State == schemas.Running {
			var err error
			if parts[i], err = api.Run(ctx, part.ID); err != nil {
				return err
			}
		}
	}
	a.Linef("")
	err := partTable.Print(a.Printer, parts)
	if more {
		a.Linef("There are more; --parts lists them all.")
	}
	return err
}

var flowTable = output.Table[resource.FlowStep]{
	Columns: "FLOW STATE RUN PARTS AFTER REASON",
	Row: func(step resource.FlowStep) []string {
		// The tree already shows a lone parent that must succeed.
		after := strings.Join(step.After, ", ")
		if !strings.ContainsAny(after, ",:") {
			after = ""
		}
		if step.Run == nil {
			return []string{step.Job, "not yet", "", "", after, ""}
		}
		var parts int
		if step.Run.Parts != nil {
			parts = step.Run.Parts.Total
		}
		return []string{step.Job, string(step.Run.State), step.Run.ID, output.Number(parts), after, step.Run.Reason}
	},
}

func (a *app) printFlow(ctx context.Context, api *client.Client, r resource.Run) error {
	steps, err := api.Flow(ctx, r.ID)
	if err != nil || len(steps) == 0 {
		return err
	}
	a.Linef("")
	return flowTable.Print(a.Printer, flowTree(steps))
}

// flowTree puts each step under the last of its parents, with the branches drawn before its job's name.
func flowTree(steps []resource.FlowStep) (tree []resource.FlowStep) {
	const top = 0
	place, below := map[string]int{}, map[int][]resource.FlowStep{}
	for i, step := range steps {
		parent := top
		for _, after := range step.After {
			name, _, _ := strings.Cut(after, ":")
			parent = max(parent, place[name])
		}
		place[step.Job], below[parent] = i+1, append(below[parent], step)
	}
	var draw func(step resource.FlowStep, branch, indent string)
	draw = func(step resource.FlowStep, branch, indent string) {
		dependents := below[place[step.Job]]
		step.Job = branch + step.Job
		tree = append(tree, step)
		for i, dependent := range dependents {
			if i < len(dependents)-1 {
				draw(dependent, indent+"├─ ", indent+"│  ")
			} else {
				draw(dependent, indent+"└─ ", indent+"   ")
			}
		}
	}
	for _, step := range below[top] {
		draw(step, "", "")
	}
	return tree
}
