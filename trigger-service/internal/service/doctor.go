package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const (
	// overdue is how late a trigger or the recording of reports is when that is a finding.
	overdue       = 10 * time.Second
	maxClockSkew  = time.Second
	calendarAlarm = 60 * 24 * time.Hour
	// maxFindings keeps a fault that hits thousands of things to a screenful.
	maxFindings = 20
)

// Doctor checks the installation, and gives a remedy with each finding.
func (c *Caller) Doctor(ctx context.Context) ([]resource.Finding, error) {
	return view(ctx, c, readAll, func(tx *store.Tx) (findings []resource.Finding, err error) {
		e := &exam{Service: c.Service, ctx: ctx, tx: tx, now: tx.Now()}
		if e.jobs, err = c.jobs(tx); err != nil {
			return nil, err
		}
		if e.crew, err = c.roster(tx); err != nil {
			return nil, err
		}
		for _, check := range []struct {
			name, fine string
			run        func() error
		}{
			{"services", "MySQL and RabbitMQ answer", e.services},
			{"clocks", "the clocks of nodes and workers agree with the database's", e.clocks},
			{"results", "workers' reports are recorded as they come", e.results},
			{"topology", "every exchange and queue is in place, and has a consumer", e.topology},
			{"workers", "every worker listens on its jobs' queues", e.workers},
			{"triggers", "no trigger is overdue or parked", e.triggers},
			{"calendars", "no calendar is about to run out", e.calendars},
		} {
			e.found = nil
			if err := check.run(); err != nil {
				e.add(resource.Fault, "fix the findings above, then run doctor again", "could not be checked: %v", err)
			}
			if len(e.found) == 0 {
				e.add(resource.Fine, "", "%s", check.fine)
			}
			if more := len(e.found) - maxFindings; more > 0 {
				e.found = e.found[:maxFindings]
				e.add(resource.Warning, "fix these, then run doctor again", "and %d more", more)
			}
			for _, finding := range e.found {
				finding.Check = check.name
				findings = append(findings, finding)
			}
		}
		return findings, nil
	})
}

type exam struct {
	*Service
	ctx   context.Context
	tx    *store.Tx
	now   time.Time
	jobs  []*job.Job
	crew  *store.Roster
	found []resource.Finding
}

