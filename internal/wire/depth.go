package wire

import (
	"bytes"
	"encoding/json"
)

// Deeper reports whether valid JSON is nested more than so many levels.
func Deeper(valid []byte, levels int) bool {
	if bytes.Count(valid, []byte("{"))+bytes.Count(valid, []byte("[")) <= levels {
		return false
	}
	tokens := json.NewDecoder(bytes.NewReader(valid))
	tokens.UseNumber()
	for depth := 0; depth <= levels; {
		token, err := tokens.Token()
		if err != nil {
			return false
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
	return true
}
