package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

func addPauseFlags(cmd *cobra.Command, pause *resource.Pause) *cobra.Command {
	cmd.Flags().StringVar(&pause.Reason, "reason", "", "Why, for whoever finds it paused.")
	cmd.Flags().BoolVar(&pause.CancelLive, "cancel-live", false, "Also cancel the runs that are live.")
	return cmd
}

func (a *app) jobPause() *cobra.Command {
	var pause resource.Pause
	return addPauseFlags(a.onJobs(&cobra.Command{
		Use:   "pause [JOB]",
		Short: "Stop all of a job's triggers",
		Example: `belfry job pause reports.daily --reason "warehouse is being moved" --cancel-live
belfry job pause --source crontab`,
	}, "paused", func(api *client.Client, ctx context.Context, job string) (resource.Outcome, error) {
		return api.PauseJob(ctx, job, pause)
	}, func(api *client.Client, ctx context.Context, source string) (resource.Outcome, error) {
		return api.PauseSource(ctx, source, pause)
	}), &pause)
}

func (a *app) jobResume() *cobra.Command {
	return a.onJobs(&cobra.Command{
		Use:   "resume [JOB]",
		Short: "Start a paused job again from now",
		Example: `belfry job resume reports.daily
belfry job resume --source crontab`,
	}, "resumed", (*client.Client).ResumeJob, (*client.Client).ResumeSource)
}

func (a *app) triggerPause() *cobra.Command {
	var pause resource.Pause
	return addPauseFlags(a.onTrigger(&cobra.Command{
		Use:     "pause JOB TRIGGER",
		Short:   "Stop a trigger",
		Example: `belfry trigger pause reports.daily europe --reason "public holiday"`,
	}, func(ctx context.Context, api *client.Client, ref resource.TriggerRef) error {
		outcome, err := api.PauseTrigger(ctx, ref, pause)
		return a.printOutcome(outcome, err, "trigger "+triggerName(ref), "paused")
	}), &pause)
}

func (a *app) triggerResume() *cobra.Command {
	return a.onTrigger(&cobra.Command{
		Use:     "resume JOB TRIGGER",
		Short:   "Start a paused trigger again from now",
		Example: "belfry trigger resume reports.daily europe",
	}, func(ctx context.Context, api *client.Client, ref resource.TriggerRef) error {
		outcome, err := api.ResumeTrigger(ctx, ref)
		defer a.printPassed(outcome.Passed, ref)
		return a.printOutcome(outcome, err, "trigger "+triggerName(ref), "resumed")
	})
}

// printOutcome reports that a thing was paused, resumed or deleted, unless the call failed.
func (a *app) printOutcome(outcome resource.Outcome, err error, thing, done string) error {
	if err != nil {
		return err
	}
	return a.Result(outcome, func() {
		switch {
		case outcome.Changed:
			a.Linef("%s %s.", strings.ToUpper(done[:1])+done[1:], thing)
		case done == "resumed":
			a.Linef("No change: %s was not paused.", thing)
		default:
			a.Linef("No change: %s was already %s.", thing, done)
		}
		if outcome.Cancelled > 0 {
			a.Linef("Cancelled %s.", output.Count(outcome.Cancelled, "live run"))
		}
	})
}

// printPassed prints the slots that a resume passed over, and the command that would run them.
func (a *app) printPassed(gap *resource.Gap, ref resource.TriggerRef) {
	if gap == nil || gap.Slots == 0 || a.JSON {
		return
	}
	from, to := gap.From.UTC().Format(time.RFC3339Nano), gap.To.UTC().Format(time.RFC3339Nano)
	words := []string{"belfry", "job", "backfill", ref.Job, "--from", from, "--to", to}
	if ref.Name != "" {
		words = append(words, "--trigger", ref.Name)
	}
	if ref.Owner != "" {
		words = append(words, "--owner", ref.Owner)
	}
	a.Linef("It passed over %s from %s to %s. To run them:", output.Count(gap.Slots, "slot"), from, to)
	a.Linef("  %s", output.Command(words...))
}
