package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2

	maxErrorLines = 100
)

// wrongInput reports whether the request itself was at fault.
func wrongInput(refusal *resource.Error) bool {
	return slices.Contains([]int{
		http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusPreconditionFailed,
		http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
	}, refusal.Status)
}

// runError comes from a command that ran. Any other error is cobra's, about the command line.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// usagef is an error in what the user gave.
func usagef(format string, args ...any) error {
	return definition.Problems{{Message: fmt.Sprintf(format, args...)}}
}

// report prints an error, one line for each thing wrong, and picks the exit code.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	}
	if _, ran := errors.AsType[runError](err); !ran {
		a.Notef("belfry: %v (see %s --help)", err, cmd.CommandPath())
		return exitUsage
	}
	lines, code := a.explain(cmd, err)
	for _, line := range lines[:min(len(lines), maxErrorLines)] {
		a.Notef("%s", line)
	}
	if len(lines) > maxErrorLines {
		a.Notef("... and %d more", len(lines)-maxErrorLines)
	}
	return code
}

func (a *app) explain(cmd *cobra.Command, err error) (lines []string, code int) {
	if file, ok := errors.AsType[*deffile.Error](err); ok {
		return file.Lines(), exitUsage
	}
	refusal, refused := errors.AsType[*resource.Error](err)
	problems, wrong := errors.AsType[definition.Problems](err)
	if refused {
		problems, wrong = refusal.Problems, wrongInput(refusal)
	}
	if code = exitFailed; wrong {
		code = exitUsage
	}
	for _, problem := range problems {
		problem.Field = fieldflag.Name(cmd.Flags(), envelope.ReplaceAllString(problem.Field, ""))
		lines = append(lines, "belfry: "+problem.String())
	}
	switch {
	case len(lines) > 0:
		return lines, code
	case errors.Is(err, context.Canceled):
		return []string{"belfry: interrupted"}, code
	case refused:
		return []string{"belfry: " + err.Error() + a.tokenHint(refusal)}, code
	}
	return strings.Split("belfry: "+err.Error()+a.serverHint(err), "\n"), code
}

// envelope is the part of a field's path that means nothing on a command line.
var envelope = regexp.MustCompile(`^((body|query|path|triggers\[0\]|ids\[\d+\])(\.|$))+`)

func (a *app) tokenHint(refusal *resource.Error) string {
	if refusal.Status == http.StatusUnauthorized && a.Token == "" {
		return `; pass --token or set BELFRY_TOKEN ("belfry token create" makes one)`
	}
	return ""
}

func (a *app) serverHint(err error) string {
	if _, unreachable := errors.AsType[*net.OpError](err); unreachable && a.Server == "" && strings.Contains(err.Error(), defaultListen) {
		return `; start "belfry dev", or pass --server or set BELFRY_SERVER`
	}
	return ""
}

func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	names := map[string]bool{}
	for _, child := range cmd.Commands() {
		names[child.Name()] = true
	}
	return fmt.Errorf("unknown command %.40q%s", args[0], suggest.Hint(args[0], names))
}

// flagError names an unknown flag without its value, which may be a secret.
func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return noSubcommand(cmd, cmd.Flags().Args())
	}
	typed := "--" + unknown.GetSpecifiedName()
	if shorthands := unknown.GetSpecifiedShortnames(); shorthands != "" {
		typed, _, _ = strings.Cut("-"+shorthands, "=")
	}
	names := map[string]bool{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names["--"+flag.Name] = true })
	return fmt.Errorf("unknown flag %.40s%s", typed, suggest.Hint(typed, names))
}
