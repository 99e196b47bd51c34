package deffile

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// slips are common causes of a syntax error, which the parser's own words would not reveal.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`^[^#]*\bcron:\s+(([*@])[^#}]*[^#}\s])`), `YAML needs quotes around a value that starts with $2: write cron: "$1"`},
	{regexp.MustCompile(`^ *\t+[^\s"{}\[\]]`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(^ *|[:-])\x{a0}`), "this line has a no-break space (U+00A0) where a plain one belongs"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "this is not a comment in JSON or YAML; YAML's start with #"},
	{regexp.MustCompile("^```"), "remove this Markdown fence"},
}

func syntaxFault(err error, text []byte) *Fault {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return faultAt(0, "", "%v", err)
	}
	at := syntax.Mark.Line
	// The parser often notices a slip only a line or two later.
	for _, number := range []int{at, at - 1, at - 2} {
		line := lineAt(text, number)
		for _, slip := range slips {
			if match := slip.pattern.FindSubmatchIndex(line); match != nil {
				return faultAt(number, "", "%s", slip.pattern.Expand(nil, []byte(slip.advice), line, match))
			}
		}
	}
	if start := syntax.ContextMark.Line; start > 0 && start != at {
		return faultAt(at, "", "%s (%s that starts on line %d)", syntax.Message, syntax.ContextMsg, start)
	}
	return faultAt(at, "", "%s", strings.TrimSpace(syntax.Message+" "+syntax.ContextMsg))
}

// lineAt returns the start of a line, enough to find a slip in.
func lineAt(text []byte, number int) []byte {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return line[:min(len(line), 300)]
		}
	}
	return nil
}
