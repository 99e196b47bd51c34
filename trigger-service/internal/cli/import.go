package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
	"github.com/belfry/belfry/trigger-service/internal/importer"
	"github.com/belfry/belfry/trigger-service/internal/importer/tables"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const importHelp = `

The jobs start paused. Whatever cannot be carried over is listed on standard error
with its place; the rest is still printed, and the exit code is 1.`

// conversion imports from a file's path or a database's URL.
type conversion func(ctx context.Context, from string, o importer.Options) (*importer.Result, error)

func (a *app) importing() *cobra.Command {
	return group("import", "Print another scheduler's jobs as a definition file", "belfry import crontab my.cron --tz Europe/Berlin > jobs.yaml",
		a.importCrontab(),
		a.importCommand(&cobra.Command{
			Use:     "k8s FILE",
			Short:   "Print the Kubernetes CronJobs of a YAML or JSON file, or - for standard input, as definitions",
			Example: "belfry import k8s cronjobs.yaml --tz UTC > jobs.yaml",
		}, a.fromFile(importer.Kubernetes)),
		a.importTables(&cobra.Command{
			Use:     "quartz URL",
			Short:   "Print the jobs in Quartz's MySQL tables, which are only read, as definitions",
			Example: "belfry import quartz mysql://reader:secret@db:3306/app --tz America/New_York > jobs.yaml",
		}, "QRTZ_", importer.QuartzTables, importer.Quartz),
		a.importTables(&cobra.Command{
			Use:     "xxl-job URL",
			Short:   "Print the jobs in XXL-JOB's MySQL tables, which are only read, as definitions",
			Example: "belfry import xxl-job mysql://reader:secret@db:3306/xxl_job --tz Asia/Shanghai > jobs.yaml",
		}, "xxl_job_", importer.XXLJobTables, importer.XXLJob))
}

// importCommand completes the command of one kind of source.
func (a *app) importCommand(cmd *cobra.Command, convert conversion) *cobra.Command {
	var o importer.Options
	cmd.Long = cmd.Short + "." + importHelp
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	cmd.Flags().StringVar(&o.Zone, "timezone", "", "The `zone` that the old scheduler runs in, for schedules that name none. Also --tz. Required.")
	cmd.Flags().StringVar(&o.Source, "source", cmd.Name(), "The source of the definitions. Give each import its own.")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Zone == "" {
			return usagef("pass --tz with the zone that the old scheduler runs in, such as Europe/Berlin or UTC")
		}
		if _, err := schedule.LoadZone(o.Zone); err != nil {
			return usagef("--tz: %v", err)
		}
		if err := schemas.CheckName(o.Source); err != nil {
			return usagef("--source: %v", err)
		}
		o.Now = time.Now()
		result, err := convert(cmd.Context(), args[0], o)
		if err != nil {
			return err
		}
		return a.printImport(result)
	}
	return cmd
}

func (a *app) printImport(result *importer.Result) (err error) {
	if a.JSON {
		err = a.Result([]definition.File{result.Definitions}, nil)
	} else {
		err = printYAML(a.Printer, result.Definitions)
	}
	for _, remark := range result.Remarks {
		a.Notef("%s", remark)
	}
	jobs := output.Count(len(result.Definitions.Jobs), "paused job")
	if losses := result.Losses(); err == nil && losses > 0 {
		return fmt.Errorf("printed %s, but could not carry over %s", jobs, output.Count(losses, "thing"))
	}
	a.Notef("Printed %s.", jobs)
	return err
}

func (a *app) fromFile(convert func(name string, data []byte, o importer.Options) (*importer.Result, error)) conversion {
	return func(ctx context.Context, path string, o importer.Options) (*importer.Result, error) {
		return readInput(ctx, a.Stdin, path, func(name string, r io.Reader) (*importer.Result, error) {
			data, err := io.ReadAll(io.LimitReader(r, resource.MaxApply+1))
			if err != nil {
				return nil, err
			}
			if len(data) > resource.MaxApply {
				return nil, usagef("%s is larger than the limit of %d MiB", name, resource.MaxApply>>20)
			}
			return convert(name, data, o)
		})
	}
}

func (a *app) importCrontab() *cobra.Command {
	var system bool
	var workerFile string
	convert := a.fromFile(func(name string, data []byte, o importer.Options) (*importer.Result, error) {
		return importer.Crontab(name, data, system, o)
	})
	cmd := a.importCommand(&cobra.Command{
		Use:   "crontab FILE",
		Short: "Print the entries of a crontab, or - for standard input, as definitions",
		Example: `belfry import crontab my.cron --tz Europe/Berlin --worker-file worker.yaml > jobs.yaml
belfry import crontab /etc/crontab --system --tz UTC --source web-1 --worker-file worker.yaml > jobs.yaml`,
	}, func(ctx context.Context, path string, o importer.Options) (*importer.Result, error) {
		if sameFile(path, workerFile) || workerFile == "-" {
			return nil, usagef("--worker-file: name a file of its own")
		}
		result, err := convert(ctx, path, o)
		if err != nil {
			return nil, err
		}
		if workerFile == "" {
			a.Notef("Note: a definition holds no command. Pass --worker-file to write the commands for a worker.")
			return result, nil
		}
		text, err := deffile.Marshal(result.Worker)
		if err != nil {
			return nil, err
		}
		// Commands and their variables often hold passwords.
		if old, err := os.Stat(workerFile); err == nil && old.Mode().IsRegular() {
			if err := os.Chmod(workerFile, 0o600); err != nil {
				return nil, err
			}
		}
		return result, os.WriteFile(workerFile, text, 0o600)
	})
	cmd.Flags().BoolVar(&system, "system", false, "Each entry names a user before its command, as in /etc/crontab and /etc/cron.d.")
	cmd.Flags().StringVar(&workerFile, "worker-file", "", "Write the commands to this `file`, for \"belfry work -f\".")
	return cmd
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (a *app) importTables(cmd *cobra.Command, prefix string, names []string, convert func(importer.Tables, importer.Options) *importer.Result) *cobra.Command {
	a.importCommand(cmd, func(ctx context.Context, url string, o importer.Options) (*importer.Result, error) {
		db, err := store.OpenForeign(url)
		if err != nil {
			return nil, usagef("%v", err)
		}
		defer db.Close()
		rows, err := tables.Read(ctx, db, prefix, names)
		if _, missing := errors.AsType[*tables.MissingError](err); missing {
			return nil, usagef("%v that this user may read; check the URL, or pass --prefix", err)
		}
		if err != nil {
			return nil, fmt.Errorf("MySQL: %w", err)
		}
		return convert(rows, o), nil
	})
	cmd.Flags().StringVar(&prefix, "prefix", prefix, "What the tables' names start with.")
	return cmd
}
