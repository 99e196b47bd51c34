package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

func TestBadDefinitionsNameTheFieldAndTheFix(t *testing.T) {
	for def, want := range map[string]string{
		``:                                          `needs a schedule: one of cron, every, at, plan or after_finish`,
		`cron: "@daily", every: 1h`:                 `every: cron and every cannot be combined`,
		`cron: "61 * * * *"`:                        `cron: minute "61" is not allowed; use 0-59`,
		`cron: "*-5 * * * *"`:                       `cron: minute "*" is not allowed`,
		`cron: "0 ? * * *"`:                         `cron: hour "?" is not allowed`,
		`cron: "0 */25 * * *"`:                      `cron: the step in hour "*/25" must be from 1 to 24`,
		`cron: "0 0 0 L, * ?"`:                      `has an empty list item`,
		`cron: "0 0 L * *"`:                         `cron: day of month "L" is not allowed; use 1-31`,
		`cron: "0 0 0 ? * 2#6"`:                     `cron: day of week "2#6" is not allowed`,
		`cron: "0 0 0 1 * 2", dialect: quartz`:      `cannot restrict both`,
		`cron: "0 0 0 1 1 ? 2031-2030"`:             `runs backwards`,
		`cron: "0 0 8 * * 2"`:                       `seconds for "at 08:00 on Tuesday", or to quartz for "at 08:00 on Monday"`,
		`cron: "* * *"`:                             `has 3 fields`,
		`cron: "@dayly"`:                            `did you mean "@daily"?`,
		`cron: "@daily", dialect: quarts`:           `dialect: "quarts" is not one of unix, seconds or quartz`,
		`cron: "CRON_TZ=UTC"`:                       `must be one zone prefix and an expression`,
		`cron: "TZ=UTC @daily", timezone: Japan`:    `cron: TZ=UTC disagrees with timezone "Japan"`,
		`cron: "0 0 30 2 *"`:                        `cron: "0 0 30 2 *" never fires`,
		`cron: "0 3 * * *", hours: "09:00-17:00"`:   `hours: "0 3 * * *" never fires`,
		`every: 1d, hours: "09:00-17:00"`:           `hours: "every day" never fires`,
		`at: "2027-01-01", start: "2027-02-01"`:     `start: "once, at 2027-01-01 00:00" never fires`,
		`at: "2027-03-01", end: "2027-03-01"`:       `end: "once, at 2027-03-01 00:00" never fires`,
		`every: 1500ms`:                             `every: "1500ms" must be a whole number of seconds`,
		`every: 1h, dialect: unix`:                  `dialect: applies only to cron`,
		`every: 1h, dst: {gap: run}`:                `dst: applies only to cron`,
		`every: 1h, hours: "9-17"`:                  `hours: "9" is not a time of day`,
		`every: 1h, hours: "09:00-09:00"`:           `starts when it ends`,
		`every: 1h, jitter: "30"`:                   `jitter: "30" has no unit`,
		`every: 1h, timezone: Europe/Berlim`:        `timezone: unknown time zone "Europe/Berlim"; did you mean "Europe/Berlin"?`,
		`every: 1h, calendar: de`:                   `on_holiday: is required with a calendar`,
		`every: 1h, on_holiday: skip`:               `on_holiday: needs a calendar`,
		`every: 1h, calendar: de, on_holiday: next`: `shorter than a day`,
		`after_finish: 0s`:                          `after_finish: must be longer than 0s`,
		`cron: "@daily", dst: {repeat: twice}`:      `dst.repeat: "twice" is not one of first, last or both`,

		`cron: "0 0 * * SUN", calendar: de, on_holiday: skip`:  `calendar: "0 0 * * SUN" never fires`,
		`after_finish: 1m, calendar: de, on_holiday: previous`: `use skip or next`,
		`every: 1h, start: "2027-02-01", end: "2027-01-01"`:    `end: "2027-01-01" is not after the start`,
		`plan: {every: weekly}`:                                `plan.every: "weekly" is not one of`,
		`plan: {every: day}`:                                   `plan.at: is required`,
		`plan: {every: week, at: ["09:00"]}`:                   `plan.on: is required`,
		`plan: {every: day, on: [mon], at: ["09:00"]}`:         `plan.on: applies only to`,
		`plan: {every: minute, interval: -1}`:                  `plan.interval: -1 is not from 1 to 1000`,
		`plan: {every: hour, interval: 5, at: [":10"]}`:        `plan.at: needs an interval that divides 24 hours`,
		`plan: {every: day, at: ["09:00", "25:00"]}`:           `plan.at[1]: "25:00" is not a time of day`,
		`plan: {every: month, on: ["1", "32"], at: ["09:00"]}`: `plan.on[1]: "32" is not a day of the month`,
		`plan: {every: year, on: [apr 31], at: ["09:00"]}`:     `plan.on[0]: "apr 31" does not exist`,
		`cron: "` + strings.Repeat("1,", 600) + `1 * * * *"`:   `longer than 1000 characters`,
	} {
		s, problems := schedule.Compile(define(t, def), office)
		assert.Nil(t, s, def)
		if assert.Len(t, problems, 1, def) {
			assert.ErrorContains(t, problems, want)
		}
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, problems := schedule.Compile(define(t, `cron: x, timezone: x, start: x, hours: x, jitter: x`), nil)
	assert.Len(t, problems, 5)
}

func TestNormalForm(t *testing.T) {
	for typed, stored := range map[string]string{
		`cron: " CRON_TZ=Asia/Tokyo  0 9  * * * "`: `cron: "0 9 * * *", dialect: unix, timezone: Asia/Tokyo`,
		`cron: "0 0 9 * * MON", dst: {}`:           `cron: "0 0 9 * * MON", dialect: seconds, timezone: UTC`,
		`cron: "0 0 9 ? * MON"`:                    `cron: "0 0 9 ? * MON", dialect: quartz, timezone: UTC`,
		`cron: "0 0 9 * * 0"`:                      `cron: "0 0 9 * * 0", dialect: seconds, timezone: UTC`,
		`cron: "@every 90s"`:                       `every: 90s, timezone: UTC`,
		`plan: {every: Hour, interval: 1, on: []}`: `plan: {every: hour}, timezone: UTC`,
	} {
		assert.Equal(t, define(t, stored), compile(t, typed).Definition())
		assert.Equal(t, define(t, stored), compile(t, stored).Definition())
	}
}

func TestCompiledScheduleSharesNothingWithItsCaller(t *testing.T) {
	def := define(t, `plan: {every: day, at: ["9AM"]}`)
	s, _ := schedule.Compile(def, nil)
	assert.Equal(t, "9AM", def.Plan.At[0])
	def.Plan.At[0], s.Definition().Plan.At[0] = "x", "y"
	assert.Equal(t, []string{"9am"}, s.Definition().Plan.At)
}

func FuzzCompile(f *testing.F) {
	f.Add("0 2 * * *", "", "", "", "", "Europe/Berlin", "", uint32(0))
	f.Add("TZ=Africa/Cairo 0 0/5 22-2 LW,L-3 * ? 2030/2", "", "", "", "", "", "23:00-01:00", uint32(1<<31))
	f.Add("", "36h", "", "", "", "Pacific/Apia", "", uint32(1325100000))
	f.Add("", "", "year", "last business day of feb", "9am", "", "", uint32(1<<30))
	f.Fuzz(func(t *testing.T, cron, every, unit, on, times, zone, hours string, seconds uint32) {
		def := definition.Schedule{Cron: cron, Every: every, Timezone: zone, Hours: hours}
		if unit != "" {
			def.Plan = &definition.Plan{Every: unit, On: strings.FieldsFunc(on, func(r rune) bool { return r == ',' }), At: strings.Fields(times)}
		}
		if rule := []string{"", "skip", "previous", "next"}[seconds%4]; rule != "" {
			def.Calendar, def.OnHoliday = "de", rule
		}
		s, problems := schedule.Compile(def, office)
		if problems != nil {
			require.Nil(t, s)
			return
		}
		again, problems := schedule.Compile(s.Definition(), office)
		require.Empty(t, problems)
		require.Equal(t, s.Definition(), again.Definition())
		require.Equal(t, s.Describe(), again.Describe())

		after := time.Unix(int64(seconds), 0)
		for _, slot := range upcoming(s, after, 3) {
			count, last := again.Span(after, slot)
			require.EqualValues(t, 1, count)
			require.Equal(t, slot, last)
			require.Empty(t, s.WhyNot(slot))
			after = slot
		}
	})
}
