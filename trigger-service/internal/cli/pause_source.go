package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

const parallelCalls = 4

type jobChange func(ctx context.Context, api *client.Client, job string) (resource.Outcome, error)

type jobOutcome struct {
	Job string `json:"job"`
	resource.Outcome
}

// onJobs completes a command that pauses or resumes one job, or all the jobs of a source.
func (a *app) onJobs(cmd *cobra.Command, done string, change jobChange) *cobra.Command {
	var source string
	cmd.Flags().StringVar(&source, "source", "", "Every job of this source, instead of one JOB.")
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		switch {
		case source == "" && len(args) == 0:
			return usagef("JOB is missing; name one, or pass --source")
		case source != "" && len(args) > 0:
			return usagef("name a JOB or pass --source, not both")
		case source != "":
			return a.changeSource(ctx, api, source, done, change)
		}
		outcome, err := change(ctx, api, args[0])
		defer a.printPassed(outcome.Passed, resource.TriggerRef{Job: args[0]})
		return a.printOutcome(outcome, err, "job "+args[0], done)
	})
	return cmd
}

func (a *app) changeSource(ctx context.Context, api *client.Client, source, done string, change jobChange) error {
	defer a.Waiting("Still working on the jobs of " + source)()
	var outcomes []jobOutcome
	sources := map[string]bool{}
	for job, err := range client.All(func(paging resource.Paging) (resource.Page[resource.Job], error) {
		return api.Jobs(ctx, resource.JobQuery{Paging: paging})
	}) {
		if err != nil {
			return err
		}
		if sources[job.Source] = true; job.Source == source {
			outcomes = append(outcomes, jobOutcome{Job: job.Name})
		}
	}
	if len(outcomes) == 0 {
		return usagef("--source: no job has the source %.100q%s", source, suggest.Hint(source, sources))
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	for i := range outcomes {
		calls.Go(func() (err error) {
			if outcomes[i].Outcome, err = change(ctx, api, outcomes[i].Job); err != nil {
				return fmt.Errorf("job %s: %w; some jobs may be %s already, and it is safe to try again", outcomes[i].Job, err, done)
			}
			return nil
		})
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	return a.Result(outcomes, func() {
		changed, cancelled := 0, 0
		for _, outcome := range outcomes {
			if cancelled += outcome.Cancelled; outcome.Changed {
				changed++
			}
		}
		a.Linef("%s %d of the %s of source %s.", strings.ToUpper(done[:1])+done[1:], changed, output.Count(len(outcomes), "job"), source)
		if cancelled > 0 {
			a.Linef("Cancelled %s.", output.Count(cancelled, "live run"))
		}
	})
}
