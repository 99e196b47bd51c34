package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

// shownTriggers bounds the triggers that "job show" lists.
const shownTriggers = 20

func (a *app) job() *cobra.Command {
	return group("job", "Define, inspect, pause and start jobs", `belfry job create reports.daily --cron "0 2 * * *"
belfry job list`,
		a.jobCreate(), a.jobList(), a.jobShow(), a.jobEdit(), a.jobPause(), a.jobResume(), a.jobDelete(),
		a.jobRun(), a.jobBackfill(), a.jobExplain())
}

var jobTable = output.Table[resource.Job]{
	Columns: "NAME STATE TRIGGERS NEXT LAST LIVE DEAD WORKERS",
	Empty:   `No jobs. "belfry job create" or "belfry apply" makes one.`,
	Row: func(j resource.Job) []string {
		return []string{
			j.Name, j.State, triggerCount(j.TriggerCount), output.Relative(j.NextAt), lastRun(j.Last),
			liveRuns(j.Live), output.Number(j.DeadLetters), strconv.Itoa(j.Workers),
		}
	},
}

func triggerCount(n int) string {
	if n >= 1000 {
		return "1000+"
	}
	return strconv.Itoa(n)
}

func lastRun(run *resource.Run) string {
	if run == nil {
		return ""
	}
	return string(run.State) + " " + output.Relative(run.EndedAt)
}

func liveRuns(counts map[schemas.State]int) string { return countStates(counts, schemas.LiveStates) }

func countStates(counts map[schemas.State]int, states []schemas.State) string {
	var parts []string
	for _, state := range states {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

func (a *app) jobList() *cobra.Command {
	var query resource.JobQuery
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List jobs and how they are doing",
		Example: "belfry job list --search billing",
		RunE: a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
			return jobTable.Stream(a.Printer, client.All(func(paging resource.Paging) (resource.Page[resource.Job], error) {
				query.Paging = paging
				return api.Jobs(ctx, query)
			}))
		}),
	}
	cmd.Flags().StringVar(&query.Search, "search", "", "Only jobs with this `text` in their name or description.")
	return cmd
}

func (a *app) jobShow() *cobra.Command {
	return &cobra.Command{
		Use:     "show JOB",
		Short:   "Show a job, the policies in force and its triggers",
		Example: "belfry job show reports.daily",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			j, err := api.Job(ctx, args[0])
			if err != nil {
				return err
			}
			if a.JSON {
				return a.Result(j, nil)
			}
			a.Details([]output.Detail{
				{"Job", j.Name},
				{"State", output.Because(j.State, j.Reason)},
				{"Source", j.Source},
				{"Next", output.Moment(j.NextAt)},
				{"Last", lastRun(j.Last)},
				{"Live", liveRuns(j.Live)},
				{"Dead letters", output.Number(j.DeadLetters)},
				{"Workers", strconv.Itoa(j.Workers)},
				{"Triggers", triggerCount(j.TriggerCount)},
			})
			a.Linef("")
			j.Effective.Description, j.Effective.Payload = j.Description, j.Payload
			if err := printYAML(a.Printer, j.Effective); err != nil || j.TriggerCount == 0 {
				return err
			}
			a.Linef("")
			return a.listTriggers(ctx, api, resource.TriggerQuery{Job: j.Name}, shownTriggers)
		}),
	}
}

func (a *app) jobDelete() *cobra.Command {
	confirm := confirmation{app: a}
	var force bool
	cmd := confirm.addTo(&cobra.Command{
		Use:     "delete JOB",
		Short:   "Delete a job and its triggers, and keep its history",
		Example: "belfry job delete reports.daily --yes",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			if err := confirm.ask(ctx, "delete job %q and its triggers", args[0]); err != nil {
				return err
			}
			outcome, err := api.DeleteJob(ctx, args[0], force)
			return a.printOutcome(outcome, err, "job "+args[0], "deleted")
		}),
	})
	cmd.Flags().BoolVar(&force, "force", false, "Delete even a job with owned triggers, or with live runs, which are cancelled.")
	return cmd
}

func (a *app) jobExplain() *cobra.Command {
	var query resource.ExplainQuery
	cmd := &cobra.Command{
		Use:   "explain JOB",
		Short: "Say why a job did or did not run",
		Example: `belfry job explain reports.daily
belfry job explain reports.daily --at 02:00`,
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			explanations, err := api.Explain(ctx, args[0], query)
			if err != nil {
				return err
			}
			return a.Result(explanations, func() {
				for _, e := range explanations {
					if e.Trigger != "" {
						e.Sentence = triggerName(resource.TriggerRef{Job: args[0], Name: e.Trigger, Owner: e.Owner}) + ": " + e.Sentence
					}
					a.Linef("%s", e.Sentence)
				}
			})
		}),
	}
	cmd.Flags().StringVar(&query.At, "at", "", "A `time`, or a time of day for its last occurrence, in each trigger's zone. Default: the latest slot.")
	cmd.Flags().StringVar(&query.Trigger, "trigger", "", "Only this trigger.")
	cmd.Flags().StringVar(&query.Owner, "owner", "", "Only this owner's triggers.")
	return cmd
}
