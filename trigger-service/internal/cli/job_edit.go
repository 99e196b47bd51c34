package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/fieldflag"
)

// firstTrigger names the trigger that is made along with its job.
const firstTrigger = "default"

const editHelp = "Only the flags that are given change anything. An empty value puts a field back to its default."

var (
	ifAbsent     = resource.Condition{IfNoneMatch: "*"}
	errNoChanges = usagef("nothing to change: pass the flag of a field")
)

// jobFlags are the fields of a job, and of one trigger. Where both have a field, the flag is the job's.
type jobFlags struct {
	job     *fieldflag.Set[definition.Job]
	trigger triggerFlags
}

func addJobFlags(cmd *cobra.Command) jobFlags {
	return jobFlags{fieldflag.Add[definition.Job](cmd.Flags(), "name", "triggers"), addTriggerFlags(cmd)}
}

// apply changes def. If a trigger's flag was used, it also changes trigger and lists that in def.
func (f jobFlags) apply(def *definition.Job, trigger definition.Trigger) error {
	if err := f.job.Apply(def); err != nil || !f.trigger.Given() {
		return err
	}
	err := f.trigger.apply(&trigger)
	def.Triggers = []definition.Trigger{trigger}
	return err
}

func (a *app) jobCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a job, and its first trigger if a schedule is given",
		Long:  `Create a job. With a schedule, such as --cron or --every, it also gets a trigger named "default".`,
		Example: `belfry job create reports.daily --cron "0 2 * * *" --tz Europe/Berlin
belfry job create orders.close --payload '{"reason": "unpaid"}' --attempts 10 --timeout 30s`,
	}
	flags := addJobFlags(cmd)
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		def := definition.Job{Name: args[0]}
		if err := flags.apply(&def, definition.Trigger{Name: firstTrigger}); err != nil {
			return err
		}
		applied, err := api.PutJob(ctx, def, ifAbsent)
		if err != nil {
			return err
		}
		return a.printSavedJob(ctx, api, def.Name, func() { a.printChanges(applied.Changes) })
	})
	return cmd
}

func (a *app) jobEdit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edit JOB",
		Short: "Change a job, or the schedule of its only trigger",
		Long:  "Change a job, or the schedule of its only trigger.\n" + editHelp,
		Example: `belfry job edit reports.daily --timeout 20m --overlap skip
belfry job edit reports.daily --cron "30 3 * * *"`,
	}
	flags := addJobFlags(cmd)
	cmd.RunE = a.remote(func(ctx context.Context, api *client.Client, args []string) error {
		if !flags.job.Given() && !flags.trigger.Given() {
			return errNoChanges
		}
		j, err := api.Job(ctx, args[0])
		if err != nil {
			return err
		}
		var trigger resource.Trigger
		if flags.trigger.Given() {
			if trigger, err = soleTrigger(ctx, api, j.Name); err != nil {
				return err
			}
		}
		def := j.Job
		def.Paused, trigger.Paused = nil, nil
		if err := flags.apply(&def, trigger.Trigger); err != nil {
			return err
		}
		// A job's version does not cover its triggers, so a change to the trigger alone goes by the trigger's.
		if !flags.job.Given() && trigger.Version != "" {
			saved, err := a.replaceTrigger(ctx, api, trigger, def.Triggers[0])
			if err != nil {
				return err
			}
			return a.printSavedJob(ctx, api, def.Name, func() { a.printSavedTrigger(saved) })
		}
		applied, err := api.PutJob(ctx, def, resource.Condition{IfMatch: j.Version})
		if err != nil {
			return err
		}
		a.noteFiled(len(applied.Changes) > 0 && (j.Source != "" || trigger.Filed))
		return a.printSavedJob(ctx, api, def.Name, func() {
			if a.printChanges(applied.Changes); len(applied.Changes) == 0 {
				a.Linef("No changes.")
			}
		})
	})
	return cmd
}

// soleTrigger is the one trigger of a job, or a new one if the job has none.
func soleTrigger(ctx context.Context, api *client.Client, job string) (resource.Trigger, error) {
	page, err := api.Triggers(ctx, resource.TriggerQuery{Job: job, Paging: resource.Paging{Limit: 2}})
	switch {
	case err != nil || len(page.Items) == 0:
		return resource.Trigger{Trigger: definition.Trigger{Name: firstTrigger}}, err
	case len(page.Items) > 1 || page.Items[0].Owner != "":
		return resource.Trigger{}, usagef(`say which trigger to change, with "belfry trigger edit %s TRIGGER"`, job)
	}
	return api.Trigger(ctx, resource.TriggerRef{Job: job, Name: page.Items[0].Name})
}

func (a *app) printSavedJob(ctx context.Context, api *client.Client, name string, forPeople func()) error {
	if a.JSON {
		j, err := api.Job(ctx, name)
		if err != nil {
			return err
		}
		return a.Result(j, nil)
	}
	forPeople()
	return nil
}

func (a *app) noteFiled(filed bool) {
	if filed {
		a.Notef("Note: a definition file keeps this, so the next apply of that file will undo the edit.")
	}
}
