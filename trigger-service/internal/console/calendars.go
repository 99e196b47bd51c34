package console

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

func calendarURL(name, action string) string { return "/calendars/" + url.PathEscape(name) + action }

var calendarsCrumb = crumb{"Calendars", "/calendars"}

func (v *visit) calendars() error {
	calendars, err := v.caller.Calendars(v.ctx)
	if err != nil {
		return err
	}
	return v.show(v.calendarsPage(calendars))
}

func calendarForm(c *definition.Calendar, identity *field) *form {
	f := &form{}
	f.add("Calendar", "Triggers refer to it by name.", identity, text("description", "Description", &c.Description),
		list("weekend", "Weekend", &c.Weekend, ", ").like("sat, sun").says("Days of the week that are off, or none."))
	f.add("Dates", "One date or range a line, with an optional label.",
		list("holidays", "Holidays", &c.Holidays, "\n").as(areaField).like("2027-12-24..2027-12-26 Christmas"),
		list("workdays", "Make-up working days", &c.Workdays, "\n").as(areaField).says("They override the weekend and holidays."))
	return f
}

func (v *visit) newCalendar() error {
	if !v.can.ChangeAll {
		return errNotAllowed
	}
	var c definition.Calendar
	f := calendarForm(&c, text("name", "Name", &c.Name).like("germany"))
	return v.submit(f, v.simpleForm("/calendars", "New calendar", calendarsCrumb, "", f, "Create calendar"), func() error {
		_, err := v.caller.PutCalendar(v.ctx, c, resource.Condition{IfNoneMatch: "*"})
		return v.done(err, "/calendars", "Created %s.", c.Name)
	})
}

func (v *visit) editCalendar() error {
	if !v.can.ChangeAll {
		return errNotAllowed
	}
	c, err := v.caller.Calendar(v.ctx, v.r.PathValue("calendar"))
	if err != nil {
		return err
	}
	f := calendarForm(&c.Calendar, hidden("version", &c.Version))
	return v.submit(f, v.simpleForm("/calendars", "Edit "+c.Name, calendarsCrumb, fileWarning(c.Source, "calendar"), f, "Save"), func() error {
		_, err := v.caller.PutCalendar(v.ctx, c.Calendar, resource.Condition{IfMatch: c.Version})
		return v.done(err, "/calendars", "Saved %s.", c.Name)
	})
}

func (v *visit) deleteCalendar() error {
	name := v.r.PathValue("calendar")
	_, err := v.caller.DeleteCalendar(v.ctx, name)
	return v.done(err, "/calendars", "Deleted %s.", name)
}

// coming is the first few of a calendar's sorted dates that have not passed.
func (v *visit) coming(dates []string) []string {
	today := v.now.In(v.zone).Format(time.DateOnly)
	dates = slices.DeleteFunc(slices.Clone(dates), func(entry string) bool {
		span, _, _ := strings.Cut(entry, " ")
		return span[max(len(span)-len(today), 0):] < today
	})
	return dates[:min(len(dates), excerpt)]
}
