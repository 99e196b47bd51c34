package worker

import (
	"bytes"
	"encoding/json"
)

// encode leaves text as it was written, but for invalid UTF-8.
func encode(v any) (json.RawMessage, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.ToValidUTF8(bytes.TrimSpace(encoded.Bytes()), []byte("\uFFFD")), err
}

// decode keeps every digit of a number, and leaves v alone if there is no data.
func decode(data json.RawMessage, v any) error {
	if len(data) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(v)
}
