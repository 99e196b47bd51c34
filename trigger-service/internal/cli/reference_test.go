package cli

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
)

var update = flag.Bool("update", false, "write the command reference in docs/cli.md again")

const docs = "../../../docs/"

func newRoot() *cobra.Command { return (&app{Printer: output.New(io.Discard, io.Discard)}).root() }

func family(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, family(child)...)
	}
	return all
}

// shellWord is a word in quotes or a bare one, or the point where the shell takes over.
var shellWord = regexp.MustCompile(`"[^"]*"|'[^']*'|[>)].*|[^\s)]+`)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range family(newRoot()) {
		assert.Contains(t, cmd.Example, cmd.CommandPath(), "the example of %s", cmd.CommandPath())
		for line := range strings.Lines(cmd.Example) {
			_, line, _ = strings.Cut(line, "belfry ")
			var args []string
			for _, word := range shellWord.FindAllString(line, -1) {
				if !strings.ContainsAny(word[:1], ">)") {
					args = append(args, strings.Trim(word, `"'`))
				}
			}
			found, args, err := newRoot().Find(args)
			require.NoError(t, err, line)
			require.NoError(t, found.ParseFlags(args), line)
			require.NoError(t, found.ValidateArgs(found.Flags().Args()), line)
		}
	}
}

func reference() string {
	var text strings.Builder
	root := newRoot()
	fmt.Fprintf(&text, "\nEvery command takes these flags:\n\n```\n%s```\n", root.PersistentFlags().FlagUsages())
	for _, cmd := range family(root) {
		if cmd.HasSubCommands() {
			continue
		}
		use := strings.Replace(cmd.Parent().CommandPath()+" "+cmd.Use, " [flags]", "", 1)
		example := strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n")
		fmt.Fprintf(&text, "\n### `%s`\n\n%s\n\n```sh\n%s\n```\n", use, cmp.Or(cmd.Long, cmd.Short+"."), example)
		if flags := cmd.LocalFlags(); flags.HasAvailableFlags() {
			fmt.Fprintf(&text, "\n```\n%s```\n", flags.FlagUsages())
		}
	}
	return text.String()
}

func TestTheManualListsEveryCommandAndFlag(t *testing.T) {
	const marker = "<!-- The rest is generated: go test ./trigger-service/internal/cli -run Manual -update -->\n"
	page, err := os.ReadFile(docs + "cli.md")
	require.NoError(t, err)
	written, generated, found := strings.Cut(string(page), marker)
	require.True(t, found)
	if *update {
		require.NoError(t, os.WriteFile(docs+"cli.md", []byte(written+marker+reference()), 0o644))
		return
	}
	assert.Equal(t, reference(), generated, marker)
}

func TestTheManualListsEveryFieldOfAJobAndATrigger(t *testing.T) {
	page, err := os.ReadFile(docs + "definitions.md")
	require.NoError(t, err)
	for _, kind := range []reflect.Type{reflect.TypeFor[definition.File](), reflect.TypeFor[definition.Job](), reflect.TypeFor[definition.Trigger]()} {
		for _, field := range deffile.Fields(kind) {
			assert.True(t, regexp.MustCompile("`"+field.Key+"[`.]").Match(page), "docs/definitions.md lacks %s", field.Key)
		}
	}
}
