package definition

// Schedule says when a trigger fires. Exactly one of Cron, Every, At, Plan and AfterFinish is set.
// Durations and times are kept as people type them.
type Schedule struct {
	Cron        string `json:"cron,omitempty" doc:"A cron expression or macro, such as 0 2 * * * or @daily."`
	Dialect     string `json:"dialect,omitempty" doc:"How to read cron: unix, seconds or quartz. Worked out from the expression if absent."`
	Every       string `json:"every,omitempty" doc:"A fixed interval, such as 90s, counted from start or else from the Unix epoch."`
	At          string `json:"at,omitempty" doc:"One time only, such as 2027-03-01 09:00."`
	Plan        *Plan  `json:"plan,omitempty" doc:"A recurrence in plain terms, instead of cron."`
	AfterFinish string `json:"after_finish,omitempty" doc:"A delay after the last run ended, such as 5m."`
	Timezone    string `json:"timezone,omitempty" doc:"An IANA zone, such as Europe/Berlin. Default UTC."`
	DST         *DST   `json:"dst,omitempty" doc:"What to do when the clocks change."`
	Start       string `json:"start,omitempty" doc:"No slot comes before this time."`
	End         string `json:"end,omitempty" doc:"No slot comes at or after this time."`
	Hours       string `json:"hours,omitempty" doc:"Times of day when slots count, such as 09:00-17:00 or 22:00-06:00, 12:00-13:00. Ends are exclusive."`
	Calendar    string `json:"calendar,omitempty" doc:"The name of a calendar of working days."`
	OnHoliday   string `json:"on_holiday,omitempty" doc:"What happens to a slot on a day off: skip, previous or next. Required with a calendar."`
	Jitter      string `json:"jitter,omitempty" doc:"Delay each run by less than this, such as 30s."`
}

// Plan is a recurrence for people who do not know cron.
type Plan struct {
	Every    string   `json:"every,omitempty" doc:"minute, hour, day, weekday, business_day, week, month or year."`
	Interval int      `json:"interval,omitempty" doc:"Every how many minutes, hours, days, weeks, months or years. Default 1."`
	On       []string `json:"on,omitempty" doc:"Which days. Weekly: mon, thu. Monthly: 15, last day, second tue, last business day. Yearly: mar 1, fourth thu of nov."`
	At       []string `json:"at,omitempty" doc:"Times of day, such as 09:00. For an hourly plan, minutes past the hour, such as :15."`
}

// DST overrides what a schedule does with local times that a clock change removes or repeats.
type DST struct {
	Gap    string `json:"gap,omitempty" doc:"A time that does not exist: run (when the gap ends) or skip."`
	Repeat string `json:"repeat,omitempty" doc:"A time that happens twice: first, last or both."`
}
