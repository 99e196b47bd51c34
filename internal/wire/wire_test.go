package wire_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

var (
	noon = time.Date(2027, 1, 4, 12, 0, 0, 5, time.UTC)
	task = schemas.Task{
		Schema: 1, Copy: schemas.Copy{RunID: "r", Epoch: 1, Hop: 2}, Job: "j", Owner: "<Zoë \"🔔\"\n\x00>", ScheduledAt: noon, ExpiresAt: noon,
		Attempt: 3, Retry: schemas.Retry{Attempts: 5, BackoffMS: 1 << 53}, NoResults: true,
		Payload: json.RawMessage(`{"id":18446744073709551615,"list":[1.50,null,"<\u00e9\\>"]}`),
	}
)

func TestMessagesAreWhatTheStandardLibraryWouldWrite(t *testing.T) {
	for _, message := range []any{
		task, &task, schemas.Task{}, schemas.Results{}, schemas.Control{}, schemas.Report{}, &schemas.Report{},
		schemas.Control{Cancel: []schemas.Copy{{RunID: "a"}, task.Copy}, Welcome: true},
		schemas.Results{Tick: noon, Heartbeat: &schemas.Heartbeat{Queues: []schemas.ServedQueue{{Jobs: []string{"j"}}}}},
		schemas.Results{Reports: []schemas.Report{{}, {Copy: task.Copy, StartedAt: noon, Error: task.Owner, Output: task.Payload}}},
	} {
		var want bytes.Buffer
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		require.NoError(t, encoder.Encode(message))
		got, err := wire.Marshal(message)
		require.NoError(t, err)
		assert.Equal(t, want.String(), string(got)+"\n")
	}
}

func TestDamagedMessagesAreReadAsTheStandardLibraryWouldReadThem(t *testing.T) {
	intact, err := wire.Marshal(task)
	require.NoError(t, err)
	intact = append([]byte(`{"unknown":{"a":["\"}",-1e3,true]},`), intact[1:]...)
	const alphabet = "{}[]\",:\\ 0-.eun\x00\xff"
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		body := slices.Clone(intact)
		for range random.IntN(3) {
			at, b := random.IntN(len(body)), alphabet[random.IntN(len(alphabet))]
			switch random.IntN(4) {
			case 0:
				body[at] = b
			case 1:
				body = slices.Insert(body, at, b)
			case 2:
				body = append(body[:at], b)
			default:
				body = append(slices.Delete(body, at, at+1), ' ')
			}
		}
		var want, got schemas.Task
		wantErr, gotErr := json.Unmarshal(body, &want), wire.Unmarshal(body, &got)
		require.Equal(t, wantErr == nil, gotErr == nil, "%q: %v, %v", body, wantErr, gotErr)
		if wantErr == nil {
			require.Equal(t, want, got, "%q", body)
		}
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	for _, field := range []string{"payload", "unknown"} {
		body := `{"` + field + `":` + strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20) + `}`
		assert.Error(t, wire.Unmarshal([]byte(body), &schemas.Task{}))
	}
}

func TestClipGivesValidTextWithinTheLimit(t *testing.T) {
	assert.Equal(t, "fits", wire.Clip("fits", 4))
	assert.Equal(t, "a\uFFFDb", wire.Clip("a\xffb", 10))
	assert.Equal(t, "🔔…", wire.Clip("🔔🔔🔔", 10))
	for limit := 3; limit < 20; limit++ {
		clipped := wire.Clip("é🔔\xff€ and more text", limit)
		assert.True(t, utf8.ValidString(clipped))
		assert.LessOrEqual(t, len(clipped), limit)
	}
}
