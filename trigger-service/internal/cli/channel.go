package cli

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

var channelTable = output.Table[resource.Channel]{
	Columns: "NAME KIND HOST TO",
	Empty:   "There are no channels, so nobody hears of a failure.",
	Row:     func(c resource.Channel) []string { return []string{c.Name, c.Kind, c.Host, strings.Join(c.To, ", ")} },
}

func (a *app) channel() *cobra.Command {
	return group("channel", "Manage where alerts go", "belfry channel list", a.channelCreate(), &cobra.Command{
		Use:     "list",
		Short:   "List channels, without their secrets",
		Example: "belfry channel list",
		RunE:    listAll(a, channelTable, (*client.Client).Channels),
	}, a.channelShow(), a.channelTest(), a.channelDelete())
}

func (a *app) channelCreate() *cobra.Command {
	var request resource.NewChannel
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a channel",
		Long: `Create a channel. The one named default hears of the failures of all jobs.
A webhook's signing secret is printed once. With --url - the URL is read from standard input.`,
		Example: `belfry channel create default --kind slack --url $SLACK_HOOK_URL
belfry channel create pager --kind webhook --url https://pager.example.com/belfry
belfry channel create billing --kind mail --url smtp://belfry:PASSWORD@mail.example.com --from belfry@example.com --to billing@example.com`,
	}
	fields := fieldflag.Add[resource.NewChannel](cmd.Flags(), "name", "to")
	cmd.Flags().StringSliceVar(&request.To, "to", nil, "The `addresses` that mail goes to.")
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		request.Name = args[0]
		if err := fields.Apply(&request); err != nil {
			return err
		}
		if request.URL == "-" {
			piped, err := interruptibly(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.Stdin, 64<<10)) })
			if err != nil {
				return err
			}
			request.URL = strings.TrimSpace(string(piped))
		}
		channel, err := api.CreateChannel(ctx, request)
		if err != nil {
			return err
		}
		return a.Result(channel, func() {
			if channel.Secret == "" {
				a.Linef("Created channel %s. Try it with: belfry channel test %[1]s", channel.Name)
				return
			}
			a.Notef("Created channel %s. Its messages are signed with this secret, which is not shown again:", channel.Name)
			a.Linef("%s", channel.Secret)
		})
	})
	return cmd
}

func (a *app) channelShow() *cobra.Command {
	return &cobra.Command{
		Use:     "show CHANNEL",
		Short:   "Show a channel and its latest alert",
		Example: "belfry channel show default",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			c, err := api.Channel(ctx, args[0])
			if err != nil {
				return err
			}
			return a.Result(c, func() {
				details := []output.Detail{
					{"Name", c.Name}, {"Kind", c.Kind}, {"Host", c.Host}, {"From", c.From}, {"To", strings.Join(c.To, ", ")}, {"Created", output.Moment(c.CreatedAt)},
				}
				// A token that is limited to some jobs may read no alerts.
				if alerts, _ := api.Alerts(ctx, resource.AlertQuery{Paging: resource.Paging{Limit: 1}, Channel: c.Name}); len(alerts.Items) > 0 {
					last := alerts.Items[0]
					details = append(details, output.Detail{"Latest alert", last.Message.Summary}, output.Detail{"Delivery", output.Because(last.State, last.Error)})
				}
				a.Details(details)
			})
		}),
	}
}

func (a *app) channelTest() *cobra.Command {
	return &cobra.Command{
		Use:     "test CHANNEL",
		Short:   "Send a test message now",
		Example: "belfry channel test default",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			c, err := api.TestChannel(ctx, args[0])
			if err != nil {
				return err
			}
			return a.Result(c, func() { a.Linef("%s took the test message.", c.Host) })
		}),
	}
}

func (a *app) channelDelete() *cobra.Command {
	confirm := confirmation{app: a}
	return confirm.addTo(&cobra.Command{
		Use:     "delete CHANNEL",
		Short:   "Delete a channel that no job names",
		Example: "belfry channel delete pager --yes",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			if err := confirm.ask(ctx, "delete channel %q", args[0]); err != nil {
				return err
			}
			outcome, err := api.DeleteChannel(ctx, args[0])
			if err != nil {
				return err
			}
			return a.Result(outcome, func() { a.Linef("Deleted channel %s.", args[0]) })
		}),
	})
}

var alertTable = output.Table[resource.Alert]{
	Columns: "WHEN CHANNEL STATE TRIES NEXT-TRY SUMMARY ERROR",
	Empty:   "No alerts are on record.",
	Row: func(a resource.Alert) []string {
		return []string{output.Relative(a.CreatedAt), a.Channel, a.State, strconv.Itoa(a.Tries), output.Relative(a.NextTryAt), a.Message.Summary, a.Error}
	},
}

func (a *app) alert() *cobra.Command {
	var query resource.AlertQuery
	var limit uint
	list := &cobra.Command{
		Use:     "list",
		Short:   "List alerts and their delivery, latest first",
		Example: "belfry alert list --channel default",
		RunE: a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
			return alertTable.Stream(a.Printer, upTo(limit, func(paging resource.Paging) (resource.Page[resource.Alert], error) {
				query.Paging = paging
				return api.Alerts(ctx, query)
			}))
		}),
	}
	list.Flags().StringVar(&query.Channel, "channel", "", "Only alerts to this channel.")
	limitFlag(list, &limit, 20)
	return group("alert", "Inspect recent alerts", "belfry alert list", list)
}
