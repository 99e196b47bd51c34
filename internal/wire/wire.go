// Package wire encodes Belfry's JSON, the same way everywhere.
package wire

import (
	"strings"
	"unicode/utf8"

	json "github.com/goccy/go-json"
)

// Marshal leaves text as it was written: it does not escape HTML.
func Marshal(v any) ([]byte, error) { return json.MarshalWithOption(v, json.DisableHTMLEscape()) }

// Unmarshal ignores fields that v does not have.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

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
