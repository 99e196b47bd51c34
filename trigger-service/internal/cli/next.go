package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
)

func (a *app) next() *cobra.Command {
	var request resource.PreviewRequest
	cmd := &cobra.Command{
		Use:   "next [EXPR]",
		Short: "Read a schedule in plain language and list its next fires",
		Long: `Read a cron expression, or a schedule given by flags, in plain language and list
its next fires. It works offline, with the code that nodes fire by.`,
		Example: `belfry next "30 2 * * 1-5" --tz Europe/Berlin
belfry next "0 0 12 L * ?" --dialect quartz --after 2027-01-01 --count 12
belfry next --plan "{every: month, on: last fri, at: 17:00}"`,
	}
	cmd.Flags().StringVar(&request.After, "after", "", "List the fires after this `time`. Default now.")
	cmd.Flags().IntVar(&request.Count, "count", 5, "How many fires to list, up to 1000.")
	fields := fieldflag.Add[definition.Schedule](cmd.Flags(), "cron", "calendar", "on_holiday")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 && !fields.Given(scheduleKinds...) {
			return usagef(`EXPR is missing: give a cron expression such as "0 2 * * *"`)
		}
		if request.Count < 1 {
			return usagef("--count: %d is out of range: use 1 to 1000", request.Count)
		}
		request.Cron = strings.Join(args, "")
		if err := fields.Apply(&request.Schedule); err != nil {
			return err
		}
		preview, problems := job.Preview(request, nil, time.Now())
		if len(problems) > 0 {
			return problems
		}
		return a.Result(preview, func() {
			a.printSchedule("", preview.Description, preview.Timezone, preview.Next)
			if preview.Cron != "" && request.Cron == "" {
				a.Linef("As cron: %s", preview.Cron)
			}
		})
	}
	return cmd
}

// printSchedule prints a schedule's reading, and its next fires in its own zone.
func (a *app) printSchedule(indent, description, zone string, next []time.Time) {
	if zone = cmp.Or(zone, "UTC"); !strings.Contains(description, zone) {
		description += " (" + zone + ")"
	}
	a.Linef("%s%s", indent, description)
	location, err := schedule.LoadZone(zone)
	if err != nil {
		location = time.UTC // A newer node may know a zone that this program does not.
	}
	for _, slot := range next {
		a.Linef("%s  %s", indent, output.Moment(slot.In(location)))
	}
}
