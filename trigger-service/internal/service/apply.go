package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Apply makes the stored definitions match a file, all or nothing.
func (c *Caller) Apply(ctx context.Context, request resource.Apply) (resource.Applied, error) {
	var defs []definition.Job
	for i := range request.Documents {
		if i > 0 {
			request.Documents[i].Source = cmp.Or(request.Documents[i].Source, request.Documents[i-1].Source)
		}
		defs = append(defs, request.Documents[i].Jobs...)
	}
	prepare := func(tx *store.Tx) (*plan, error) {
		p, err := c.newPlan(tx, defs)
		if err != nil {
			return nil, err
		}
		tx.While(func() { p.apply(request) })
		return p, c.vet(tx, p, request.Force)
	}
	var p *plan
	var err error
	if request.DryRun {
		p, err = view(ctx, c, readJobs, prepare)
	} else {
		p, err = c.define(ctx, changeJobs, prepare)
	}
	if err != nil {
		return resource.Applied{}, err
	}
	return p.applied(), nil
}

// define commits the plan that prepare makes while it has the definitions to itself.
func (c *Caller) define(ctx context.Context, needs right, prepare func(*store.Tx) (*plan, error)) (*plan, error) {
	p, err := change(ctx, c, needs, func(tx *store.Tx) (*plan, error) {
		if err := tx.LockDefinitions(); err != nil {
			return nil, err
		}
		p, err := prepare(tx)
		if err != nil {
			return nil, err
		}
		_, err = p.commit(tx)
		return p, err
	})
	if err == nil {
		c.removeRoutes(ctx, p.jobs)
	}
	return p, err
}

// newPlan reads what it takes to plan changes to the given jobs.
func (c *Caller) newPlan(tx *store.Tx, defs []definition.Job) (*plan, error) {
	calendars, err := tx.Calendars(store.NoLock)
	if err != nil {
		return nil, err
	}
	jobs, err := tx.AllJobs()
	if err != nil {
		return nil, err
	}
	s := stored{calendars: calendars, jobs: map[string]*job.Job{}, triggers: map[store.TriggerKey]*job.Trigger{}}
	for _, j := range jobs {
		s.jobs[j.Name] = j
	}
	if s.channels, err = tx.Channels(store.NoLock); err != nil {
		return nil, err
	}
	var ids []int64
	for _, def := range defs {
		if !c.covers(def.Name) {
			return nil, forbidden("the token is limited to the jobs %s, and cannot define %.100q", c.token.Jobs, def.Name)
		}
		if j := s.jobs[def.Name]; j != nil {
			ids = append(ids, j.ID)
		}
	}
	// Mostly these are all that the definitions name, and the search by key finds nothing left to do.
	for batch := range slices.Chunk(ids, store.BatchSize) {
		filed, err := tx.FindTriggers(store.TriggerFilter{Jobs: batch, Filed: true})
		if err != nil {
			return nil, err
		}
		for _, t := range filed {
			s.triggers[store.KeyOf(t)] = t
		}
	}
	var keys []store.TriggerKey
	for _, def := range defs {
		for _, t := range def.Triggers {
			if j := s.jobs[def.Name]; j != nil {
				if key := (store.TriggerKey{Job: j.ID, Owner: t.Owner, Name: t.Name}); s.triggers[key] == nil {
					keys = append(keys, key)
				}
			}
		}
	}
	others, err := tx.TriggersKeyed(keys, store.NoLock)
	maps.Copy(s.triggers, others)
	return newPlan(c.token.Name, s, tx.Now()), err
}

// vet refuses a plan that is wrong, that the caller may not carry out, or that would lose work unless forced.
func (c *Caller) vet(tx *store.Tx, p *plan, force bool) error {
	// A job that is wrong in itself would be missed by its dependents too.
	if len(p.problems) == 0 {
		p.link()
	}
	if err := invalid(p.problems); err != nil {
		return err
	}
	if len(p.calendars) > 0 && c.token.Jobs != "" {
		return forbidden("changing a calendar takes a token that is not limited to some jobs")
	}
	for _, e := range p.jobs {
		if !c.covers(e.is.Name) {
			return forbidden("the token is limited to the jobs %s, and this would delete others", c.token.Jobs)
		}
		if e.is.Deleted && !force {
			if err := c.checkUnused(tx, e.is); err != nil {
				return err
			}
		}
	}
	return nil
}

// Export gives the definitions as one document for each source. End users' own triggers are left out unless owned is set.
func (c *Caller) Export(ctx context.Context, owned bool) ([]definition.File, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) ([]definition.File, error) {
		jobs, err := c.jobs(tx)
		if err != nil {
			return nil, err
		}
		calendars, err := tx.Calendars(store.NoLock)
		if err != nil {
			return nil, err
		}
		triggers, err := exportTriggers(tx, jobs, owned)
		if err != nil {
			return nil, err
		}
		files := map[string]*definition.File{}
		file := func(source string) *definition.File {
			files[source] = cmp.Or(files[source], &definition.File{Source: source})
			return files[source]
		}
		for _, name := range slices.Sorted(maps.Keys(calendars)) {
			f := file(calendars[name].Source)
			f.Calendars = append(f.Calendars, calendars[name].Definition)
		}
		for _, j := range jobs {
			f, def := file(j.Source), j.Written()
			def.Triggers = triggers[j.ID]
			f.Jobs = append(f.Jobs, def)
		}
		// The document with no source comes first, or it would be read as part of the one before.
		return each(slices.Sorted(maps.Keys(files)), func(source string) definition.File { return *files[source] }), nil
	})
}

func exportTriggers(tx *store.Tx, jobs []*job.Job, owned bool) (map[int64][]definition.Trigger, error) {
	defs := map[int64][]definition.Trigger{}
	filters := []store.TriggerFilter{{Owner: new("")}, {Owned: true, Filed: !owned}}
	for batch := range slices.Chunk(jobIDs(jobs), store.BatchSize) {
		for _, filter := range filters {
			for filter.Jobs, filter.Limit = batch, 10*store.BatchSize; ; {
				triggers, err := tx.FindTriggers(filter)
				if err != nil {
					return nil, err
				}
				for _, t := range triggers {
					defs[t.JobID], filter.After = append(defs[t.JobID], t.Definition()), store.KeyOf(t)
				}
				if len(triggers) < filter.Limit {
					break
				}
			}
		}
	}
	return defs, nil
}