func (e *exam) add(level, remedy, format string, args ...any) {
	e.found = append(e.found, resource.Finding{Level: level, Message: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (e *exam) services() error {
	if err := e.engine.Ready(e.ctx); err != nil {
		e.add(resource.Fault, "start the service, or clear its alarm by freeing memory or disk; runs are stored meanwhile and sent afterwards",
			"%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return nil
}

func (e *exam) clocks() error {
	const remedy = "run NTP on that host and on the database's; runs fire by the database's clock"
	nodes, err := e.tx.Nodes()
	for _, n := range nodes {
		if n.ClockSkew.Abs() > maxClockSkew {
			e.add(resource.Warning, remedy, "the clock of node %s is off the database's by %s", n.ID, n.ClockSkew.Round(time.Millisecond))
		}
	}
	lag := e.now.Sub(e.engine.Heard())
	for _, w := range e.crew.Workers {
		// A heartbeat is recorded some time after it is sent, which looks like a slow clock.
		if skew := w.Heartbeat.SentAt.Sub(w.SeenAt); skew > maxClockSkew || skew < -overdue-lag {
			e.add(resource.Warning, remedy, "the clock of worker %s is off the database's by %s", w.ID, skew.Round(time.Second))
		}
	}
	return err
}

func (e *exam) results() error {
	if heard := e.engine.Heard(); e.now.Sub(heard) > overdue {
		e.add(resource.Fault, "look at the depth of "+schemas.ResultsQueue+" and at the nodes' logs; if the database is saturated, give it more room",
			"workers' reports have not been recorded up to date for over %s, so runs may look live that have ended", overdue)
	}
	return nil
}

func (e *exam) topology() error {
	conn, err := e.engine.Conn()
	if err != nil {
		return err
	}
	missing := func(name string, err error) error {
		if !broker.IsNotFound(err) {
			return err
		}
		e.add(resource.Fault, "a node declares it again within 30 seconds, or when it is next needed; if it stays missing, the node's log says why", "%s is missing", name)
		return nil
	}
	for tier := range schemas.DelayTiers {
		_, err := conn.Inspect(schemas.RetryQueue(tier))
		if err := missing("queue "+schemas.RetryQueue(tier), err); err != nil {
			return err
		}
	}
	for _, name := range []string{schemas.ResultsExchange, schemas.ControlExchange, schemas.RetryExchange, schemas.ReturnExchange} {
		if err := missing("exchange "+name, conn.InspectExchange(name)); err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for _, j := range e.jobs {
		if err := missing("exchange "+schemas.JobExchange(j.Name), conn.InspectExchange(schemas.JobExchange(j.Name))); err != nil {
			return err
		}
		queue := schemas.WorkQueue(j.Queue)
		if seen[queue] || j.Pause != nil {
			continue
		}
		seen[queue] = true
		info, err := conn.Inspect(queue)
		// A worker whose handlers are all on long tasks has no consumer for the while.
		if err == nil && info.Consumers == 0 && len(e.crew.Handling(j)) == 0 {
			e.add(resource.Warning, "start a worker for it, such as: "+WorkCommand(j.Name, j.Queue),
				"%s has no consumer, and %d tasks are in it", queue, info.Ready)
		}
		if err := missing("queue "+queue, err); err != nil {
			return err
		}
	}
	return nil
}

// WorkCommand is the command line of a ready worker for a job.
func WorkCommand(jobName, queue string) string {
	if queue != jobName {
		jobName += " --queue " + queue
	}
	return "belfry work --job " + jobName + " -- COMMAND"
}

func (e *exam) workers() error {
	byName, byQueue := map[string]*job.Job{}, map[string][]string{}
	for _, j := range e.jobs {
		byName[j.Name], byQueue[j.Queue] = j, append(byQueue[j.Queue], j.Name)
	}
	for _, w := range e.crew.Workers {
		for _, queue := range w.Heartbeat.Queues {
			for _, name := range queue.Jobs {
				if j := byName[name]; j == nil {
					e.add(resource.Warning, "define the job, or correct its name in the worker", "worker %s handles %q, and there is no such job", w.ID, name)
				} else if j.Queue != queue.Name {
					e.add(resource.Fault, fmt.Sprintf("register the handler with worker.Queue(%q), or pass --queue %[1]s", j.Queue),
						"worker %s listens for %s on queue %q, but its tasks go to %q", w.ID, name, queue.Name, j.Queue)
				}
			}
			for _, name := range byQueue[queue.Name] {
				if !slices.Contains(queue.Jobs, name) {
					e.add(resource.Warning, "give every worker of a queue the handlers of all its jobs, or move the job to another queue",
						"worker %s takes tasks from queue %q and has no handler for %s", w.ID, queue.Name, name)
				}
			}
		}
	}
	return nil
}

func (e *exam) triggers() error {
	for _, kind := range []struct {
		filter  store.TriggerFilter
		finding func(*job.Trigger) (what, remedy string)
	}{
		{store.TriggerFilter{Parked: true}, func(t *job.Trigger) (string, string) {
			return "is parked: " + t.Parked, "edit it, or apply its file again; it then fires from that moment"
		}},
		{store.TriggerFilter{DueBy: e.now.Add(-overdue)}, func(t *job.Trigger) (string, string) {
			return fmt.Sprintf("has been due for %s", e.now.Sub(t.DueAt).Round(time.Second)),
				"look in the nodes' logs for database errors, and in the database for a long transaction; if it is saturated, give it more room"
		}},
		// A lead takes a slot up to a minute early.
		{store.TriggerFilter{FiredAfter: e.now.Add(time.Minute + overdue)}, func(t *job.Trigger) (string, string) {
			return fmt.Sprintf("has already fired for %s, so the database's clock was ahead; it is silent until then", t.LastSlot.Format(time.RFC3339)),
				"delete it and create it again to fire from now, or let it catch up and use job run meanwhile"
		}},
	} {
		kind.filter.Limit = maxFindings
		ids, err := e.tx.FindTriggerIDs(kind.filter)
		if err != nil {
			return err
		}
		triggers, err := e.tx.Triggers(ids, store.NoLock)
		if err != nil {
			return err
		}
		for _, t := range triggers {
			if i := slices.IndexFunc(e.jobs, func(j *job.Job) bool { return j.ID == t.JobID }); i >= 0 {
				what, remedy := kind.finding(t)
				e.add(resource.Fault, remedy, "trigger %s %s", job.TriggerName(e.jobs[i].Name, t.Owner, t.Name), what)
			}
		}
	}
	return nil
}

func (e *exam) calendars() error {
	calendars, err := showCalendars(e.tx)
	for _, c := range calendars {
		if c.LastDate != "" && c.LastDate < e.now.Add(calendarAlarm).Format(time.DateOnly) {
			e.add(resource.Warning, "add the coming holidays: belfry calendar edit "+c.Name+" --ics FILE",
				"the dates of calendar %s run out on %s; after that only its weekend is off", c.Name, c.LastDate)
		}
	}
	return err
}
