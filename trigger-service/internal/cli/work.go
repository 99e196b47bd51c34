package cli

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/command"
)

const maxConcurrency = 10_000

type workOptions struct {
	job, queue, grace string
	concurrency       int
	logging
}

func (a *app) work() *cobra.Command {
	var o workOptions
	cmd := &cobra.Command{
		Use:   "work --job JOB [flags] -- COMMAND...",
		Short: "Run a command for each task of a job",
		Long: `Run a command for each task of a job. It needs only --amqp.

The command gets the payload on its standard input, and BELFRY_RUN_ID, BELFRY_JOB,
BELFRY_TRIGGER, BELFRY_OWNER, BELFRY_SCHEDULED_AT and BELFRY_ATTEMPT in its
environment. Exit code 0 succeeds, 65 dead-letters the task at once, and any other
is retried. A timeout or a cancel ends the command's whole process group.`,
		Example: `belfry work --job reports.daily -- ./report.sh
belfry work --job thumbnails --concurrency 4 -- python3 resize.py --quality 80`,
		Annotations: noResult,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("COMMAND is missing; put it after --")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := a.commandWorker(o, args)
			if err != nil {
				return err
			}
			return w.Run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&o.job, "job", "", "The job to work on. Required.")
	flags.StringVar(&o.queue, "queue", "", "The job's queue, if its definition sets one.")
	flags.IntVar(&o.concurrency, "concurrency", worker.DefaultConcurrency, "How many commands may run at once.")
	flags.StringVar(&o.grace, "grace", "20s", "How long running commands have to finish at shutdown.")
	o.addFlags(flags)
	return cmd
}

// check returns the grace period.
func (o workOptions) check() (time.Duration, error) {
	var problems definition.Problems
	if err := schemas.CheckName(o.job); err != nil {
		problems.Addf("job", "%v", err)
	}
	if err := schemas.CheckName(o.queue); err != nil && o.queue != "" {
		problems.Addf("queue", "%v", err)
	}
	if o.concurrency < 1 || o.concurrency > maxConcurrency {
		problems.Addf("concurrency", "%d is out of range: use 1 to %d", o.concurrency, maxConcurrency)
	}
	grace, err := schedule.ParseDuration(o.grace)
	if err != nil {
		problems.Addf("grace", "%v", err)
	}
	// The kit would read zero as its default.
	return max(grace, time.Millisecond), problems.Err()
}

func (a *app) commandWorker(o workOptions, args []string) (*worker.Worker, error) {
	grace, err := o.check()
	if err != nil {
		return nil, err
	}
	if err := need("amqp", a.AMQP); err != nil {
		return nil, err
	}
	log, err := o.logger(a.Stderr)
	if err != nil {
		return nil, err
	}
	handler, err := command.New(command.Config{Args: args, Stdout: a.Stdout, Stderr: a.Stderr})
	if err != nil {
		return nil, usagef("%v", err)
	}
	w, err := worker.New(worker.Config{URL: a.AMQP, Logger: log, Grace: grace})
	if err != nil {
		return nil, usagef("--amqp: %v", errors.Unwrap(err))
	}
	worker.Handle(w, o.job, handler, worker.Queue(cmp.Or(o.queue, o.job)), worker.Concurrency(o.concurrency))
	return w, nil
}
