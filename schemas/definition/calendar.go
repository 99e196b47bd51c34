package definition

// Calendar names the days on which a business works.
type Calendar struct {
	Name        string   `json:"name,omitempty" doc:"The name that triggers refer to."`
	Description string   `json:"description,omitempty" doc:"What the calendar is for."`
	Weekend     []string `json:"weekend,omitempty" doc:"Days of the week that are off, or the single word none. Default sat and sun."`
	Holidays    []string `json:"holidays,omitempty" doc:"Days off: 2027-12-25 or 2027-12-24..2027-12-26, each with an optional label after a space."`
	Workdays    []string `json:"workdays,omitempty" doc:"Make-up working days, written like holidays. They override the weekend and holidays."`
	ICS         string   `json:"ics,omitempty" doc:"The path of an .ics file whose dates the command line merges in. The API does not take it."`
}
