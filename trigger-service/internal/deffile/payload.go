package deffile

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/belfry/belfry/internal/wire"
)

var (
	jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	bareDigits = regexp.MustCompile(`^-?\.\d+$`)
)

// appendJSON writes a free-form value with its keys in order. No number passes
// through a Go number, so none is rounded or respelled.
func (d *decoder) appendJSON(out []byte, node *yaml.Node, path string) []byte {
	switch node = target(node); node.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for i, entry := range d.entries(node, path) {
			if i > 0 {
				out = append(out, ',')
			}
			out = append(append(out, wire.MustMarshal(entry.key.Value)...), ':')
			out = d.appendJSON(out, entry.value, path)
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range node.Content {
			if i > 0 {
				out = append(out, ',')
			}
			out = d.appendJSON(out, item, path)
		}
		return append(out, ']')
	}
	return append(out, scalarJSON(node)...)
}

// scalarJSON keeps as text whatever JSON would not call a number: 0123, +49301234, 0x1F, 2027-03-01.
func scalarJSON(node *yaml.Node) string {
	lower := strings.ToLower(node.Value)
	switch {
	case node.Tag == textTag && node.Style != 0: // Quoted, a block, or tagged as text.
	case isNull(node):
		return "null"
	case node.Tag == boolTag && (lower == "true" || lower == "false"):
		return lower
	case jsonNumber.MatchString(node.Value):
		return node.Value
	case bareDigits.MatchString(node.Value):
		return strings.Replace(node.Value, ".", "0.", 1)
	}
	return string(wire.MustMarshal(node.Value))
}
