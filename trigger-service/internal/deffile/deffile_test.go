package deffile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/deffile"
)

func read(text string) (*deffile.File[definition.File], error) {
	return deffile.Read[definition.File]("jobs.yaml", strings.NewReader(text))
}

func documents(t *testing.T, text string) []definition.File {
	t.Helper()
	file, err := read(text)
	require.NoError(t, err)
	return file.Documents
}

const clean = `source: billing
jobs:
  - name: close
    payload: {id: 9007199254740993, mood: 😀}
    retry: {attempts: 3}
    triggers:
      - {name: a, cron: "0 2 * * *", timezone: Asia/Tokyo}
      - {name: b, every: 1h, timezone: Asia/Tokyo}
`

const cleanJSON = "{\n\t\"source\": \"billing\",\n\t\"jobs\": [{\"name\": \"close\"," +
	`"payload": {"id": 9007199254740993, "mood": "\ud83d\ude00"}, "retry": {"attempts": 3}, "triggers": [
	{"name": "a", "cron": "0 2 * * *", "timezone": "Asia\/Tokyo"}, {"name": "b", "every": "1h", "timezone": "Asia/Tokyo"}]}]}`

func TestEveryFormOfAFileReadsAlike(t *testing.T) {
	want := []definition.File{{Source: "billing", Jobs: []definition.Job{{
		Name: "close", Payload: json.RawMessage(`{"id":9007199254740993,"mood":"😀"}`), Retry: &definition.Retry{Attempts: new(3)},
		Triggers: []definition.Trigger{
			{Name: "a", Schedule: definition.Schedule{Cron: "0 2 * * *", Timezone: "Asia/Tokyo"}},
			{Name: "b", Schedule: definition.Schedule{Every: "1h", Timezone: "Asia/Tokyo"}},
		},
	}}}}
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	for form, text := range map[string]string{
		"clean":           clean,
		"BOM":             "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16(unicode.LittleEndian, clean),
		"empty documents": "---\n# nothing\n---\n" + clean + "...\n---\n",
		"JSON":            cleanJSON,
		"JSON with a BOM": "\ufeff" + cleanJSON,
		"JSON in UTF-16":  utf16(unicode.BigEndian, cleanJSON),
		"a JSON array":    "[" + cleanJSON + "]",
		"null fields":     clean + "    queue:\n    paused: null\n",
		"a merge key": strings.NewReplacer("- {name: a,", "- &a {name: a,",
			"{name: b, every: 1h, timezone: Asia/Tokyo}", "{name: b, <<: *a, cron: null, every: 1h}").Replace(clean),
	} {
		t.Run(form, func(t *testing.T) { assert.Equal(t, want, documents(t, text)) })
	}
}

func TestAnEmptyFileHasNoDocuments(t *testing.T) {
	for _, text := range []string{"", "\n", "# later\n", "---\n---\n", "[]"} {
		assert.Empty(t, documents(t, text), "%q", text)
	}
}

func TestTheFieldDecidesHowAScalarIsRead(t *testing.T) {
	job := documents(t, `
jobs:
  - name: 2024
    description: no
    queue: 1.10
    paused: Yes
    results: off
    max_running: "010"
    triggers:
      - {name: 007, at: 2027-03-01T09:00:00, plan: {on: 15, at: [09:00, 17:30]}}
`)[0].Jobs[0]
	assert.Equal(t, definition.Job{
		Name: "2024", Description: "no", Queue: "1.10", Paused: new(true), Results: new(false), MaxRunning: 10,
		Triggers: []definition.Trigger{{Name: "007", Schedule: definition.Schedule{
			At: "2027-03-01T09:00:00", Plan: &definition.Plan{On: []string{"15"}, At: []string{"09:00", "17:30"}},
		}}},
	}, job)
}

func TestPayloadsKeepTheirNumbersAndText(t *testing.T) {
	for typed, want := range map[string]string{
		`18446744073709551617`:                           `18446744073709551617`,
		`[1.10, -0, 1e999, .5]`:                          `[1.10,-0,1e999,0.5]`,
		`[0123, +4930123, 0x1F, 1_000, .inf]`:            `["0123","+4930123","0x1F","1_000",".inf"]`,
		`[no, on, True, false, ~]`:                       `["no","on",true,false,null]`,
		`[2027-03-01, 09:00]`:                            `["2027-03-01","09:00"]`,
		`["12", 'true', !!str 5, "null"]`:                `["12","true","5","null"]`,
		`{z: 1, a: 2, 7: x, "<<": y}`:                    `{"z":1,"a":2,"7":"x","<<":"y"}`,
		`"<b>é & 😀\n"`:                                   `"<b>é & 😀\n"`,
		`{a: 1, <<: [{b: 2, a: 9}, {b: 9, c: 3}], d: 4}`: `{"a":1,"b":2,"c":3,"d":4}`,
	} {
		assert.Equal(t, want, string(documents(t, "jobs:\n  - payload: "+typed)[0].Jobs[0].Payload), typed)
	}
}

