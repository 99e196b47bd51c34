package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/node"
)

// tokenKeeper is the API, or the database itself.
type tokenKeeper interface {
	CreateToken(context.Context, resource.NewToken) (resource.Token, error)
	Tokens(context.Context, resource.Paging) (resource.Page[resource.Token], error)
	RevokeToken(context.Context, string) (resource.Outcome, error)
}

func (a *app) withTokens(run func(context.Context, tokenKeeper, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if a.DB == "" && a.Token == "" {
			return usagef("pass --db to work on the database itself, or --server and an admin's --token")
		}
		if a.Token != "" && !cmd.Flags().Changed("db") {
			return a.remote(func(ctx context.Context, api *client.Client, args []string) error { return run(ctx, api, args) })(cmd, args)
		}
		db, err := node.OpenDatabase(cmd.Context(), a.DB)
		if err != nil {
			return err
		}
		defer db.Close()
		return run(cmd.Context(), db, args)
	}
}

func (a *app) token() *cobra.Command {
	cmd := group("token", "Create, list and revoke API tokens",
		"belfry token create first --role admin --db mysql://belfry:PASSWORD@db:3306/belfry",
		a.tokenCreate(), a.tokenList(), a.tokenRevoke())
	cmd.Long = `Create, list and revoke API tokens. Given --db, or BELFRY_DB and no token,
these commands work on the database itself, which is how the first token is made.`
	return cmd
}

func (a *app) tokenCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a token and print its secret, once",
		Example: `export BELFRY_TOKEN=$(belfry token create first --role admin)
belfry token create billing-ci --role operator --jobs "billing.*" --expires-in 90d`,
	}
	fields := fieldflag.Add[resource.NewToken](cmd.Flags(), "name")
	cmd.RunE = a.withTokens(func(ctx context.Context, tokens tokenKeeper, args []string) error {
		request := resource.NewToken{Name: args[0]}
		if err := fields.Apply(&request); err != nil {
			return err
		}
		token, err := tokens.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		return a.Result(token, func() { a.Linef("%s", token.Secret) })
	})
	return cmd
}

var tokenTable = output.Table[resource.Token]{
	Columns: "NAME ROLE JOBS OWNER CREATED EXPIRES",
	Empty:   "There are no tokens.",
	Row: func(t resource.Token) []string {
		return []string{t.Name, t.Role, t.Jobs, t.Owner, output.Relative(t.CreatedAt), cmp.Or(output.Relative(t.ExpiresAt), "never")}
	},
}

func (a *app) tokenList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List tokens, without their secrets",
		Example: "belfry token list",
		RunE: a.withTokens(func(ctx context.Context, tokens tokenKeeper, _ []string) error {
			return tokenTable.Stream(a.Printer, client.All(func(paging resource.Paging) (resource.Page[resource.Token], error) {
				return tokens.Tokens(ctx, paging)
			}))
		}),
	}
}

func (a *app) tokenRevoke() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a token",
		Example: "belfry token revoke billing-ci",
		RunE: a.withTokens(func(ctx context.Context, tokens tokenKeeper, args []string) error {
			outcome, err := tokens.RevokeToken(ctx, args[0])
			if err != nil {
				return err
			}
			return a.Result(outcome, func() { a.Linef("Revoked token %s.", args[0]) })
		}),
	}
	// Revoking is urgent and loses no data, so it never asks. The flag is there for those who expect it.
	cmd.Flags().BoolP("yes", "y", false, "")
	cmd.Flags().Lookup("yes").Hidden = true
	return cmd
}
