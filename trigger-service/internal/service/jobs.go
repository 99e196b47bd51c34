package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Jobs lists jobs by name.
func (c *Caller) Jobs(ctx context.Context, q resource.JobQuery) (resource.Page[resource.Job], error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) (p resource.Page[resource.Job], err error) {
		jobs, err := c.jobs(tx)
		if err != nil {
			return p, err
		}
		search, size := strings.ToLower(q.Search), pageSize(q.Paging)
		jobs = slices.DeleteFunc(jobs, func(j *job.Job) bool {
			return j.Name <= q.Cursor || !strings.Contains(j.Name, search) && !strings.Contains(strings.ToLower(j.Definition.Description), search)
		})
		jobs = jobs[:min(len(jobs), size+1)]
		show, err := c.jobShower(tx, jobs)
		if err != nil {
			return p, err
		}
		return page(jobs, size, func(j *job.Job) string { return j.Name }, show), nil
	})
}

// Job reads one job.
func (c *Caller) Job(ctx context.Context, name string) (resource.Job, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) (shown resource.Job, err error) {
		j, err := c.job(tx, name, store.NoLock)
		if err != nil {
			return shown, err
		}
		show, err := c.jobShower(tx, []*job.Job{j})
		if err != nil {
			return shown, err
		}
		return show(j), nil
	})
}

// jobShower reads how some jobs are doing, and returns the function that shows each.
func (c *Caller) jobShower(tx *store.Tx, jobs []*job.Job) (func(*job.Job) resource.Job, error) {
	ids := jobIDs(jobs)
	tallies, err1 := tx.Tallies(ids)
	outlooks, err2 := tx.Outlooks(ids)
	latest, err3 := tx.LatestFinished(ids)
	staff, err4 := c.roster(tx)
	return func(j *job.Job) resource.Job {
		shown := resource.Job{
			Job: j.Written(), State: string(job.TriggerActive), Source: j.Source, Version: version(j.Version), Effective: j.Effective(),
			TriggerCount: outlooks[j.ID].Triggers, Live: tallies[j.ID].Live, DeadLetters: tallies[j.ID].Dead, Workers: len(staff.Handling(j)),
		}
		switch {
		case j.Broken != "":
			shown.State, shown.Reason = string(job.TriggerParked), j.Broken
		case j.Pause != nil:
			shown.State, shown.Reason = string(job.TriggerPaused), j.Pause.String()
		default:
			shown.NextAt = outlooks[j.ID].Next
		}
		if r := latest[j.ID]; r != nil {
			shown.Last = new(showRun(r, j))
		}
		return shown
	}, cmp.Or(err1, err2, err3, err4)
}

// PutJob creates or replaces a job, and the triggers that def lists.
func (c *Caller) PutJob(ctx context.Context, def definition.Job, condition resource.Condition) (resource.Applied, error) {
	p, err := c.define(ctx, changeJobs, func(tx *store.Tx) (*plan, error) {
		p, err := c.newPlan(tx, []definition.Job{def})
		if err != nil {
			return nil, err
		}
		var current int64
		if j := p.stored.jobs[def.Name]; j != nil && !j.Deleted {
			current = j.Version
		}
		if err := check(condition, current, "job "+def.Name); err != nil {
			return nil, err
		}
		tx.While(func() { p.job("", def, "") })
		return p, c.vet(tx, p, false)
	})
	if err != nil {
		return resource.Applied{}, err
	}
	return p.applied(), nil
}

// editJob commits whatever decide adds to an empty plan.
func (c *Caller) editJob(ctx context.Context, name string, decide func(*store.Tx, *plan, *job.Job) error) (resource.Outcome, error) {
	p, err := c.define(ctx, changeJobs, func(tx *store.Tx) (*plan, error) {
		j, err := c.job(tx, name, store.Exclusive)
		if err != nil {
			return nil, err
		}
		p, err := c.newPlan(tx, nil)
		if err != nil {
			return nil, err
		}
		return p, decide(tx, p, j)
	})
	if err != nil {
		return resource.Outcome{}, err
	}
	return p.outcome, nil
}

