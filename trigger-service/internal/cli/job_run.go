package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

func (a *app) jobRun() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:   "run JOB",
		Short: "Start a run by hand, now or later",
		Example: `belfry job run reports.daily --wait
belfry job run orders.close --delay 30m --key order-1042 --payload '{"order": 1042}'`,
	}
	fields := fieldflag.Add[resource.Start](cmd.Flags())
	cmd.Flags().Lookup("owner").Usage = "The end user whom the run is for."
	cmd.Flags().BoolVar(&wait, "wait", false, "Wait for the run to end and print its output. Exit 1 unless it succeeded.")
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		var start resource.Start
		if err := fields.Apply(&start); err != nil {
			return err
		}
		run, err := api.StartRun(ctx, args[0], start)
		if err != nil || !wait {
			return a.printRunState(run, err)
		}
		if run, err = a.awaitRun(ctx, api, run.ID); err != nil {
			return err
		}
		if err := a.Result(run, func() { a.Text(string(run.Output)) }); err != nil {
			return err
		}
		if run.State != schemas.Succeeded && run.State != schemas.Delivered {
			return fmt.Errorf("run %s %s", run.ID, runState(run))
		}
		a.Notef("Run %s %s.", run.ID, run.State)
		return nil
	})
	return cmd
}

// awaitRun polls a run until it ends, and remarks on each state that lasts.
func (a *app) awaitRun(ctx context.Context, api *client.Client, id string) (resource.Run, error) {
	started, said := time.Now(), ""
	for {
		run, err := api.Run(ctx, id)
		if err != nil || run.State.Final() {
			return run, err
		}
		waited := time.Since(started)
		if state := runState(run); state != said && waited > time.Second {
			said = state
			a.Notef("Run %s is %s.%s", id, state, workerHint(ctx, api, run))
		}
		if !pause.For(ctx, min(20*time.Millisecond+waited/10, time.Second)) {
			return run, ctx.Err()
		}
	}
}

func workerHint(ctx context.Context, api *client.Client, run resource.Run) string {
	if j, err := api.Job(ctx, run.Job); err == nil && j.Workers == 0 && run.State == schemas.Queued {
		return " No worker that handles the job has been heard from."
	}
	return ""
}

// backfillTotals is the sum of a backfill's steps.
type backfillTotals struct {
	Total    int64           `json:"total"`
	Created  int             `json:"created"`
	Existing int             `json:"existing"`
	Sample   []resource.Slot `json:"sample,omitempty"`
}

func (a *app) jobBackfill() *cobra.Command {
	var request resource.Backfill
	cmd := &cobra.Command{
		Use:     "backfill JOB",
		Short:   "Make runs for the slots of a past range that have none",
		Long:    "Make runs for the slots of a past range that have none. Repeating it makes no run twice.",
		Example: "belfry job backfill reports.daily --from 2026-12-01 --to 2026-12-08 --dry-run",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			if request.From == "" || request.To == "" {
				return usagef("pass both --from and --to")
			}
			totals, err := a.backfill(ctx, api, args[0], request)
			if err != nil {
				return err
			}
			return a.Result(totals, func() { a.printBackfill(args[0], totals, request.DryRun) })
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&request.From, "from", "", "The `time` to start from. With no offset it is in each trigger's zone. Required.")
	flags.StringVar(&request.To, "to", "", "The `time` to stop before. Required.")
	flags.StringVar(&request.Trigger, "trigger", "", "Only this trigger.")
	flags.StringVar(&request.Owner, "owner", "", "Only this owner's triggers.")
	flags.BoolVar(&request.DryRun, "dry-run", false, "Count the runs, but make none.")
	return cmd
}

func (a *app) backfill(ctx context.Context, api *client.Client, job string, request resource.Backfill) (totals backfillTotals, _ error) {
	progress := a.Progress()
	for {
		step, err := api.Backfill(ctx, job, request)
		if err != nil {
			return totals, err
		}
		totals.Total += step.Total
		totals.Created += step.Created
		totals.Existing += step.Existing
		if totals.Sample == nil {
			totals.Sample = step.Sample
		}
		if request.Cursor = step.Next; step.Next == "" {
			return totals, nil
		}
		progress("%d of %s so far", totals.Created+totals.Existing, output.Count(totals.Total, "slot"))
	}
}

func (a *app) printBackfill(job string, totals backfillTotals, dryRun bool) {
	for _, slot := range totals.Sample {
		a.Linef("+ %s  %s", triggerName(resource.TriggerRef{Job: job, Name: slot.Trigger, Owner: slot.Owner}), output.Moment(slot.At))
	}
	if more := totals.Created - len(totals.Sample); more > 0 {
		a.Linef("  and %d more", more)
	}
	verb := "Created"
	if dryRun {
		verb = "Would create"
	}
	a.Linef("%s %s; %s already had one.", verb, output.Count(totals.Created, "run"), output.Count(totals.Existing, "slot"))
}
