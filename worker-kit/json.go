package worker

import (
	"bytes"
	"encoding/json"
	"sync"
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
	d := decoders.Get().(*decoder)
	d.input.Reset(data)
	before := d.InputOffset()
	err := d.Decode(v)
	// A decoder would give its next user its error, or whatever it has left unread.
	if err == nil && d.InputOffset()-before == int64(len(data)) {
		decoders.Put(d)
	}
	return err
}

type decoder struct {
	*json.Decoder
	input bytes.Reader
}

var decoders = sync.Pool{New: func() any {
	d := new(decoder)
	d.Decoder = json.NewDecoder(&d.input)
	d.UseNumber()
	return d
}}
