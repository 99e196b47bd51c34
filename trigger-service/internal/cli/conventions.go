package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

// noResult annotates a command that has nothing to print as JSON.
var noResult = map[string]string{"result": "none"}

// applyConventions gives every command what they all have in common.
func (a *app) applyConventions(cmd *cobra.Command) {
	cmd.Example = "  " + strings.ReplaceAll(cmd.Example, "\n", "\n  ")
	cmd.Flags().SortFlags = false
	if cmd.HasSubCommands() {
		// Left to itself, cobra answers an unknown subcommand with help and exit code 0.
		cmd.Args = noSubcommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		for _, child := range cmd.Commands() {
			a.applyConventions(child)
		}
		return
	}
	if cmd.Args == nil {
		cmd.Args = argumentsOfUse
	}
	if cmd.Annotations["result"] != "none" {
		cmd.Flags().BoolVar(&a.JSON, "json", false, "Print JSON.")
	}
	a.addCompletions(cmd)
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.loadSettings(cmd.Flags()); err != nil {
			return err
		}
		if err := run(cmd, args); err != nil {
			return runError{err}
		}
		if err := a.Err(); err != nil {
			return runError{err}
		}
		return nil
	}
}

func group(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: example}
	cmd.AddCommand(commands...)
	return cmd
}

// parameters are the words after a command's name in its Use line: JOB is
// required, [JOB] is optional, and [ID...] is any number.
func parameters(cmd *cobra.Command) []string { return strings.Fields(cmd.Use)[1:] }

func argumentsOfUse(cmd *cobra.Command, args []string) error {
	names := parameters(cmd)
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing", names[len(args)])
	case len(args) <= len(names) || strings.Contains(cmd.Use, "..."):
		return nil
	case args[len(names)] == "false" || args[len(names)] == "true":
		return fmt.Errorf("unexpected argument %[1]q; a switch takes its value as --flag=%[1]s", args[len(names)])
	}
	return fmt.Errorf("unexpected argument %.40q; put a value with spaces or * in quotes", args[len(names)])
}

// flagAliases lets --tz stand for --timezone, and a field's own spelling for its flag's.
func flagAliases(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "tz" {
		name = "timezone"
	}
	return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
}

// remote is the RunE of a command that calls the API.
func (a *app) remote(run func(ctx context.Context, api *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		api, err := a.client()
		if err != nil {
			return err
		}
		defer api.HTTP.CloseIdleConnections()
		return run(cmd.Context(), api, args)
	}
}

// listAll is the RunE of a command that prints a list with no pages.
func listAll[T any](a *app, table output.Table[T], list func(*client.Client, context.Context) ([]T, error)) func(*cobra.Command, []string) error {
	return a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
		items, err := list(api, ctx)
		if err != nil {
			return err
		}
		return table.Print(a.Printer, items)
	})
}

// confirmation is the --yes flag of a command that destroys something.
type confirmation struct {
	*app
	yes bool
}

func (c *confirmation) addTo(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "Do not ask first.")
	return cmd
}

// ask returns nil if the user agrees to the action, such as `delete job "x"`.
func (c *confirmation) ask(ctx context.Context, format string, args ...any) error {
	if c.yes {
		return nil
	}
	action := fmt.Sprintf(format, args...)
	if file, ok := c.Stdin.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return usagef("pass --yes to %s; there is no terminal to ask on", action)
	}
	fmt.Fprintf(c.Stderr, "Really %s? [y/N] ", action)
	line, _ := interruptibly(ctx, func() (string, error) { return bufio.NewReader(c.Stdin).ReadString('\n') })
	if answer := strings.ToLower(strings.TrimSpace(line)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// interruptibly lets Ctrl-C end a wait for input.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		return value, err
	}
}

func limitFlag(cmd *cobra.Command, limit *uint, fallback uint) {
	cmd.Flags().UintVar(limit, "limit", fallback, "How many to list, or 0 for all.")
}

// upTo walks the pages of a list until it has limit items. Zero is no limit.
func upTo[T any](limit uint, list func(resource.Paging) (resource.Page[T], error)) iter.Seq2[T, error] {
	if limit == 0 {
		return client.All(list)
	}
	return client.All(func(paging resource.Paging) (resource.Page[T], error) {
		paging.Limit = int(min(uint(paging.Limit), limit))
		page, err := list(paging)
		if limit -= uint(len(page.Items)); limit == 0 {
			page.Next = ""
		}
		return page, err
	})
}
