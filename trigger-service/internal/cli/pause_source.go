package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

type jobChange func(api *client.Client, ctx context.Context, name string) (resource.Outcome, error)

// onJobs completes a command that pauses or resumes one job, or all the jobs of a source.
func (a *app) onJobs(cmd *cobra.Command, done string, ofJob, ofSource jobChange) *cobra.Command {
	var source string
	cmd.Flags().StringVar(&source, "source", "", "Every job of this source, in one step, instead of one JOB.")
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		switch {
		case source == "" && len(args) == 0:
			return usagef("JOB is missing; name one, or pass --source")
		case source != "" && len(args) > 0:
			return usagef("name a JOB or pass --source, not both")
		case source == "":
			outcome, err := ofJob(api, ctx, args[0])
			defer a.printPassed(outcome.Passed, resource.TriggerRef{Job: args[0]})
			return a.printOutcome(outcome, err, "job "+args[0], done)
		}
		outcome, err := ofSource(api, ctx, source)
		defer a.printPassed(outcome.Passed, resource.TriggerRef{Job: "JOB"})
		thing := "source " + source
		if outcome.Changed {
			thing = output.Count(outcome.Jobs, "job") + " of " + thing
		}
		return a.printOutcome(outcome, err, thing, done)
	})
	return cmd
}
