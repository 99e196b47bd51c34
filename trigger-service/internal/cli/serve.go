package cli

import (
	"cmp"
	"io"
	"log/slog"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry/belfry/trigger-service/internal/cli/dev"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/node"
)

func (a *app) dev() *cobra.Command {
	o := dev.Options{Version: version(), Print: a.Printer, Log: a.Stderr}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run MySQL, RabbitMQ and a node on this machine",
		Long: `Run a private MySQL and RabbitMQ on free loopback ports, and a trigger node.
The servers are installed if they are missing. Data survives restarts.

While it runs, DIR/env holds the addresses and an admin token as shell exports.
With the default folder, other belfry commands find them by themselves.`,
		Example: `belfry dev --demo
belfry dev --dir /tmp/belfry-trial`,
		Annotations: noResult,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			defaultDir := dev.DefaultDir(a.Getenv)
			if o.Dir = cmp.Or(o.Dir, defaultDir); o.Dir == "" {
				return usagef("pass --dir: with no HOME there is no default folder")
			}
			if o.Dir, err = filepath.Abs(o.Dir); err != nil {
				return err
			}
			o.Found = o.Dir == defaultDir
			return dev.Run(cmd.Context(), o)
		},
	}
	cmd.Flags().StringVar(&o.Dir, "dir", "", "The `folder` for data and logs. Default ~/.local/state/belfry/dev.")
	cmd.Flags().BoolVar(&o.Demo, "demo", false, "Add a few jobs and a worker, and print their runs.")
	addOriginsFlag(cmd.Flags(), &o.AllowedOrigins)
	return cmd
}

func (a *app) serve() *cobra.Command {
	config := node.Config{Version: version()}
	var logs logging
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a trigger node",
		Long: `Run a trigger node: it migrates the database, fires schedules and serves the API.
Any number of nodes can share one database and broker.`,
		Example: `belfry serve --db mysql://belfry:PASSWORD@db:3306/belfry --amqp amqp://belfry:PASSWORD@mq:5672/
belfry serve --listen :8470 --tls-cert node.pem --tls-key node.key`,
		Annotations: noResult,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := need("db", a.DB); err != nil {
				return err
			}
			if err := need("amqp", a.AMQP); err != nil {
				return err
			}
			if config.Log, err = logs.logger(a.Stderr); err != nil {
				return err
			}
			if a.Getenv("GOGC") == "" && a.Getenv("GOMEMLIMIT") == "" {
				defer runtime.KeepAlive(paceCollector())
			}
			config.DB, config.AMQP = a.DB, a.AMQP
			n, err := node.Start(cmd.Context(), config)
			if err != nil {
				return err
			}
			config.Log.Info("listening", "url", n.URL(), "version", config.Version)
			return n.Wait()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Listen, "listen", defaultListen, "The `address` of the API and the console.")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "Serve HTTPS with the certificate in this PEM `file`.")
	flags.StringVar(&config.TLSKey, "tls-key", "", "The PEM `file` with the certificate's key.")
	addOriginsFlag(flags, &config.AllowedOrigins)
	flags.StringVar(&config.ManagementURL, "management-url", "", "The `URL` of RabbitMQ's management UI, for the console's links to queues and exchanges.")
	flags.VisitAll(addTwin)
	logs.addFlags(flags)
	return cmd
}

func addOriginsFlag(flags *pflag.FlagSet, origins *[]string) {
	flags.StringSliceVar(origins, "allow-origin", nil, "Web `origins` whose pages may call the API, such as https://app.example.com.")
}

// paceCollector lets the heap grow by 40 MiB plus half of what is live between
// collections. A node keeps little and allocates fast, so by default it would
// collect all the time, and a higher percentage would make a large apply swell it.
// The block that it returns counts as live but is never touched, so it takes no memory.
func paceCollector() []byte {
	debug.SetGCPercent(50)
	return make([]byte, 80<<20)
}

// logging is the flags of a command that runs for long.
type logging struct{ level, format string }

func (l *logging) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.level, "log-level", "info", "debug, info, warn or error.")
	flags.StringVar(&l.format, "log-format", "text", "text or json.")
	addTwin(flags.Lookup("log-level"))
	addTwin(flags.Lookup("log-format"))
}

func (l *logging) logger(to io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return nil, usagef("--log-level: %.40q is not one of debug, info, warn, error", l.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch l.format {
	case "text":
		return slog.New(slog.NewTextHandler(to, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(to, options)), nil
	}
	return nil, usagef("--log-format: %.40q is not one of text, json", l.format)
}

func (a *app) migrate() *cobra.Command {
	return &cobra.Command{
		Use:     "migrate",
		Short:   "Bring the database's tables up to date",
		Long:    "Bring the database's tables up to date. It needs only --db. A node does the same when it starts.",
		Example: "belfry migrate --db mysql://belfry:PASSWORD@db:3306/belfry",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := need("db", a.DB); err != nil {
				return err
			}
			db, err := node.OpenDatabase(cmd.Context(), a.DB)
			if err != nil {
				return err
			}
			defer db.Close()
			return a.Result(map[string]any{"version": db.Version, "applied": db.Steps}, func() {
				a.Linef("Applied %s. The database is at version %d.", output.Count(db.Steps, "migration"), db.Version)
			})
		},
	}
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "belfry version",
		RunE: func(*cobra.Command, []string) error {
			return a.Result(map[string]string{"version": version(), "go": runtime.Version()}, func() {
				a.Linef("belfry %s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			})
		},
	}
}

// release is set by the linker, in release archives and images.
var release string

// version is the release, or else the module's, which the go command takes from the tag or the commit.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
