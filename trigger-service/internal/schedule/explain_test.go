package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDescribe(t *testing.T) {
	for def, want := range map[string]string{
		`cron: "0 2 * * *", timezone: Europe/Berlin`: "Every day at 02:00 (Europe/Berlin)",
		`cron: "*/10 * * * * *"`:                     "Every 10 seconds (UTC)",
		`cron: "*/15 9-17 * * 1-5"`:                  "Every 15 minutes from 09:00 to 17:45 on Monday to Friday (UTC)",
		`cron: "*/25 * * * *"`:                       "Every hour at :00, :25 and :50 (UTC)",
		`cron: "30 */2 * 6-8 *"`:                     "Every 2 hours at :30 in June to August (UTC)",
		`cron: "0 9 1,15 * FRI"`:                     "At 09:00 on the 1st and 15th of every month, and also on Friday (UTC)",
		`cron: "0 9 1-31 * FRI"`:                     "Every day at 09:00 (UTC)",
		`cron: "0 0 9 ? 11 5#4 2030"`:                "At 09:00 on the fourth Thursday of November in 2030 (UTC)",
		`every: 1h, jitter: 30s`:                     "Every hour (UTC), delayed by up to 30 seconds",
		`at: "2027-03-01T08:00:00Z", timezone: CET`:  "Once, at 2027-03-01 09:00 (CET)",
		`after_finish: 90s`:                          "1 minute 30 seconds after each run ends (UTC)",

		`plan: {every: week, interval: 2, on: [thu, mon], at: ["09:00"]}`: "Every 2 weeks on Monday and Thursday at 09:00 (UTC)",
		`cron: "@daily", calendar: de, on_holiday: next, dst: {gap: skip}`: "Every day at 00:00 (UTC), moved to the next working day from days off in calendar de, " +
			"skipping a time that a clock change removes",
		`every: 5m, hours: "09:00-17:00", start: "2027-01-01", end: "2028-01-01"`: "Every 5 minutes (UTC), only during 09:00-17:00, " +
			"starting 2027-01-01 00:00, until 2028-01-01 00:00",
	} {
		assert.Equal(t, want, compile(t, def).Describe())
	}
}

func TestCronEquivalentHasThePlansSlots(t *testing.T) {
	const rest = `, timezone: Europe/Berlin, start: "2027-03-27"`
	for plan, want := range map[string]string{
		`every: minute, interval: 15`:                            "*/15 * * * *",
		`every: minute, interval: 7`:                             "",
		`every: hour, at: [":30"]`:                               "30 * * * *",
		`every: hour, interval: 2`:                               "0 */2 * * *",
		`every: day, at: ["02:30", "14:30"]`:                     "30 2,14 * * *",
		`every: day, at: ["02:30", "14:00"]`:                     "",
		`every: business_day, at: ["09:00"]`:                     "0 9 * * 1-5",
		`every: week, on: [sat-mon], at: ["09:00"]`:              "0 9 * * 0,1,6",
		`every: week, interval: 2, on: [mon], at: ["09:00"]`:     "",
		`every: month, on: ["1", 15th], at: ["09:00"]`:           "0 9 1,15 * *",
		`every: month, on: ["30"], at: ["09:00"]`:                "",
		`every: month, interval: 3, on: ["31"], at: ["09:00"]`:   "0 0 9 L 3-12/3 ? *",
		`every: month, on: [last fri], at: ["09:00"]`:            "0 0 9 ? * FRIL *",
		`every: month, on: [first business day], at: ["09:00"]`:  "0 0 9 1W * ? *",
		`every: year, on: [mar 1, 1 september], at: ["09:00"]`:   "0 9 1 3,9 *",
		`every: year, on: [mar 1, sep 1, sep 2], at: ["09:00"]`:  "",
		`every: year, on: [second sun of may], at: ["09:00"]`:    "0 0 9 ? 5 SUN#2 *",
		`every: year, interval: 2, on: [mar 1], at: ["09:00"]`:   "",
		`every: month, on: [second business day], at: ["09:00"]`: "",
	} {
		s := compile(t, "plan: {"+plan+"}"+rest)
		got, ok := s.CronEquivalent()
		assert.Equal(t, want, got, plan)
		if assert.Equal(t, want != "", ok) && ok {
			from := at(t, s, "2027-01-01")
			assert.Equal(t, upcoming(s, from, 150), upcoming(compile(t, `cron: "`+got+`"`+rest), from, 150), plan)
		}
	}
}

func TestWhyNot(t *testing.T) {
	const (
		nightly  = `cron: "30 2 * * *", timezone: Europe/Berlin`
		business = `plan: {every: month, on: [last business day], at: ["09:00"]}, calendar: de, on_holiday: skip`
	)
	for _, c := range []struct {
		def, at  string
		excluded bool
		want     string
	}{
		{nightly, "2027-06-01 02:30", false, ""},
		{nightly, "2027-06-01 02:31", false, "the schedule has no slot then"},
		{nightly + `, start: "2027-07-01"`, "2027-06-01 02:30", true, "it is before the trigger's start, 2027-07-01 00:00"},
		{nightly + `, end: "2027-05-01"`, "2027-06-01 02:30", true, "the trigger ended at 2027-05-01 00:00"},
		{`every: 1h, hours: "09:00-17:00"`, "2027-06-01 17:00", true, "it is outside the trigger's hours, 09:00-17:00"},
		{nightly + `, calendar: de, on_holiday: skip`, "2027-12-25 02:30", true, "2027-12-25 is a holiday (Christmas Day) in calendar de"},
		{nightly + `, calendar: de, on_holiday: next`, "2027-12-18 02:30", true, "the slot moved to 2027-12-20 02:30 because 2027-12-18 is a weekend day (Saturday) in calendar de"},
		{business, "2027-12-31 09:00", true, "2027-12-31 is a holiday in calendar de"},
		{nightly + `, dst: {gap: skip}`, "2027-03-28 02:30", true, "02:30 did not exist that day, as the clocks went forward"},
		{nightly, "2027-03-28T02:30+01:00", true, "the slot moved to 2027-03-28 03:00 because 02:30 did not exist that day, as the clocks went forward"},
		{nightly, "2027-10-31T02:30+01:00", true, "02:30 came twice that day, as the clocks went back, and the trigger fires on the first pass only"},
	} {
		s := compile(t, c.def)
		assert.Equal(t, c.want, s.WhyNot(at(t, s, c.at)))
		assert.Equal(t, c.excluded, s.Excludes(at(t, s, c.at)), c.want)
	}
}
