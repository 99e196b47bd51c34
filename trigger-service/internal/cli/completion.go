package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
)

const completionTimeout = 2 * time.Second

func (a *app) completion() *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the completion script for bash, zsh or fish",
		Example: `source <(belfry completion bash)
belfry completion fish > ~/.config/fish/completions/belfry.fish`,
		Annotations: noResult,
		ValidArgs:   []string{"bash", "zsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case "bash":
				return cmd.Root().GenBashCompletionV2(a.Stdout, true)
			case "zsh":
				return cmd.Root().GenZshCompletion(a.Stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(a.Stdout, true)
			}
			return usagef("%.40q is not one of %s", args[0], strings.Join(cmd.ValidArgs, ", "))
		},
	}
}

// addCompletions completes the arguments and flags that name something on the node.
func (a *app) addCompletions(cmd *cobra.Command) {
	if cmd.ValidArgs == nil && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if names := parameters(cmd); len(args) < len(names) {
				return a.completeName(strings.ToLower(strings.Trim(names[len(args)], "[]")))(cmd, args, typed)
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
	}
	for _, kind := range []string{"job", "calendar", "channel"} {
		_ = cmd.RegisterFlagCompletionFunc(kind, a.completeName(kind)) // It fails if the command has no such flag.
	}
}

func (a *app) completeName(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (matches []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		if err := a.loadSettings(cmd.Flags()); err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		api, err := a.client()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		for _, name := range storedNames(ctx, api, kind, args, typed) {
			if strings.HasPrefix(name, typed) {
				matches = append(matches, name)
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

// storedNames lists one page of names. If the node cannot say, there are none to offer.
func storedNames(ctx context.Context, api *client.Client, kind string, args []string, typed string) (names []string) {
	paging := resource.Paging{Limit: 1000}
	switch kind {
	case "job":
		page, _ := api.Jobs(ctx, resource.JobQuery{Paging: paging, Search: typed})
		for _, job := range page.Items {
			names = append(names, job.Name)
		}
	case "trigger":
		page, _ := api.Triggers(ctx, resource.TriggerQuery{Paging: paging, Job: args[0]})
		for _, trigger := range page.Items {
			names = append(names, trigger.Name)
		}
	case "channel":
		channels, _ := api.Channels(ctx)
		for _, channel := range channels {
			names = append(names, channel.Name)
		}
	case "calendar":
		calendars, _ := api.Calendars(ctx)
		for _, calendar := range calendars {
			names = append(names, calendar.Name)
		}
	}
	return names
}
