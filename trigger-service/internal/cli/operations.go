package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry/belfry/internal/pause"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/cli/output"
)

var workerTable = output.Table[resource.Worker]{
	Columns: "ID HOST PID STARTED SEEN RUNNING JOBS",
	Empty:   "No live workers.",
	Row: func(w resource.Worker) []string {
		var jobs []string
		capacity := 0
		for _, queue := range w.Queues {
			jobs, capacity = append(jobs, queue.Jobs...), capacity+queue.Concurrency
		}
		return []string{
			w.ID, w.Host, strconv.Itoa(w.PID), output.Relative(w.StartedAt), output.Relative(w.SeenAt),
			fmt.Sprintf("%d/%d", w.Running, capacity), strings.Join(jobs, ", "),
		}
	},
}

func (a *app) worker() *cobra.Command {
	return group("worker", "Inspect live workers", "belfry worker list", &cobra.Command{
		Use:     "list",
		Short:   "List live workers",
		Example: "belfry worker list",
		RunE:    listAll(a, workerTable, (*client.Client).Workers),
	}, &cobra.Command{
		Use:     "stacks ID",
		Short:   "Fetch a worker's goroutines over the broker",
		Example: "belfry worker stacks $WORKER_ID",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			stacks, err := api.WorkerStacks(ctx, args[0])
			if err != nil {
				return err
			}
			return a.Result(stacks, func() { a.Text(stacks.Text) })
		}),
	})
}

var nodeTable = output.Table[resource.Node]{
	Columns: "ID VERSION STARTED SEEN CLOCK-SKEW",
	Empty:   "No live nodes.",
	Row: func(n resource.Node) []string {
		return []string{n.ID, n.Version, output.Relative(n.StartedAt), output.Relative(n.SeenAt), fmt.Sprintf("%dms", n.ClockSkewMS)}
	},
}

func (a *app) node() *cobra.Command {
	return group("node", "Inspect live trigger nodes", "belfry node list", &cobra.Command{
		Use:     "list",
		Short:   "List live trigger nodes",
		Example: "belfry node list",
		RunE:    listAll(a, nodeTable, (*client.Client).Nodes),
	})
}

var auditTable = output.Table[resource.AuditEntry]{
	Columns: "WHEN ACTOR ACTION OBJECT JOB OWNER",
	Empty:   "No changes are on record.",
	Row: func(e resource.AuditEntry) []string {
		return []string{output.Relative(e.At), e.Actor, e.Action, e.Object, e.Job, e.Owner}
	},
}

func (a *app) audit() *cobra.Command {
	var query resource.AuditQuery
	var limit uint
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "List who changed what, latest first",
		Long:    "List who changed what, latest first. With --json each entry has the values before and after.",
		Example: "belfry audit --job reports.daily",
		RunE: a.remote(func(ctx context.Context, api *client.Client, _ []string) error {
			return auditTable.Stream(a.Printer, upTo(limit, func(paging resource.Paging) (resource.Page[resource.AuditEntry], error) {
				query.Paging = paging
				return api.Audit(ctx, query)
			}))
		}),
	}
	cmd.Flags().StringVar(&query.Job, "job", "", "Only changes to this job.")
	cmd.Flags().StringVar(&query.Owner, "owner", "", "Only changes to this owner's triggers and runs.")
	limitFlag(cmd, &limit, 50)
	return cmd
}

func (a *app) owner() *cobra.Command {
	confirm := confirmation{app: a}
	return group("owner", "Manage the data of end users", "belfry owner erase user-42", confirm.addTo(&cobra.Command{
		Use:     "erase OWNER",
		Short:   "Delete an end user's triggers and history",
		Long:    "Delete an end user's triggers and history. Their live runs are cancelled, and deleted once they have ended.",
		Example: "belfry owner erase user-42 --yes",
		RunE: a.remote(func(ctx context.Context, api *client.Client, args []string) error {
			if err := confirm.ask(ctx, "erase the triggers and history of %q", args[0]); err != nil {
				return err
			}
			return a.erase(ctx, api, args[0])
		}),
	}))
}

func (a *app) erase(ctx context.Context, api *client.Client, owner string) error {
	var total resource.Erasure
	erased := func() string {
		return "Erased " + output.Count(total.Triggers, "trigger") + " and " + output.Count(total.Runs, "run")
	}
	for progress := a.Progress(); !total.Done; {
		step, err := api.EraseOwner(ctx, owner)
		if err != nil {
			return err
		}
		total = resource.Erasure{Triggers: total.Triggers + step.Triggers, Runs: total.Runs + step.Runs, Done: step.Done}
		if step == (resource.Erasure{}) {
			progress("%s so far; waiting for cancelled runs to end", erased())
			pause.For(ctx, 500*time.Millisecond)
		} else {
			progress("%s so far", erased())
		}
	}
	return a.Result(total, func() { a.Linef("%s.", erased()) })
}
