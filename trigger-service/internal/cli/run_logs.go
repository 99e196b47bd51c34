package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

const followEvery = 300 * time.Millisecond

func (a *app) runLogs() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print what a run and its parts, or one part, have logged",
		Example: `belfry run logs $RUN_ID -f
belfry run logs $RUN_ID.3 --json`,
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			lines := logLines(ctx, api, args[0], follow)
			if a.JSON {
				return output.Table[resource.LogLine]{}.Stream(a.Printer, lines)
			}
			for line, err := range lines {
				if err != nil {
					return err
				}
				if a.Text(logText(line)); a.Err() != nil {
					break
				}
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "Keep printing until the run has ended.")
	return cmd
}

// logLines reads a log to its end so far, or follows it until its run or ctx ends.
func logLines(ctx context.Context, api *client.Client, id string, follow bool) iter.Seq2[resource.LogLine, error] {
	return func(yield func(resource.LogLine, error) bool) {
		for cursor := ""; ; {
			log, err := api.Log(ctx, id, cursor)
			if err != nil {
				if !follow || ctx.Err() == nil {
					yield(resource.LogLine{}, err)
				}
				return
			}
			for _, line := range log.Lines {
				if !yield(line, nil) {
					return
				}
			}
			if cursor = log.Next; !log.More && (!follow || !log.Live || !pause.For(ctx, followEvery)) {
				return
			}
		}
	}
}

// logText indents a line's own line breaks, so that it cannot pass for several.
func logText(line resource.LogLine) string {
	var source string
	if line.Part > 0 {
		source = fmt.Sprintf("[part %d] ", line.Part)
	}
	if line.Attempt > 1 {
		source += fmt.Sprintf("[attempt %d] ", line.Attempt)
	}
	text := fmt.Sprintf("%s %-6s %s%s", line.At.UTC().Format("2006-01-02T15:04:05.000Z"), line.Level, source, line.Text)
	return strings.ReplaceAll(text, "\n", "\n    ")
}
