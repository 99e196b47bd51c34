package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
)

func (a *app) apply() *cobra.Command {
	var request resource.Apply
	var paths []string
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the stored definitions match a file",
		Long: `Make the stored definitions match a YAML or JSON file, all or nothing, and print
the difference with the next fires of each new or changed schedule.`,
		Example: `belfry apply -f jobs.yaml --dry-run
belfry apply -f jobs.yaml --prune`,
	}
	flags := cmd.Flags()
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
		if len(paths) != 1 {
			return usagef("pass -f once, with a file or - for standard input; one file can hold several documents")
		}
		defer a.Waiting("Still working on " + paths[0])()
		file, err := a.readDefinitions(ctx, paths[0])
		if err != nil {
			return err
		}
		if len(file.Documents) == 0 {
			a.Notef("Note: the file is empty.")
		}
		request.Documents, api.HTTP.Timeout = file.Documents, 0
		applied, err := api.Apply(ctx, request)
		if refusal, ok := errors.AsType[*resource.Error](err); ok && len(refusal.Problems) > 0 && wrongInput(refusal) {
			for i, problem := range refusal.Problems {
				refusal.Problems[i].Field = fieldflag.Name(flags, problem.Field)
			}
			return file.Locate(refusal.Problems)
		}
		if err != nil {
			return err
		}
		return a.Result(applied, func() {
			a.printChanges(applied.Changes)
			a.Linef("%s", summary(applied, request.DryRun))
		})
	})
	flags.StringArrayVarP(&paths, "file", "f", nil, "The definition `file`, or - for standard input. Required.")
	flags.BoolVar(&request.DryRun, "dry-run", false, "Check the file and print the difference, but change nothing.")
	flags.BoolVar(&request.Prune, "prune", false, "Delete what the file's source no longer defines.")
	flags.BoolVar(&request.Adopt, "adopt", false, "Take over names that belong to another source.")
	flags.BoolVar(&request.Force, "force", false, "Prune even from an empty file, or a job with owned triggers or live runs.")
	return cmd
}

// readDefinitions reads a file and the .ics files that it names.
func (a *app) readDefinitions(ctx context.Context, path string) (*deffile.File[definition.File], error) {
	file, err := readInput(ctx, a.Stdin, path, deffile.Read[definition.File])
	if err != nil {
		return nil, err
	}
	var problems definition.Problems
	for d, document := range file.Documents {
		for c := range document.Calendars {
			problems.Nest(fmt.Sprintf("documents[%d].calendars[%d]", d, c), completeCalendar(&document.Calendars[c], filepath.Dir(path)))
		}
	}
	if len(problems) > 0 {
		return nil, file.Locate(problems)
	}
	return file, nil
}

func (a *app) export() *cobra.Command {
	var owned bool
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the stored definitions as a file that apply reads",
		Example: "belfry export > jobs.yaml",
		RunE: a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
			api.HTTP.Timeout = 0
			documents, err := api.Export(ctx, owned)
			if err != nil {
				return err
			}
			if a.JSON {
				return output.Table[definition.File]{}.Print(a.Printer, documents)
			}
			return printYAML(a.Printer, documents...)
		}),
	}
	cmd.Flags().BoolVar(&owned, "owned", false, "Include the triggers of end users.")
	return cmd
}

func printYAML[T any](p *output.Printer, documents ...T) error {
	text, err := deffile.Marshal(documents...)
	p.Text(string(text))
	return err
}
