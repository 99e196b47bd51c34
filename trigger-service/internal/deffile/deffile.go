// Package deffile reads and writes definition files, in YAML or JSON.
//
// It is driven by the json tags of the type it is given, so a new field needs
// no work here. It checks a file's shape only. What the values mean is checked
// elsewhere, and Locate traces those problems back to their lines.
package deffile

import (
	"fmt"
	"io"
	"reflect"

	"go.yaml.in/yaml/v4"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

// File is the documents of one file, and where their fields were.
type File[T any] struct {
	// Documents leaves out the empty ones.
	Documents []T

	name  string
	roots []*yaml.Node
}

// Read reads every document of a file. A list at the top level is a list of
// documents. Whatever is wrong with the text is reported in one *Error, under name.
func Read[T any](name string, r io.Reader) (*File[T], error) {
	data, err := io.ReadAll(io.LimitReader(r, resource.MaxApply+1))
	if err != nil {
		return nil, err
	}
	roots, fault := parse(data)
	if fault != nil {
		return nil, newError(name, *fault)
	}
	f := &File[T]{name: name, roots: documents(roots)}
	f.Documents = make([]T, len(f.roots))
	var d decoder
	for i, root := range f.roots {
		d.decode(root, reflect.ValueOf(&f.Documents[i]).Elem(), "")
	}
	if len(d.faults) > 0 {
		return nil, newError(name, d.faults...)
	}
	return f, nil
}

func documents(roots []*yaml.Node) (flat []*yaml.Node) {
	for _, root := range roots {
		if root.Kind == yaml.SequenceNode {
			flat = append(flat, root.Content...)
		} else if !isNull(root) {
			flat = append(flat, root)
		}
	}
	return flat
}

// Decode reads one value, such as a flag's, by the rules of a file. Into is a pointer.
func Decode(text []byte, into any) (problems definition.Problems) {
	roots, fault := parse(text)
	if fault != nil {
		return definition.Problems{fault.Problem}
	}
	if len(roots) != 1 {
		return definition.Problems{{Message: fmt.Sprintf("expected one value, but found %d", len(roots))}}
	}
	var d decoder
	d.decode(roots[0], reflect.ValueOf(into).Elem(), "")
	for _, fault := range d.faults {
		problems = append(problems, fault.Problem)
	}
	return problems
}