func TestAFaultHasItsLineAndField(t *testing.T) {
	for text, want := range map[string]string{
		"jobs:\n  - name: a\n    timout: 1m":                `jobs.yaml:3: jobs[0]: unknown field "timout"; did you mean "timeout"?`,
		"schedule: []":                                      `jobs.yaml:1: unknown field "schedule"; the fields here are source, calendars, jobs`,
		"jobs:\n  - name: a\n    name: b":                   `jobs.yaml:3: jobs[0]: the key "name" is repeated; it is also on line 2`,
		"jobs:\n  - payload:\n      a: 1\n      a: 2":       `jobs.yaml:4: jobs[0].payload: the key "a" is repeated; it is also on line 3`,
		"jobs:\n  - retry: {attempts: 1.5}":                 `jobs.yaml:2: jobs[0].retry.attempts: expected a whole number, but found "1.5"`,
		"jobs:\n  - retry: 3":                               `jobs.yaml:2: jobs[0].retry: expected a mapping with fields such as attempts, but found "3"`,
		"jobs:\n  - paused: maybe":                          `jobs.yaml:2: jobs[0].paused: expected true or false, but found "maybe"`,
		"jobs:\n  - name: [a]":                              `jobs.yaml:2: jobs[0].name: expected text, but found a list`,
		"jobs:\n  name: a":                                  `jobs.yaml:2: jobs: expected a list, with "- " before each item, but found a mapping`,
		"source: a\n---\nsource: b\njob: []":                `jobs.yaml:4: unknown field "job"; did you mean "jobs"?`,
		"{\n\"jobs\": [\n{\"nam\": 1}]}":                    `jobs.yaml:3: jobs[0]: unknown field "nam"; did you mean "name"?`,
		"jobs:\n  - triggers:\n    - cron: */5 * * * *\n":   `jobs.yaml:3: YAML needs quotes around a value that starts with *: write cron: "*/5 * * * *"`,
		"jobs:\n  - triggers:\n    - cron: * * * * * # x\n": `jobs.yaml:3: YAML needs quotes around a value that starts with *: write cron: "* * * * *"`,
		"jobs:\n  - triggers: [{cron: @daily}]\n":           `jobs.yaml:2: YAML needs quotes around a value that starts with @: write cron: "@daily"`,
		"jobs:\n  - description: !urgent fix":               `jobs.yaml:2: the tag !urgent is not supported; put text that starts with ! in quotes`,
		"source: a\njobs: caf\xe9":                          `jobs.yaml:2: this is not UTF-8 text; save the file as UTF-8`,
		"jobs:\n  - payload: &loop [*loop]":                 `jobs.yaml:2: the alias *loop is inside its own anchor`,
	} {
		_, err := read(text)
		assert.EqualError(t, err, want)
	}
}

func TestASyntaxErrorHasItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"jobs:\n\t- name: a":                    `^jobs.yaml:2: indent with spaces, not tabs$`,
		"source:\u00a0a\njobs: []":              `^jobs.yaml:1: .*no-break space`,
		"```yaml\njobs: []\n```":                `^jobs.yaml:1: .*Markdown fence`,
		"// jobs\n{\n\"jobs\": []}":             `^jobs.yaml:1: .*not a comment`,
		"source: \"open\njobs: []\n":            `^jobs.yaml:3: .*starts on line 1\)$`,
		"jobs:\n  - name: a\n   queue: b\n":     `^jobs.yaml:3: `,
		"{\"source\": \"a\",\n\"jobs\": [{}\n}": `^jobs.yaml:3: `,
	} {
		_, err := read(text)
		require.Error(t, err, text)
		assert.Regexp(t, want, err.Error())
	}
}

