package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A nextCase lists the slots that follow a time, in the schedule's zone. A final "end" means no more follow.
type nextCase struct{ name, def, after, want string }

func checkNext(t *testing.T, cases []nextCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := compile(t, c.def)
			texts := strings.Split(c.want, ", ")
			var want []time.Time
			for _, text := range texts {
				if text != "end" {
					want = append(want, at(t, s, text))
				}
			}
			assert.Equal(t, want, upcoming(s, at(t, s, c.after), len(texts)))
		})
	}
}

func TestCron(t *testing.T) {
	const friday = "2027-01-01"
	checkNext(t, []nextCase{
		{"strictly after", `cron: "0 0 * * *"`, friday, "2027-01-02, 2027-01-03"},
		{"a fraction is not rounded up", `cron: "* * * * * *"`, "2027-01-01 10:00:00.9", "2027-01-01 10:00:01"},
		{"7 is Sunday", `cron: "0 0 * * 6-7"`, friday, "2027-01-02, 2027-01-03, 2027-01-09"},
		{"0-7 is every day", `cron: "0 0 * * 0-7"`, friday, "2027-01-02, 2027-01-03, 2027-01-04"},
		{"seconds counts Monday as 1", `cron: "0 0 0 * * 1", dialect: seconds`, friday, "2027-01-04"},
		{"quartz counts Sunday as 1", `cron: "0 0 0 * * 1", dialect: quartz`, friday, "2027-01-03"},
		{"a step carries on round a wrap", `cron: "0 21-4/3 * * *"`, "2027-01-01 12:00", "2027-01-01 21:00, 2027-01-02, 2027-01-02 03:00, 2027-01-02 21:00"},
		{"names wrap", `cron: "0 0 1 dec-Feb *"`, friday, "2027-02-01, 2027-12-01"},
		{"a step from a value", `cron: "40/10 0 * * *"`, friday, "2027-01-01 00:40, 2027-01-01 00:50, 2027-01-02 00:40"},
		{"two day fields are either", `cron: "0 0 6 * MON"`, friday, "2027-01-04, 2027-01-06, 2027-01-11"},
		{"a starred day field makes both", `cron: "0 0 */10 * MON"`, friday, "2027-01-11, 2027-02-01"},
		{"2100 is no leap year", `cron: "0 0 29 2 *"`, "2096-03-01", "2104-02-29"},
		{"last day", `cron: "0 0 0 L * ?"`, "2028-01-31", "2028-02-29, 2028-03-31"},
		{"before the last day", `cron: "0 0 0 L-29 * ?"`, friday, "2027-01-02, 2027-03-02"},
		{"nearest weekday stays in its month", `cron: "0 0 0 1W 5,8 ?"`, friday, "2027-05-03, 2027-08-02"},
		{"nearest weekday needs the day", `cron: "0 0 0 31W * ?"`, friday, "2027-01-29, 2027-03-31, 2027-05-31"},
		{"last weekday", `cron: "0 0 0 LW * ?"`, friday, "2027-01-29, 2027-02-26, 2027-03-31"},
		{"last Tuesday", `cron: "0 0 0 ? * 3L"`, friday, "2027-01-26, 2027-02-23"},
		{"fifth Monday", `cron: "0 0 0 ? * MON#5"`, friday, "2027-03-29, 2027-05-31"},
		{"years run out", `cron: "0 0 0 1 6 ? 2029-2031/2"`, friday, "2029-06-01, 2031-06-01, end"},
		{"macro", `cron: "@weekly"`, friday, "2027-01-03, 2027-01-10"},
		{"zone prefix", `cron: "CRON_TZ=Asia/Kathmandu @daily"`, friday, "2027-01-01T18:15:00Z"},
		{"time ends", `cron: "@yearly"`, "9998-06-01", "9999-01-01, end"},
	})
}

func TestClockChanges(t *testing.T) {
	const (
		berlin = `timezone: Europe/Berlin, `
		spring = "2027-03-28 01:00" // 02:00 becomes 03:00.
		autumn = "2027-10-31 01:45" // 03:00 becomes 02:00.
	)
	checkNext(t, []nextCase{
		{"a missing time runs when the gap ends", berlin + `cron: "30 2 * * *"`, spring, "2027-03-28 03:00, 2027-03-29 02:30"},
		{"slots on one instant merge", berlin + `cron: "0,20 2,3 * * *"`, spring, "2027-03-28 03:00, 2027-03-28 03:20"},
		{"gap skip", berlin + `cron: "30 2 * * *", dst: {gap: skip}`, spring, "2027-03-29 02:30"},
		{"real time loses the gap", berlin + `cron: "30 * * * *"`, spring, "2027-03-28 01:30, 2027-03-28 03:30"},
		{"gap run", berlin + `cron: "30 * * * *", dst: {gap: run}`, spring, "2027-03-28 01:30, 2027-03-28 03:00"},
		{"a repeated time runs once", berlin + `cron: "30 2 * * *"`, autumn, "2027-10-31T02:30+02:00, 2027-11-01 02:30"},
		{"repeat last", berlin + `cron: "30 2 * * *", dst: {repeat: last}`, autumn, "2027-10-31T02:30+01:00, 2027-11-01 02:30"},
		{"repeat both", berlin + `cron: "30 2 * * *", dst: {repeat: both}`, autumn, "2027-10-31T02:30+02:00, 2027-10-31T02:30+01:00"},
		{"all 24 hours is real time", berlin + `cron: "30 0-23 * * *"`, autumn, "2027-10-31T02:30+02:00, 2027-10-31T02:30+01:00"},
		{"no midnight", `timezone: America/Santiago, cron: "0 5 * * SAT,SUN"`, "2027-09-04", "2027-09-04 05:00, 2027-09-05 05:00, 2027-09-11 05:00"},
		{"half an hour", `timezone: Australia/Lord_Howe, cron: "15 2 * * *"`, "2027-10-03", "2027-10-03 02:30, 2027-10-04 02:15"},
		{"a whole day missing", `timezone: Pacific/Apia, cron: "0 12 * * *"`, "2011-12-29 13:00", "2011-12-31, 2011-12-31 12:00"},
		{"far ahead", berlin + `cron: "0 12 1 1,7 *"`, "8000-01-01", "8000-01-01T11:00Z, 8000-07-01T10:00Z"},
		{"every ignores the clock", berlin + `every: 1d, start: "2027-03-27 09:00"`, "2027-03-01", "2027-03-27 09:00, 2027-03-28 10:00"},
	})
}

