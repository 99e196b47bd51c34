package deffile

import (
	"bytes"
	"errors"
	"io"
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
