package schedule_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

func TestCalendarNormalForm(t *testing.T) {
	for _, c := range []struct{ typed, stored definition.Calendar }{
		{definition.Calendar{}, definition.Calendar{Weekend: []string{"sat", "sun"}}},
		{definition.Calendar{Weekend: []string{"None"}}, definition.Calendar{Weekend: []string{"none"}}},
		{
			definition.Calendar{Weekend: []string{"Friday-Sat"}, Holidays: []string{"2027-12-24 to 2027-12-26  Break", "2027-05-01: May Day", "2027-05-01 May Day"}},
			definition.Calendar{Weekend: []string{"fri", "sat"}, Holidays: []string{"2027-05-01 May Day", "2027-12-24..2027-12-26 Break"}},
		},
	} {
		for _, def := range []definition.Calendar{c.typed, c.stored} {
			cal, problems := schedule.CompileCalendar(def)
			require.Empty(t, problems)
			assert.Equal(t, c.stored, cal.Definition())
		}
	}
}

func TestLastDate(t *testing.T) {
	last, ok := office.LastDate()
	assert.True(t, ok)
	assert.Equal(t, "2028-01-08", last.Format(time.DateOnly))

	weekendsOnly, _ := schedule.CompileCalendar(definition.Calendar{})
	_, ok = weekendsOnly.LastDate()
	assert.False(t, ok)
}

func TestBadCalendars(t *testing.T) {
	holiday := func(text string) definition.Calendar { return definition.Calendar{Holidays: []string{text}} }
	for want, def := range map[string]definition.Calendar{
		`ics: "de.ics" is a path`:                 {ICS: "de.ics"},
		`weekend[1]: "none" is not a day`:         {Weekend: []string{"sat", "none"}},
		`weekend: covers all seven days`:          {Weekend: []string{"mon-sun"}},
		`workdays[0]: "01/02/2027" is not a date`: {Workdays: []string{"01/02/2027"}},
		`"2027-12-24 2027-12-26" is not a date`:   holiday("2027-12-24 2027-12-26"),
		`"2027-12-24 to 26" is not a date`:        holiday("2027-12-24 to 26"),
		`has a date that does not exist`:          holiday("2027-02-29"),
		`ends before it starts`:                   holiday("2027-12-26..2027-12-24"),
		`no control characters`:                   holiday("2027-12-25 \x1b[2J"),
		`holidays: lists more than 10000 days`:    holiday("2027-01-01..9999-01-01"),
	} {
		cal, problems := schedule.CompileCalendar(def)
		assert.Nil(t, cal)
		assert.ErrorContains(t, problems.Err(), want)
	}
}
