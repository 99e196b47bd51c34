package cli

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/trigger-service/internal/cli/dev"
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
