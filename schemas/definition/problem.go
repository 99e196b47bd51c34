package definition

import (
	"fmt"
	"strings"
)

// Problem is one thing wrong with a definition or a request.
type Problem struct {
	// Field is the path to the value, such as jobs[0].triggers[1].cron.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	if p.Field == "" {
		return p.Message
	}
	return p.Field + ": " + p.Message
}

// Problems is every problem found, so that one attempt shows all there is to fix.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Addf notes a problem with a field.
func (ps *Problems) Addf(field, format string, args ...any) {
	*ps = append(*ps, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// Nest adds the problems of a value that sits at path.
func (ps *Problems) Nest(path string, inner Problems) {
	for _, p := range inner {
		p.Field = strings.Trim(path+"."+p.Field, ".")
		*ps = append(*ps, p)
	}
}

// Err is nil when nothing is wrong.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}
