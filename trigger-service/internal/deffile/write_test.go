package deffile_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
)

func TestMarshalWritesTidyBlocks(t *testing.T) {
	const tidy = `source: billing
jobs:
  - name: close
    description: Closes the books, daily.
    payload:
      id: 18446744073709551617
      price: 1.10
      mood: "😀"
      country: "no"
      zip: "0123"
      none: []
    timeout: 1h30m
    triggers:
      - name: nightly
        cron: "0 2 * * *"
        timezone: Europe/Berlin
---
source: other
`
	text, err := deffile.Marshal(documents(t, tidy)...)
	require.NoError(t, err)
	assert.Equal(t, tidy, string(text))
}

func TestWhatMarshalWritesReadsBackTheSame(t *testing.T) {
	awkward := rapid.SampledFrom([]string{
		"", " ", "a ", "null", "~", "True", "<<", "1e999", ".5", "0123", "- a", "a: b", "a #b", `\U0001F600`, `\😀`, "\u0085\u2028\ufeff", "\r\n\t", "---",
	})
	words := rapid.OneOf(awkward, rapid.String(), rapid.StringMatching(`[a-zA-Z0-9 ,.:#-]{0,200}`))
	samples := rapid.SliceOfN(words, 3, 3)
	for seed := range 1000 {
		sample := samples.Example(seed)
		payload := json.RawMessage(wire.MustMarshal(map[string]any{sample[0]: []any{sample[1], json.Number("1e999"), nil, true}}))
		want := []definition.File{{Source: "s", Jobs: []definition.Job{{Description: sample[2], Payload: payload}}}}
		text, err := deffile.Marshal(want...)
		require.NoError(t, err)
		require.Equal(t, want, documents(t, string(text)), "%s", text)
	}
}
