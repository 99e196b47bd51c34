// Package cli is the belfry command. Each file defines one group of commands.
// Whatever is remote goes through the public client, and the node validates it.
package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

// Process is what a command sees of the world.
type Process struct {
	Args           []string
	Getenv         func(string) string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// app is what the commands of one call share.
type app struct {
	Process
	*output.Printer
	settings
}

// Run carries out one command line and returns its exit code.
func Run(ctx context.Context, process Process) int {
	a := &app{Process: process, Printer: output.New(process.Stdout, process.Stderr)}
	cmd, err := a.root().ExecuteContextC(ctx)
	return a.report(cmd, err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "belfry",
		Short: "Cron for services: schedules in MySQL, tasks through RabbitMQ",
		Example: `belfry dev --demo
belfry job create reports.daily --cron "0 2 * * *" --tz Europe/Berlin
belfry work --job reports.daily -- ./report.sh`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Processes", a.dev(), a.serve(), a.work())
	section("Definitions", a.apply(), a.export(), a.importing(), a.job(), a.trigger(), a.calendar(), a.next())
	section("Runs", a.run(), a.dead())
	section("Operations", a.doctor(), a.worker(), a.node(), a.channel(), a.alert(), a.audit(), a.token(), a.owner(), a.migrate())
	root.AddCommand(a.version(), a.completion())

	a.addSettings(root.PersistentFlags())
	root.SetArgs(append([]string{}, a.Args...)) // Given nil, cobra would read os.Args.
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetFlagErrorFunc(flagError)
	root.SetGlobalNormalizationFunc(flagAliases)
	a.applyConventions(root)
	return root
}