func TestAllFaultsComeTogetherInOrder(t *testing.T) {
	_, err := read("jobs:\n  - paused: 2\n    x: 1\n    x: 2\n  - max_running: many\n")
	var faults *deffile.Error
	require.ErrorAs(t, err, &faults)
	var lines []int
	for _, fault := range faults.Faults {
		lines = append(lines, fault.Line)
	}
	assert.Equal(t, []int{2, 3, 4, 5}, lines)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLimits(t *testing.T) {
	// layers is a payload in which each item holds the one before, some number of times.
	layers := func(times int) io.Reader {
		text := bytes.NewBufferString("jobs:\n  - payload:\n      - &a0 []\n")
		for i := range 120 {
			fmt.Fprintf(text, "      - &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), times))
		}
		return text
	}
	for name, test := range map[string]struct {
		input io.Reader
		want  string
	}{
		"size":                    {endless{}, "larger than the limit of 64 MiB"},
		"aliases":                 {layers(2), "aliases expand to more than the limit of 64 MiB"},
		"nesting":                 {strings.NewReader("jobs: " + strings.Repeat("[", 1<<20)), "max depth of 100"},
		"nesting in JSON":         {strings.NewReader(strings.Repeat(`{"a":`, 1<<20)), "max depth of 100"},
		"nesting through aliases": {layers(1), "max depth of 100"},
	} {
		_, err := deffile.Read[definition.File]("jobs.yaml", test.input)
		assert.ErrorContains(t, err, test.want, name)
	}
}

func TestLocate(t *testing.T) {
	file, err := read(`---
---
source: a
jobs:
  - name: one
    triggers:
      - &base
        name: x
        plan: {on: mon}
      - <<: *base
        name: y
---
jobs:
  - name: two
    retry:
      attempts: 0
`)
	require.NoError(t, err)
	for field, want := range map[string]string{
		"documents[1].jobs[0].retry.attempts":         "jobs.yaml:16: jobs[0].retry.attempts: wrong",
		"documents[1].jobs[0].retry.backoff":          "jobs.yaml:15: jobs[0].retry.backoff: wrong",
		"documents[1].jobs[0].timeout":                "jobs.yaml:14: jobs[0].timeout: wrong",
		"documents[0].jobs[0].triggers[1].name":       "jobs.yaml:11: jobs[0].triggers[1].name: wrong",
		"documents[0].jobs[0].triggers[1].plan.on[0]": "jobs.yaml:9: jobs[0].triggers[1].plan.on[0]: wrong",
		"documents[0].jobs[7]":                        "jobs.yaml:4: jobs[7]: wrong",
		"prune":                                       "jobs.yaml: prune: wrong",
	} {
		assert.EqualError(t, file.Locate(definition.Problems{{Field: field, Message: "wrong"}}), want)
	}
	assert.EqualError(t, file.Locate(definition.Problems{{Message: "it is also at documents[0].jobs[0]"}}), "jobs.yaml: it is also on line 5")
}

// count is a number or the word "all".
type count int

func (c *count) UnmarshalJSON(text []byte) error {
	if *c = -1; string(text) == `"all"` || json.Unmarshal(text, (*int)(c)) == nil {
		return nil
	}
	return errors.New("is neither a number nor all")
}

func TestAnyTypeCanBeRead(t *testing.T) {
	type other struct {
		Shards []count           `json:"shards"`
		Env    map[string]string `json:"env"`
		Ratio  float64           `json:"ratio"`
	}
	file, err := deffile.Read[other]("other.yaml", strings.NewReader("shards: [16, all]\nenv: {PORT: 080}\nratio: 0.5"))
	require.NoError(t, err)
	assert.Equal(t, []other{{Shards: []count{16, -1}, Env: map[string]string{"PORT": "080"}, Ratio: 0.5}}, file.Documents)

	_, err = deffile.Read[other]("other.yaml", strings.NewReader("\nshards: some"))
	assert.EqualError(t, err, "other.yaml:2: shards[0]: is neither a number nor all")
}

func BenchmarkRead10000Triggers(b *testing.B) {
	var text strings.Builder
	text.WriteString("jobs:\n  - name: many\n    triggers:\n")
	for i := range 10_000 {
		fmt.Fprintf(&text, "      - name: t%d\n        cron: \"0 2 * * *\"\n        timezone: UTC\n        payload: {id: %[1]d}\n", i)
	}
	for b.Loop() {
		_, err := read(text.String())
		require.NoError(b, err)
	}
}

func TestNullInAListOfTextIsText(t *testing.T) {
	type command struct {
		Words []string `json:"words"`
	}
	file, err := deffile.Read[command]("worker.yaml", strings.NewReader("words: [rsync, ~, null]"))
	require.NoError(t, err)
	assert.Equal(t, []string{"rsync", "~", "null"}, file.Documents[0].Words)
}
