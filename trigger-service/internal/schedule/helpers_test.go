package schedule_test

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

// office is off from Friday 24 to Monday 27 December 2027, and works on Saturday 8 January 2028.
var office, _ = schedule.CompileCalendar(definition.Calendar{
	Name:     "de",
	Holidays: []string{"2027-12-24", "2027-12-25 Christmas Day", "2027-12-26..2027-12-27 Break", "2027-12-31"},
	Workdays: []string{"2028-01-08"},
})

// define reads a definition written as the inside of a YAML flow mapping.
func define(t require.TestingT, text string) (def definition.Schedule) {
	var fields map[string]any
	require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), &fields))
	data, err := json.Marshal(fields)
	require.NoError(t, err)
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(&def))
	return def
}

func compile(t require.TestingT, text string) *schedule.Schedule {
	s, problems := schedule.Compile(define(t, text), office)
	require.Empty(t, problems, text)
	return s
}

// at reads a time in the schedule's zone.
func at(t require.TestingT, s *schedule.Schedule, text string) time.Time {
	parsed, err := schedule.ParseTime(text, s.Location())
	require.NoError(t, err)
	return parsed
}

// upcoming lists up to n slots by repeating Next.
func upcoming(s *schedule.Schedule, after time.Time, n int) (slots []time.Time) {
	for slot, ok := s.Next(after); ok && len(slots) < n; slot, ok = s.Next(slot) {
		slots = append(slots, slot)
	}
	return slots
}