// PauseJob stops all of a job's triggers. Pausing it again keeps the first pause.
func (c *Caller) PauseJob(ctx context.Context, name string, pause resource.Pause) (resource.Outcome, error) {
	if err := checkPause(pause); err != nil {
		return resource.Outcome{}, err
	}
	return c.editJob(ctx, name, func(_ *store.Tx, p *plan, j *job.Job) error {
		p.pauseJobs(pause, j)
		return nil
	})
}

const maxPauseReason = 500

func checkPause(pause resource.Pause) error {
	if length := utf8.RuneCountInString(pause.Reason); length > maxPauseReason {
		return wrong("reason", "is %d characters long; the limit is %d", length, maxPauseReason)
	}
	return nil
}

func (p *plan) pauseJobs(pause resource.Pause, jobs ...*job.Job) {
	for _, j := range jobs {
		if j.Pause == nil {
			paused := *j
			paused.Pause = &job.Pause{By: p.by, Reason: pause.Reason, At: p.now}
			p.jobs = append(p.jobs, edit[job.Job]{j, &paused})
		}
	}
	if pause.CancelLive {
		p.cancel(store.RunFilter{Jobs: jobIDs(jobs)}, "cancelled by "+p.by+" on pausing the job")
	}
}

// ResumeJob starts a job's triggers again from now.
func (c *Caller) ResumeJob(ctx context.Context, name string) (resource.Outcome, error) {
	return c.editJob(ctx, name, func(_ *store.Tx, p *plan, j *job.Job) error {
		p.resumeJobs(j)
		return nil
	})
}

func (p *plan) resumeJobs(jobs ...*job.Job) {
	for _, j := range jobs {
		if j.Pause != nil {
			resumed := *j
			resumed.Pause = nil
			p.jobs = append(p.jobs, edit[job.Job]{j, &resumed})
		}
	}
}

// DeleteJob deletes a job and its triggers, and keeps its history.
func (c *Caller) DeleteJob(ctx context.Context, name string, force bool) (resource.Outcome, error) {
	return c.editJob(ctx, name, func(tx *store.Tx, p *plan, j *job.Job) error {
		p.jobs = append(p.jobs, deletion(j))
		return c.vet(tx, p, force)
	})
}

func (c *Caller) checkUnused(tx *store.Tx, j *job.Job) error {
	owned, err := tx.CountTriggers(store.TriggerFilter{Jobs: []int64{j.ID}, Owned: true, Limit: 1})
	if err != nil {
		return err
	}
	if owned > 0 {
		return conflict("job %s has triggers that end users own; use --force to delete them with it", j.Name)
	}
	live, err := tx.FindRunIDs(store.RunFilter{Jobs: []int64{j.ID}, States: schemas.LiveStates, Limit: 1})
	if len(live) > 0 {
		return conflict("job %s has live runs; use --force to cancel them and delete it", j.Name)
	}
	if err != nil || !j.NoResults || j.Queue != j.Name {
		return err
	}
	// Its runs end on reaching the queue, so only the broker knows of its backlog.
	conn, err := c.engine.Conn()
	if err != nil {
		return err
	}
	info, err := conn.Inspect(schemas.WorkQueue(j.Queue))
	if info.Ready > 0 {
		return conflict("job %s has %d tasks in its queue; use --force to delete them with it", j.Name, info.Ready)
	}
	if broker.IsNotFound(err) {
		return nil
	}
	return err
}

// removeRoutes tidies the broker after jobs were deleted. What it fails to remove does no harm.
func (c *Caller) removeRoutes(ctx context.Context, edits []edit[job.Job]) {
	deleted := slices.DeleteFunc(slices.Clone(edits), func(e edit[job.Job]) bool { return !e.is.Deleted })
	conn, err := c.engine.Conn()
	if len(deleted) == 0 || err != nil {
		return
	}
	jobs, err := c.store.Read(ctx).AllJobs()
	if err != nil {
		return
	}
	used := map[string]bool{}
	for _, j := range jobs {
		used[j.Queue] = used[j.Queue] || !j.Deleted
	}
	for _, e := range deleted {
		err := conn.DeleteJobExchange(e.is.Name)
		// A queue with another name may still hold the tasks of a job that has moved off it.
		if err == nil && e.is.Queue == e.is.Name && !used[e.is.Queue] {
			err = conn.DeleteQueue(e.is.Queue)
		}
		if err != nil {
			c.engine.Log.Warn("cannot remove a deleted job's exchange and queue", "job", e.is.Name, "error", err)
		}
	}
}
