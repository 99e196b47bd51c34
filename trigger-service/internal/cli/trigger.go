package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

func (a *app) trigger() *cobra.Command {
	return group("trigger", "Define, inspect and pause the schedules of a job",
		`belfry trigger create reports.daily asia --cron "0 2 * * *" --tz Asia/Tokyo`,
		a.triggerCreate(), a.triggerList(), a.triggerShow(), a.triggerEdit(), a.triggerPause(), a.triggerResume(), a.triggerDelete())
}

// onTrigger completes a command whose arguments and --owner name one trigger.
func (a *app) onTrigger(cmd *cobra.Command, run func(context.Context, *client.Client, resource.TriggerRef) error) *cobra.Command {
	owner := cmd.Flags().String("owner", "", "The end user whose trigger it is.")
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		return run(ctx, api, resource.TriggerRef{Job: args[0], Name: args[1], Owner: *owner})
	})
	return cmd
}

func triggerName(ref resource.TriggerRef) string {
	return job.TriggerName(ref.Job, ref.Owner, ref.Name)
}

// scheduleKinds are the fields of which a trigger has exactly one.
var scheduleKinds = []string{"cron", "every", "at", "plan", "after_finish"}

type triggerFlags struct {
	*fieldflag.Set[definition.Trigger]
}

func addTriggerFlags(cmd *cobra.Command) triggerFlags {
	return triggerFlags{fieldflag.Add[definition.Trigger](cmd.Flags(), "name", "owner")}
}

// apply lets a new schedule replace the old one, and the dialect that was worked out for that.
func (f triggerFlags) apply(def *definition.Trigger) error {
	if f.Given(scheduleKinds...) {
		def.Cron, def.Dialect, def.Every, def.At, def.Plan, def.AfterFinish = "", "", "", "", nil, ""
	}
	return f.Apply(def)
}

func (a *app) triggerCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create JOB NAME",
		Short: "Add a schedule to a job",
		Example: `belfry trigger create reports.daily asia --cron "0 2 * * *" --tz Asia/Tokyo --payload '{"region": "asia"}'
belfry trigger create digest weekly --owner user-42 --plan "{every: week, on: [mon, thu], at: 09:00}"`,
	}
	flags := addTriggerFlags(cmd)
	return a.onTrigger(cmd, func(ctx context.Context, api *client.Client, ref resource.TriggerRef) error {
		def := definition.Trigger{Name: ref.Name, Owner: ref.Owner}
		if err := flags.apply(&def); err != nil {
			return err
		}
		saved, err := api.PutTrigger(ctx, ref.Job, def, ifAbsent)
		if err != nil {
			return err
		}
		return a.Result(saved, func() { a.printSavedTrigger(saved) })
	})
}

func (a *app) triggerEdit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "edit JOB TRIGGER",
		Short:   "Change a trigger",
		Long:    "Change a trigger. A new schedule replaces the old one, whatever their kinds.\n" + editHelp,
		Example: `belfry trigger edit reports.daily asia --every 6h --jitter ""`,
	}
	flags := addTriggerFlags(cmd)
	return a.onTrigger(cmd, func(ctx context.Context, api *client.Client, ref resource.TriggerRef) error {
		if !flags.Given() {
			return errNoChanges
		}
		stored, err := api.Trigger(ctx, ref)
		if err != nil {
			return err
		}
		def := stored.Trigger
		def.Paused = nil
		if err := flags.apply(&def); err != nil {
			return err
		}
		saved, err := a.replaceTrigger(ctx, api, stored, def)
		if err != nil {
			return err
		}
		return a.Result(saved, func() { a.printSavedTrigger(saved) })
	})
}

// replaceTrigger saves def, unless someone has changed the trigger since it was read.
func (a *app) replaceTrigger(ctx context.Context, api *client.Client, read resource.Trigger, def definition.Trigger) (resource.Trigger, error) {
	saved, err := api.PutTrigger(ctx, read.Job, def, resource.Condition{IfMatch: read.Version})
	a.noteFiled(err == nil && read.Filed)
	return saved, err
}

func (a *app) printSavedTrigger(t resource.Trigger) {
	a.Linef("Saved trigger %s, which is %s.", triggerName(resource.TriggerRef{Job: t.Job, Name: t.Name, Owner: t.Owner}), t.State)
	a.printSchedule("", t.Description, t.Timezone, t.Next)
}

var triggerTable = output.Table[resource.Trigger]{
	Columns: "JOB TRIGGER OWNER STATE NEXT LAST SCHEDULE",
	Empty:   "No triggers.",
	Row: func(t resource.Trigger) []string {
		next := ""
		if len(t.Next) > 0 {
			next = output.Relative(t.Next[0])
		}
		return []string{t.Job, t.Name, t.Owner, t.State, next, output.Relative(t.LastSlot), t.Description}
	},
}

func (a *app) triggerList() *cobra.Command {
	var query resource.TriggerQuery
	var limit uint
	cmd := &cobra.Command{
		Use:   "list [JOB]",
		Short: "List triggers",
		Example: `belfry trigger list reports.daily
belfry trigger list --owner user-42`,
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			query.Job = cmp.Or(strings.Join(args, ""), query.Job)
			return a.listTriggers(ctx, api, query, limit)
		}),
	}
	cmd.Flags().StringVar(&query.Job, "job", "", "The same as JOB.")
	cmd.Flags().StringVar(&query.Owner, "owner", "", "Only this owner's triggers.")
	limitFlag(cmd, &limit, 0)
	return cmd
}

func (a *app) listTriggers(ctx context.Context, api *client.Client, query resource.TriggerQuery, limit uint) error {
	return triggerTable.Stream(a.Printer, upTo(limit, func(paging resource.Paging) (resource.Page[resource.Trigger], error) {
		query.Paging = paging
		return api.Triggers(ctx, query)
	}))
}

func (a *app) triggerShow() *cobra.Command {
	return a.onTrigger(&cobra.Command{
		Use:     "show JOB TRIGGER",
		Short:   "Show a trigger and its next fires",
		Example: "belfry trigger show reports.daily asia",
	}, func(ctx context.Context, api *client.Client, ref resource.TriggerRef) error {
		t, err := api.Trigger(ctx, ref)
		if err != nil {
			return err
		}
		if a.JSON {
			return a.Result(t, nil)
		}
		a.Details([]output.Detail{
			{"Trigger", triggerName(ref)},
			{"State", output.Because(t.State, t.Reason)},
			{"Last slot", output.Moment(t.LastSlot)},
		})
		a.Linef("")
		a.printSchedule("", t.Description, t.Timezone, t.Next)
		a.Linef("")
		return printYAML(a.Printer, t.Trigger)
	})
}

func (a *app) triggerDelete() *cobra.Command {
	confirm := confirmation{app: a}
	return confirm.addTo(a.onTrigger(&cobra.Command{
		Use:     "delete JOB TRIGGER",
		Short:   "Delete a trigger; its live runs go on and its history stays",
		Example: "belfry trigger delete reports.daily asia --yes",
	}, func(ctx context.Context, api *client.Client, ref resource.TriggerRef) error {
		if err := confirm.ask(ctx, "delete trigger %s", triggerName(ref)); err != nil {
			return err
		}
		outcome, err := api.DeleteTrigger(ctx, ref)
		return a.printOutcome(outcome, err, "trigger "+triggerName(ref), "deleted")
	}))
}
