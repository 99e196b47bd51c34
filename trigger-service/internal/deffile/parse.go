package deffile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belfry/belfry/schemas/resource"
)

// The tags of YAML's own types.
const (
	nullTag  = "!!null"
	boolTag  = "!!bool"
	textTag  = "!!str"
	mergeTag = "!!merge"
)

// parse returns the top node of each document, once it knows that they are within the limits.
func parse(data []byte) ([]*yaml.Node, *Fault) {
	if len(data) > resource.MaxApply {
		return nil, faultAt(0, "", "the file is larger than the limit of %d MiB", resource.MaxApply>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) {
		return nil, faultAt(firstInvalidLine(text), "", "this is not UTF-8 text; save the file as UTF-8")
	}
	// YAML is not quite a superset of JSON: it refuses escapes such as \ud83d\ude00.
	roots, err := parseJSON(text)
	if err != nil {
		if roots, err = parseYAML(text); err != nil {
			return nil, syntaxFault(err, text)
		}
	}
	return roots, checkLimits(roots)
}

func firstInvalidLine(text []byte) (number int) {
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) {
			break
		}
	}
	return number
}

func parseYAML(text []byte) (roots []*yaml.Node, err error) {
	loader, err := yaml.NewLoader(bytes.NewReader(text), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err == nil {
			roots = append(roots, document.Content...)
		}
	}
	if errors.Is(err, io.EOF) {
		return roots, nil
	}
	return nil, err
}

var (
	unquotedCron = regexp.MustCompile(`(?:^|\bcron:\s+)([*@][^#}]*[^#}\s])`)
	tabIndent    = regexp.MustCompile(`^ *\t`)
)

func syntaxFault(err error, text []byte) *Fault {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return faultAt(0, "", "%v", err)
	}
	line, number := lineAt(text, syntax.Mark.Line), syntax.Mark.Line
	if match := unquotedCron.FindStringSubmatch(line); match != nil {
		return faultAt(number, "", "YAML needs quotes around a value that starts with %c: write cron: %.100q", match[1][0], match[1])
	}
	if tabIndent.MatchString(line) && syntax.Stage == yaml.ScannerStage {
		return faultAt(number, "", "%s; indent with spaces, not tabs", syntax.Message)
	}
	if start := syntax.ContextMark.Line; start > 0 && start != number {
		return faultAt(number, "", "%s (%s that starts on line %d)", syntax.Message, syntax.ContextMsg, start)
	}
	return faultAt(number, "", "%s", strings.TrimSpace(syntax.Message+" "+syntax.ContextMsg))
}

func lineAt(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return string(line)
		}
	}
	return ""
}

// jsonParser builds the tree that the same values would have in YAML.
type jsonParser struct {
	tokens *json.Decoder
	text   []byte
	offset int64
	line   int
}

func parseJSON(text []byte) (roots []*yaml.Node, err error) {
	p := jsonParser{tokens: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.tokens.UseNumber()
	for p.tokens.More() {
		root, err := p.value(1)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	if _, err := p.tokens.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON")
	}
	return roots, nil
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	token, err := p.tokens.Token()
	if err != nil {
		return nil, err
	}
	end := p.tokens.InputOffset()
	p.line, p.offset = p.line+bytes.Count(p.text[p.offset:end], []byte("\n")), end
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case nil:
		node.Tag, node.Value = nullTag, "null"
	case bool:
		node.Tag, node.Value = boolTag, strconv.FormatBool(token)
	case json.Number:
		node.Value = token.String()
	case string:
		node.Tag, node.Value, node.Style = textTag, token, yaml.DoubleQuotedStyle
	case json.Delim:
		if node.Kind = yaml.SequenceNode; token == '{' {
			node.Kind = yaml.MappingNode
		}
		return node, p.fill(node, depth)
	}
	return node, nil
}

func (p *jsonParser) fill(node *yaml.Node, depth int) error {
	if depth > maxDepth {
		return errors.New("the JSON is nested too deeply")
	}
	for p.tokens.More() {
		item, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		node.Content = append(node.Content, item)
	}
	_, err := p.tokens.Token()
	return err
}
