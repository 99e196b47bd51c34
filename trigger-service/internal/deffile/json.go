package deffile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"go.yaml.in/yaml/v4"
)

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
