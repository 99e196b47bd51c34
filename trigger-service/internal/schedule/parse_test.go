package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for typed, short := range map[string]string{
		"90s": "1m30s", " 1h 30m ": "1h30m", "1.5h": "1h30m", "7d": "7d", "2w": "14d", "500ms": "500ms", "0s": "0s", "5 minutes": "5m", "1 day 2hrs": "1d2h",
	} {
		d, err := schedule.ParseDuration(typed)
		require.NoError(t, err)
		assert.Equal(t, short, schedule.FormatDuration(d))
	}
	for typed, want := range map[string]string{
		"90": "write 90s for seconds or 90m for minutes", "-5m": "negative", "": "not a duration", "1 30m": "not a duration",
		"1h30": "not a duration", "1M": "not a duration", "1 month": "not a duration", "200000d": "at most 292 years",
	} {
		_, err := schedule.ParseDuration(typed)
		assert.ErrorContains(t, err, want, typed)
	}
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	berlin, err := schedule.LoadZone("Europe/Berlin")
	require.NoError(t, err)
	for typed, want := range map[string]string{
		"2027-03-01 09:00":          "2027-03-01T08:00:00Z",
		"2027-03-01T09:00:30":       "2027-03-01T08:00:30Z",
		"2027/3/1 9:00":             "2027-03-01T08:00:00Z",
		"2027-07-01":                "2027-06-30T22:00:00Z",
		"2027-03-01t09:00:00.25z":   "2027-03-01T09:00:00.25Z",
		"2027-03-01 09:00 -05:00":   "2027-03-01T14:00:00Z",
		"2027-03-01 09:00 UTC":      "2027-03-01T09:00:00Z",
		"2027-03-28 02:30":          "2027-03-28T01:00:00Z",
		"2027-10-31 02:30":          "2027-10-31T00:30:00Z",
		"2027-10-31T02:30:00+01:00": "2027-10-31T01:30:00Z",
	} {
		got, err := schedule.ParseTime(typed, berlin)
		require.NoError(t, err)
		assert.Equal(t, want, got.Format(time.RFC3339Nano), typed)
	}
	for typed, want := range map[string]string{
		"01/02/2027": "ambiguous", "1.2.27 09:00": "ambiguous", "2027-02-30": "not a valid time",
		"2027-03-01 09:00 CET": "not a valid time", "1969-12-31": "1970 to 9999", "": "not a valid time",
	} {
		_, err := schedule.ParseTime(typed, berlin)
		assert.ErrorContains(t, err, want, typed)
	}
}

func TestUnknownZonesNeverFallBack(t *testing.T) {
	for name, want := range map[string]string{
		"Local":            "differs from host to host",
		"europe/berlin":    `did you mean "Europe/Berlin"?`,
		"Tokyo":            `did you mean "Asia/Tokyo"?`,
		"America/New York": `did you mean "America/New_York"?`,
		"utc":              `did you mean "UTC"?`,
		"GMT+8":            "use an IANA name",
		"Europe":           "unknown time zone",
		"../UTC":           "unknown time zone",
	} {
		_, err := schedule.LoadZone(name)
		assert.ErrorContains(t, err, want)
	}
	location, err := schedule.LoadZone("")
	require.NoError(t, err)
	assert.Same(t, time.UTC, location)
}
