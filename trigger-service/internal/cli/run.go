package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

func (a *app) run() *cobra.Command {
	return group("run", "Inspect, cancel and retry runs", "belfry run list --job reports.daily --state failed",
		a.runList(), a.runShow(), a.runLogs(), a.runCancel(), a.runRetry())
}

var runTable = output.Table[resource.Run]{
	Columns: "ID JOB TRIGGER OWNER SCHEDULED STATE ATTEMPT TOOK REASON",
	Empty:   "No runs.",
	Row: func(r resource.Run) []string {
		return []string{
			r.ID, r.Job, r.Trigger, r.Owner, output.Relative(r.ScheduledAt), string(r.State),
			output.Number(r.Attempt), output.Took(r.StartedAt, r.FinishedAt), r.Reason,
		}
	},
}

func (a *app) runList() *cobra.Command {
	var query resource.RunQuery
	var limit uint
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List live runs and history, latest first",
		Example: `belfry run list --state live
belfry run list --job reports.daily --state failed,expired --since 7d --limit 0 --json`,
		RunE: a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
			return runTable.Stream(a.Printer, upTo(limit, func(paging resource.Paging) (resource.Page[resource.Run], error) {
				query.Paging = paging
				return api.Runs(ctx, query)
			}))
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&query.Job, "job", "", "Only this job's runs.")
	flags.StringVar(&query.Trigger, "trigger", "", "Only this trigger's runs.")
	flags.StringVar(&query.Owner, "owner", "", "Only this owner's runs.")
	flags.StringVar(&query.State, "state", "", "Only these `states`, separated by commas. The word live stands for all the live ones.")
	flags.StringVar(&query.Since, "since", "", "Only runs scheduled from this `time` (UTC if it has no offset), or this long ago, such as 2h.")
	flags.StringVar(&query.Until, "until", "", "Only runs scheduled before this `time`, written like --since.")
	limitFlag(cmd, &limit, 50)
	return cmd
}

func runState(r resource.Run) string {
	if r.Cancelling {
		return output.Because(string(r.State), "its worker has been told to stop")
	}
	return output.Because(string(r.State), r.Reason)
}

// printRunState reports where a call left a run, unless the call failed.
func (a *app) printRunState(r resource.Run, err error) error {
	if err != nil {
		return err
	}
	return a.Result(r, func() {
		a.Linef("Run %s of %s: %s.", r.ID, r.Job, runState(r))
		if !r.State.Final() && time.Until(r.ScheduledAt) > time.Second {
			a.Linef("It is due on %s.", output.Moment(r.ScheduledAt))
		}
	})
}

func (a *app) runCancel() *cobra.Command {
	var job string
	var key resource.RunKey
	cmd := &cobra.Command{
		Use:   "cancel [ID]",
		Short: "Cancel a live run, by its id or by the key it was started with",
		Example: `belfry run cancel $RUN_ID
belfry run cancel --job orders.close --key order-1042`,
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			switch {
			case len(args) == 1 && job == "" && key == resource.RunKey{}:
				return a.printRunState(api.CancelRun(ctx, args[0]))
			case len(args) == 0 && job != "" && key.Key != "":
				return a.printRunState(api.CancelKeyed(ctx, job, key))
			}
			return usagef("give either a run's id, or --job and --key")
		}),
	}
	cmd.Flags().StringVar(&job, "job", "", "The job of the run with --key.")
	cmd.Flags().StringVar(&key.Key, "key", "", "The key that the run was started with.")
	cmd.Flags().StringVar(&key.Owner, "owner", "", "The owner of the run with --key.")
	return cmd
}

func (a *app) runRetry() *cobra.Command {
	return &cobra.Command{
		Use:     "retry ID",
		Short:   "Give a failed, cancelled or expired run a fresh set of attempts",
		Example: "belfry run retry $RUN_ID",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			return a.printRunState(api.RetryRun(ctx, args[0]))
		}),
	}
}
