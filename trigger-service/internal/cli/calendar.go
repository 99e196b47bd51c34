package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/schedule/ics"
)

func (a *app) calendar() *cobra.Command {
	return group("calendar", "Define calendars of working days", "belfry calendar create de --ics holidays.ics",
		a.calendarCreate(), a.calendarList(), a.calendarShow(), a.calendarEdit(), a.calendarDelete())
}

// completeCalendar puts a calendar in the form that the API takes: with the
// dates of its .ics file, whose path is relative to dir, and an empty weekend spelled out.
func completeCalendar(def *definition.Calendar, dir string) (problems definition.Problems) {
	if def.Weekend != nil && len(def.Weekend) == 0 {
		def.Weekend = []string{"none"}
	}
	path := def.ICS
	if path == "" {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	file, err := os.Open(path)
	if err != nil {
		problems.Addf("ics", "%v", err)
		return problems
	}
	defer file.Close()
	read, err := ics.Read(file, time.Now())
	if err != nil {
		problems.Addf("ics", "%s: %v", path, err)
	}
	def.Holidays, def.Workdays, def.ICS = append(def.Holidays, read.Holidays...), append(def.Workdays, read.Workdays...), ""
	return problems
}

// calendarFlags are the flags of create and edit.
type calendarFlags struct {
	definition.Calendar
	remove []string
	cmd    *cobra.Command
}

func addCalendarFlags(cmd *cobra.Command) *calendarFlags {
	f, flags := &calendarFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.Description, "description", "", "What the calendar is for.")
	flags.StringSliceVar(&f.Weekend, "weekend", nil, "The `days` of the week that are off, or none. Default sat,sun.")
	flags.StringArrayVar(&f.Holidays, "holiday", nil, "Add a `date` off: 2027-12-25 or 2027-12-24..2027-12-26, with an optional label after a space. Repeatable.")
	flags.StringArrayVar(&f.Workdays, "workday", nil, "Add a make-up working `date`, written like a holiday. Repeatable.")
	flags.StringVar(&f.ICS, "ics", "", "Add the dates of this .ics `file`.")
	fieldflag.Sets(flags.Lookup("holiday"), "holidays")
	fieldflag.Sets(flags.Lookup("workday"), "workdays")
	return f
}

func (f *calendarFlags) apply(def *definition.Calendar) error {
	if f.cmd.Flags().Changed("description") {
		def.Description = f.Description
	}
	if f.cmd.Flags().Changed("weekend") {
		def.Weekend = append([]string(nil), f.Weekend...)
	}
	for _, date := range f.remove {
		before := len(def.Holidays) + len(def.Workdays)
		matches := func(entry string) bool { return date != "" && strings.HasPrefix(entry, date) }
		def.Holidays, def.Workdays = slices.DeleteFunc(def.Holidays, matches), slices.DeleteFunc(def.Workdays, matches)
		if len(def.Holidays)+len(def.Workdays) == before {
			return usagef("--remove: no date of the calendar starts with %.40q", date)
		}
	}
	def.Holidays, def.Workdays, def.ICS = append(def.Holidays, f.Holidays...), append(def.Workdays, f.Workdays...), f.ICS
	return completeCalendar(def, ".").Err()
}

func (a *app) saveCalendar(ctx context.Context, api *client.Client, flags *calendarFlags, def definition.Calendar, condition resource.Condition) error {
	if err := flags.apply(&def); err != nil {
		return err
	}
	saved, err := api.PutCalendar(ctx, def, condition)
	if err != nil {
		return err
	}
	return a.Result(saved, func() {
		a.Linef("Saved calendar %s, with %s and %s.", saved.Name, output.Count(len(saved.Holidays), "holiday"), output.Count(len(saved.Workdays), "make-up day"))
	})
}

func (a *app) calendarCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a calendar",
		Example: `belfry calendar create de --ics holidays.ics
belfry calendar create gulf --weekend fri,sat --holiday "2027-12-02..2027-12-03 National Day"`,
	}
	flags := addCalendarFlags(cmd)
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		return a.saveCalendar(ctx, api, flags, definition.Calendar{Name: args[0]}, ifAbsent)
	})
	return cmd
}

func (a *app) calendarEdit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "edit CALENDAR",
		Short:   "Change a calendar, and plan its triggers again",
		Example: "belfry calendar edit de --ics 2028.ics --remove 2026",
	}
	flags := addCalendarFlags(cmd)
	cmd.Flags().StringArrayVar(&flags.remove, "remove", nil, "First remove the entries that start with this `date`, month or year. Repeatable.")
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		stored, err := api.Calendar(ctx, args[0])
		if err != nil {
			return err
		}
		if err := a.saveCalendar(ctx, api, flags, stored.Calendar, resource.Condition{IfMatch: stored.Version}); err != nil {
			return err
		}
		a.noteFiled(stored.Source != "")
		return nil
	})
	return cmd
}

var calendarTable = output.Table[resource.Calendar]{
	Columns: "NAME WEEKEND HOLIDAYS WORKDAYS LAST-DATE TRIGGERS SOURCE DESCRIPTION",
	Empty:   "No calendars.",
	Row: func(c resource.Calendar) []string {
		return []string{
			c.Name, strings.Join(c.Weekend, ","), output.Number(len(c.Holidays)), output.Number(len(c.Workdays)),
			c.LastDate, triggerCount(c.TriggerCount), c.Source, c.Description,
		}
	},
}

func (a *app) calendarList() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List calendars",
		Example: "belfry calendar list",
		RunE:    listAll(a, calendarTable, (*client.Client).Calendars),
	}
}

func (a *app) calendarShow() *cobra.Command {
	return &cobra.Command{
		Use:     "show CALENDAR",
		Short:   "Show a calendar's dates",
		Example: "belfry calendar show de",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			c, err := api.Calendar(ctx, args[0])
			if err != nil {
				return err
			}
			if a.JSON {
				return a.Result(c, nil)
			}
			return printYAML(a.Printer, c.Calendar)
		}),
	}
}

func (a *app) calendarDelete() *cobra.Command {
	confirm := confirmation{app: a}
	return confirm.addTo(&cobra.Command{
		Use:     "delete CALENDAR",
		Short:   "Delete a calendar that no trigger uses",
		Example: "belfry calendar delete de --yes",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			if err := confirm.ask(ctx, "delete calendar %q", args[0]); err != nil {
				return err
			}
			outcome, err := api.DeleteCalendar(ctx, args[0])
			return a.printOutcome(outcome, err, "calendar "+args[0], "deleted")
		}),
	})
}
