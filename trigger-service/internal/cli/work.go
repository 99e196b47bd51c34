package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/workfile"
	worker "github.com/belfry/belfry/worker-kit"
	"github.com/belfry/belfry/worker-kit/command"
)

type workOptions struct {
	job, queue, grace, file string
	concurrency             int
	logging
}

func (a *app) work() *cobra.Command {
	var o workOptions
	cmd := &cobra.Command{
		Use:   "work (--job JOB -- COMMAND... | -f FILE) [flags]",
		Short: "Run a command or an HTTP call for each task",
		Long: `Run a command for each task of a job. It needs only --amqp.

The command gets the payload on its standard input, and BELFRY_RUN_ID, BELFRY_JOB,
BELFRY_TRIGGER, BELFRY_OWNER, BELFRY_SCHEDULED_AT, BELFRY_ATTEMPT, BELFRY_SHARD and
BELFRY_SHARDS in its environment. For a dependent job, BELFRY_INPUTS names a JSON file
of its parents' outputs. What the command prints also goes to the run's log.

Exit code 0 succeeds, 65 dead-letters the task at once, and any other is retried.
A timeout or a cancel ends the command's whole process group.

With -f, one process serves all the jobs of a worker file, each a command or an
HTTP call.`,
		Example: `belfry work --job reports.daily -- ./report.sh
belfry work --job thumbnails --concurrency 4 -- python3 resize.py --quality 80
belfry work -f worker.yaml`,
		Annotations: noResult,
		Args: func(cmd *cobra.Command, args []string) error {
			switch given := cmd.Flags().Changed; {
			case o.file == "" && len(args) == 0:
				return errors.New("COMMAND is missing; put it after --")
			case o.file != "" && (len(args) > 0 || given("job") || given("queue") || given("concurrency")):
				return errors.New("-f takes no COMMAND, --job, --queue or --concurrency; the file says all that")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			w, err := a.commandWorker(cmd.Context(), o, args)
			if err != nil {
				return err
			}
			return w.Run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&o.job, "job", "", "The job to work on.")
	flags.StringVarP(&o.file, "file", "f", "", "A worker `file` that lists jobs, or - for standard input.")
	flags.StringVar(&o.queue, "queue", "", "The job's queue, if its definition sets one.")
	flags.IntVar(&o.concurrency, "concurrency", worker.DefaultConcurrency, "How many commands may run at once.")
	flags.StringVar(&o.grace, "grace", "20s", "How long running commands have to finish at shutdown.")
	o.addFlags(flags)
	return cmd
}

// check returns the grace period.
func (o workOptions) check() (time.Duration, error) {
	var problems definition.Problems
	if err := schemas.CheckName(o.job); err != nil && o.file == "" {
		problems.Addf("job", "%v", err)
	}
	problems = append(problems, workfile.CheckQueue(o.queue, &o.concurrency)...)
	grace, err := schedule.ParseDuration(o.grace)
	if err != nil {
		problems.Addf("grace", "%v", err)
	}
	// The kit would read zero as its default.
	return max(grace, time.Millisecond), problems.Err()
}

func (a *app) commandWorker(ctx context.Context, o workOptions, args []string) (*worker.Worker, error) {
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
	jobs, err := a.servedJobs(ctx, o, args)
	if err != nil {
		return nil, err
	}
	w, err := worker.New(worker.Config{URL: a.AMQP, Logger: log, Grace: grace})
	if err != nil {
		return nil, usagef("--amqp: %v", errors.Unwrap(err))
	}
	for _, j := range jobs {
		worker.Handle(w, j.name, j.handler, j.options...)
	}
	return w, nil
}

// servedJob is a job and how this process handles it.
type servedJob struct {
	name    string
	handler worker.Handler
	options []worker.Option
}

func (a *app) servedJobs(ctx context.Context, o workOptions, args []string) ([]servedJob, error) {
	if o.file != "" {
		return a.readWorkFile(ctx, o.file)
	}
	handler, err := command.New(command.Config{Args: args, Stdout: a.Stdout, Stderr: a.Stderr})
	if err != nil {
		return nil, usagef("%v", err)
	}
	return []servedJob{{o.job, handler, []worker.Option{worker.Queue(cmp.Or(o.queue, o.job)), worker.Concurrency(o.concurrency)}}}, nil
}
