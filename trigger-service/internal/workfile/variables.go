package workfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belfry/belfry/schemas/definition"
)

// reference is ${NAME}, or $${, which stands for ${ itself.
var reference = regexp.MustCompile(`\$\$\{|\$\{[^}]*\}?`)

var wellFormed = regexp.MustCompile(`^\$\{(\w+)\}$`)

// Literal writes text so that nothing in it reads as a variable.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// expand fills in the variables of the fields that may have them. A command's
// arguments may not, since every user of the machine can see those.
func (e *Entry) expand(getenv func(string) string) (problems definition.Problems) {
	fill := func(field, text string) string {
		return reference.ReplaceAllStringFunc(text, func(match string) string {
			switch name := wellFormed.FindStringSubmatch(match); {
			case match == "$${":
				return "${"
			case name == nil:
				problems.Addf(field, "a variable is written ${NAME}; write $${ for a plain ${")
			case getenv(name[1]) == "":
				problems.Addf(field, "the environment variable %s is not set", name[1])
			default:
				e.Secrets = append(e.Secrets, getenv(name[1]))
				return getenv(name[1])
			}
			return ""
		})
	}
	fillEach := func(field string, values map[string]string) map[string]string {
		filled := map[string]string{}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			filled[key] = fill(field+"."+key, values[key])
		}
		return filled
	}
	e.Dir, e.Env = fill("dir", e.Dir), fillEach("env", e.Env)
	if call := e.HTTP; call != nil {
		e.HTTP = &HTTP{URL: fill("http.url", call.URL), Method: call.Method, Headers: fillEach("http.headers", call.Headers)}
	}
	return problems
}
