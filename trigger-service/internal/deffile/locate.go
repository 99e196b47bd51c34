package deffile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/belfry/belfry/schemas/definition"
)

// Fault is a problem at a line of a file. Line is zero if the whole file is at fault.
type Fault struct {
	Line int
	definition.Problem
}

func faultAt(line int, field, format string, args ...any) *Fault {
	return &Fault{line, definition.Problem{Field: field, Message: fmt.Sprintf(format, args...)}}
}

// Error is everything that is wrong with a file, from the top down.
type Error struct {
	Name   string
	Faults []Fault
}

func newError(name string, faults ...Fault) *Error {
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	return &Error{name, faults}
}

// Lines gives each fault as "jobs.yaml:12: jobs[1].timeout: message".
func (e *Error) Lines() []string {
	lines := make([]string, len(e.Faults))
	for i, fault := range e.Faults {
		place := e.Name
		if fault.Line > 0 {
			place += ":" + strconv.Itoa(fault.Line)
		}
		lines[i] = place + ": " + fault.String()
	}
	return lines
}

func (e *Error) Error() string { return strings.Join(e.Lines(), "\n") }

// mention is another place in the file that a message points to.
var mention = regexp.MustCompile(`at documents\[\d+\][\w.\[\]]*$`)

// Locate finds the lines of problems whose fields read documents[0].jobs[1].timeout.
// A field that the file lacks gets the line of the nearest thing around it.
func (f *File[T]) Locate(problems definition.Problems) *Error {
	top := &yaml.Node{Kind: yaml.SequenceNode, Content: f.roots}
	faults := make([]Fault, len(problems))
	for i, problem := range problems {
		faults[i].Field = problem.Field
		faults[i].Message = mention.ReplaceAllStringFunc(problem.Message, func(place string) string {
			return "on line " + strconv.Itoa(lineOf(top, strings.TrimPrefix(place, "at documents")))
		})
		if path, ok := strings.CutPrefix(problem.Field, "documents"); ok {
			faults[i].Line = lineOf(top, path)
			_, faults[i].Field, _ = strings.Cut(path, ".")
		}
	}
	return newError(f.name, faults...)
}

func lineOf(node *yaml.Node, path string) (line int) {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		label, value := child(target(node), step)
		if value == nil {
			break
		}
		line, node = label.Line, value
	}
	return line
}

// child returns the value at a key or an index, and the node that marks its place.
func child(node *yaml.Node, step string) (label, value *yaml.Node) {
	switch node.Kind {
	case yaml.SequenceNode:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
	case yaml.MappingNode:
		for _, entry := range new(decoder).entries(node, "") {
			if entry.key.Value == step {
				return entry.key, entry.value
			}
		}
	}
	return nil, nil
}
