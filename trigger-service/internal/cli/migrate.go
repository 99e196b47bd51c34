package cli

import (
	"github.com/spf13/cobra"

	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/node"
)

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
