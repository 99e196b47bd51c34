package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

// maxIDs is how many ids the API takes at once.
const maxIDs = 1000

func (a *app) dead() *cobra.Command {
	return group("dead", "Deal with runs that used up their attempts", `belfry dead list
belfry dead replay --job reports.daily`, a.deadList(), a.deadReplay(), a.deadDiscard())
}

var deadTable = output.Table[resource.Run]{
	Columns: "ID JOB TRIGGER OWNER FAILED ATTEMPTS REASON",
	Empty:   "No dead letters.",
	Row: func(r resource.Run) []string {
		return []string{r.ID, r.Job, r.Trigger, r.Owner, output.Relative(r.EndedAt), output.Number(r.Attempt), r.Reason}
	},
}

func (a *app) deadList() *cobra.Command {
	var query resource.DeadQuery
	var limit uint
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the failed runs that nobody has dealt with",
		Example: "belfry dead list --job reports.daily",
		RunE: a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
			return deadTable.Stream(a.Printer, upTo(limit, func(paging resource.Paging) (resource.Page[resource.Run], error) {
				query.Paging = paging
				return api.DeadLetters(ctx, query)
			}))
		}),
	}
	cmd.Flags().StringVar(&query.Job, "job", "", "Only this job's dead letters.")
	limitFlag(cmd, &limit, 0)
	return cmd
}

// onDead completes a command whose arguments or flags pick dead letters.
func (a *app) onDead(cmd *cobra.Command, run func(context.Context, *client.Client, resource.DeadSelection) error) *cobra.Command {
	var selection resource.DeadSelection
	cmd.Flags().StringVar(&selection.Job, "job", "", "Every dead letter of this job.")
	cmd.Flags().BoolVar(&selection.All, "all", false, "Every dead letter.")
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, ids []string) error {
		if byFlag := selection.All || selection.Job != ""; byFlag == (len(ids) > 0) {
			return usagef("give either ids, or --job, or --all")
		}
		selection.IDs, selection.All = ids, selection.All && selection.Job == ""
		return run(ctx, api, selection)
	})
	return cmd
}

func (a *app) deadReplay() *cobra.Command {
	return a.onDead(&cobra.Command{
		Use:   "replay [ID...]",
		Short: "Give dead letters a fresh set of attempts",
		Example: `belfry dead replay $RUN_ID
belfry dead replay --job reports.daily`,
	}, func(ctx context.Context, api *client.Client, selection resource.DeadSelection) error {
		return a.stepThroughDead(ctx, "Replayed", api.ReplayDead, selection)
	})
}

func (a *app) deadDiscard() *cobra.Command {
	confirm := confirmation{app: a}
	return confirm.addTo(a.onDead(&cobra.Command{
		Use:     "discard [ID...]",
		Short:   "Give up on dead letters; their runs stay in history as failed",
		Example: "belfry dead discard --job reports.daily --yes",
	}, func(ctx context.Context, api *client.Client, selection resource.DeadSelection) error {
		what := output.Count(len(selection.IDs), "dead letter")
		if selection.All {
			what = "every dead letter"
		} else if selection.Job != "" {
			what = fmt.Sprintf("every dead letter of %q", selection.Job)
		}
		if err := confirm.ask(ctx, "discard %s", what); err != nil {
			return err
		}
		return a.stepThroughDead(ctx, "Discarded", api.DiscardDead, selection)
	}))
}

func (a *app) stepThroughDead(ctx context.Context, done string,
	takeStep func(context.Context, resource.DeadSelection) (resource.DeadStep, error), selection resource.DeadSelection,
) error {
	var total resource.DeadStep
	progress := a.Progress()
	for ids := selection.IDs; ; {
		selection.IDs = ids[:min(len(ids), maxIDs)]
		step, err := takeStep(ctx, selection)
		if err != nil {
			return err
		}
		total.Count += step.Count
		if selection.Cursor = step.Next; step.Next == "" {
			if ids = ids[len(selection.IDs):]; len(ids) == 0 {
				return a.Result(total, func() { a.Linef("%s %s.", done, output.Count(total.Count, "dead letter")) })
			}
		}
		progress("%s %d so far", done, total.Count)
	}
}
