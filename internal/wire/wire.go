// Package wire encodes Belfry's JSON, the same way everywhere.
package wire

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	fastjson "github.com/goccy/go-json"
)

// Marshal leaves text as it was written: it does not escape HTML.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Unmarshal ignores fields that v does not have. It is on every hot path, and
// this library decodes six times as fast as the standard one. It encodes no faster.
func Unmarshal(data []byte, v any) error { return fastjson.Unmarshal(data, v) }

// Clip makes text valid UTF-8 of at most limit bytes, marking a cut with an ellipsis.
func Clip(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	end := limit - len("…")
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}
