package deffile

import (
	"bytes"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/belfry/belfry/internal/wire"
)

// Marshal writes documents as block YAML that Read gives back unchanged.
func Marshal[T any](documents ...T) ([]byte, error) {
	var out bytes.Buffer
	for i, document := range documents {
		if i > 0 {
			out.WriteString("---\n")
		}
		text, err := marshal(document)
		if err != nil {
			return nil, err
		}
		out.Write(escape.ReplaceAllFunc(text, unescapeEmoji))
	}
	return out.Bytes(), nil
}

func marshal(document any) ([]byte, error) {
	encoded, err := wire.Marshal(document)
	if err != nil {
		return nil, err
	}
	roots, err := parseJSON(encoded)
	if err != nil {
		return nil, err
	}
	unquote(roots[0])
	return dumpByItems(roots[0])
}

// dumpByItems writes the jobs of a file, and the triggers of a job, one at a time.
// The library holds on to all that it has written, at some 50 KB a job.
func dumpByItems(node *yaml.Node) (text []byte, err error) {
	for at := 0; at < len(node.Content) && node.Kind == yaml.MappingNode; at += 2 {
		key, items := node.Content[at].Value, node.Content[at+1]
		if key != "jobs" && key != "triggers" || items.Kind != yaml.SequenceNode || len(items.Content) == 0 {
			continue
		}
		if text, err = dumpFields(node.Content[:at]); err != nil {
			return nil, err
		}
		text = append(text, key+":\n"...)
		for _, item := range items.Content {
			lines, err := dumpByItems(item)
			if err != nil {
				return nil, err
			}
			margin := "  - "
			for line := range bytes.Lines(lines) {
				text, margin = append(append(text, margin...), line...), "    "
			}
		}
		rest, err := dumpFields(node.Content[at+2:])
		return append(text, rest...), err
	}
	return dump(node)
}

func dumpFields(fields []*yaml.Node) ([]byte, error) {
	if len(fields) == 0 {
		return nil, nil
	}
	return dump(&yaml.Node{Kind: yaml.MappingNode, Content: fields})
}

func dump(node *yaml.Node) ([]byte, error) {
	return yaml.Dump(node, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1),
		yaml.WithQuotePreference(yaml.QuoteDouble))
}

// escape matches \U0001F600, and a doubled backslash so as not to start inside one.
// Text with a backslash is always in double quotes.
var escape = regexp.MustCompile(`\\\\|\\U[0-9A-F]{8}`)

// unescapeEmoji undoes the library's habit of escaping every character above U+FFFF.
func unescapeEmoji(sequence []byte) []byte {
	code, err := strconv.ParseInt(string(sequence[2:]), 16, 32)
	if err != nil {
		return sequence
	}
	return []byte(string(rune(code)))
}

// plainText is a word, a phrase or a duration. The library still quotes those that read as true or null.
var plainText = regexp.MustCompile(`^(\pL[\pL\pN _.,/()-]*|(\d+(ms|[smhdw]))+)$`)

// unquote drops the quotes that no reader of YAML needs, even one that takes "no" for false.
func unquote(node *yaml.Node) {
	if _, boolean := readBoolean(node.Value); !boolean && plainText.MatchString(node.Value) {
		node.Style = 0
	}
	for _, item := range node.Content {
		unquote(item)
	}
}