func TestIntervalsAndWindows(t *testing.T) {
	checkNext(t, []nextCase{
		{"anchored at the epoch", `every: 7s`, "1970-01-01 00:01", "1970-01-01 00:01:03, 1970-01-01 00:01:10"},
		{"start is in and end is out", `every: 90m, start: "2027-05-01 08:10", end: "2027-05-01 11:10"`, "2027-01-01", "2027-05-01 08:10, 2027-05-01 09:40, end"},
		{"at", `at: "2027-03-01 09:00", timezone: Asia/Tokyo`, "2027-01-01", "2027-03-01T00:00Z, end"},
		{"at is never early", `at: "2027-03-01T09:00:00.2Z"`, "2027-01-01", "2027-03-01 09:00:01, end"},
		{"at far ahead", `at: "9000-01-01", hours: "00:00-01:00"`, "2027-01-01", "9000-01-01, end"},
		{"hours across midnight", `cron: "@hourly", hours: "23:00-01:00, 12:00-12:30"`, "2027-01-01 06:00", "2027-01-01 12:00, 2027-01-01 23:00, 2027-01-02, 2027-01-02 12:00"},
		{"after_finish starts when allowed", `after_finish: 5m, hours: "09:00-17:00"`, "2027-01-01 17:00", "2027-01-02 09:00"},
	})
}

func TestPlans(t *testing.T) {
	const friday = "2027-01-01"
	checkNext(t, []nextCase{
		{"minutes on the clock", `plan: {every: minute, interval: 20}`, "2027-01-01 00:30", "2027-01-01 00:40, 2027-01-01 01:00"},
		{"minutes that do not divide the hour", `plan: {every: minute, interval: 45}, start: "2027-01-01 00:10"`, friday, "2027-01-01 00:10, 2027-01-01 00:55, 2027-01-01 01:40"},
		{"hours", `plan: {every: hour, interval: 6, at: [":15"]}`, friday, "2027-01-01 00:15, 2027-01-01 06:15"},
		{"days", `plan: {every: day, interval: 3, at: ["5pm", "9:30"]}, start: "2027-01-02"`, friday, "2027-01-02 09:30, 2027-01-02 17:00, 2027-01-05 09:30"},
		{"weekdays", `plan: {every: weekday, at: ["00:00"]}`, friday, "2027-01-04, 2027-01-05"},
		{"weeks count from start's week", `plan: {every: week, interval: 2, on: [mon, sun], at: ["00:00"]}, start: "2027-01-06"`, friday, "2027-01-10, 2027-01-18, 2027-01-24"},
		{"short months", `plan: {every: month, on: ["30"], at: ["00:00"]}`, friday, "2027-01-30, 2027-02-28, 2027-03-30"},
		{"quarters", `plan: {every: month, interval: 3, on: [second tue], at: ["00:00"]}`, friday, "2027-01-12, 2027-04-13"},
		{"business days without a calendar", `plan: {every: month, on: [3rd business day], at: ["00:00"]}`, friday, "2027-01-05, 2027-02-03"},
		{"business days with one", `plan: {every: month, on: [last business day, 6th business day], at: ["00:00"]}, calendar: de, on_holiday: skip`, "2027-12-20", "2027-12-30, 2028-01-08"},
		{"years", `plan: {every: year, on: [feb 29, fourth thu of nov], at: ["00:00"]}`, friday, "2027-02-28, 2027-11-25, 2028-02-29"},
	})
}

func TestDaysOff(t *testing.T) {
	const saturdays = `cron: "0 9 * * SAT", calendar: de, `
	checkNext(t, []nextCase{
		{"skip", saturdays + `on_holiday: skip`, "2027-12-20", "2028-01-08 09:00, end"},
		{"previous", saturdays + `on_holiday: previous`, "2027-12-20", "2027-12-23 09:00, 2027-12-30 09:00, 2028-01-08 09:00"},
		{"next, asked after the original", saturdays + `on_holiday: next`, "2027-12-27", "2027-12-28 09:00, 2028-01-03 09:00"},
		{"moved slots merge", `cron: "@daily", calendar: de, on_holiday: next`, "2027-12-23", "2027-12-28, 2027-12-29"},
		{"a one-off moves", `at: "2027-12-25 09:00", calendar: de, on_holiday: previous`, "2027-01-01", "2027-12-23 09:00, end"},
		{"an interval keeps its times of day", `every: 36h, start: "2027-12-24 18:00", calendar: de, on_holiday: next`, "2027-01-01", "2027-12-28 06:00, 2027-12-28 18:00, 2027-12-29 06:00"},
	})
}
