// Dockerlint reads a Dockerfile from standard input with BuildKit's own parser,
// and exits 1 on an error or a warning. It is a module of its own to keep BuildKit out of Belfry's.
package main

import (
	"fmt"
	"os"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

func main() {
	file, err := parser.Parse(os.Stdin)
	if err != nil {
		fail(err)
	}
	warn := func(rule, _, _, message string, _ []parser.Range) { fail(rule + ": " + message) }
	if _, _, err := instructions.Parse(file.AST, linter.New(&linter.Config{Warn: warn})); err != nil {
		fail(err)
	}
}

func fail(reason any) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(1)
}
