package service

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/alert"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/schedule"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// stored is as much of the stored definitions as a plan needs.
type stored struct {
	calendars store.Calendars
	channels  map[string]*alert.Channel
	jobs      map[string]*job.Job
	triggers  map[store.TriggerKey]*job.Trigger
}

// plan works out the revision that takes what is stored to what is asked for. It does no I/O.
type plan struct {
	*revision
	stored stored
	now    time.Time
	// file is set when the definitions come from a file, whose source then owns them.
	file  bool
	adopt bool

	problems  definition.Problems
	unchanged int
	kept      []resource.Change
	// named maps each thing that was asked for to the path where that was.
	named   map[string]string
	wanted  map[store.TriggerKey]bool
	planned map[int64]*job.Job
	timings job.Timings
}

func newPlan(by string, s stored, now time.Time) *plan {
	return &plan{
		revision: &revision{by: by, compiled: s.calendars.Compiled()}, stored: s, now: now,
		named: map[string]string{}, wanted: map[store.TriggerKey]bool{}, planned: map[int64]*job.Job{}, timings: job.Timings{},
	}
}

// apply plans whole documents. Calendars go first, since any trigger may use any of them.
func (p *plan) apply(request resource.Apply) {
	p.file, p.adopt = true, request.Adopt
	sources := map[string]bool{}
	for i, document := range request.Documents {
		path := fmt.Sprintf("documents[%d]", i)
		p.problems.Nest(path, job.CheckLabel("source", document.Source))
		sources[document.Source] = true
		for k, def := range document.Calendars {
			p.calendar(fmt.Sprintf("%s.calendars[%d]", path, k), def, document.Source)
		}
	}
	for i, document := range request.Documents {
		for k, def := range document.Jobs {
			p.job(fmt.Sprintf("documents[%d].jobs[%d]", i, k), def, document.Source)
		}
	}
	if request.Prune && (len(sources) == 0 || sources[""]) {
		p.problems.Addf("prune", "needs the file to name its source, since that is what says which jobs are the file's")
	} else if request.Prune && len(p.named) == 0 && !request.Force {
		p.problems.Addf("prune", "the file defines nothing, so this would delete all that its source has; force it if you mean that")
	}
	delete(sources, "")
	p.leftovers(sources, request.Prune)
}

// claim notes where a thing is defined, and refuses a second definition or another source's name.
func (p *plan) claim(path, thing, source, holder string) {
	if earlier, twice := p.named[thing]; twice {
		p.problems.Nest(path, definition.Problems{{Field: "name", Message: fmt.Sprintf("%s is defined twice; it is also at %s", thing, earlier)}})
	}
	p.named[thing] = path
	if p.file && !p.adopt && holder != "" && holder != source {
		p.problems.Nest(path, definition.Problems{{Field: "name", Message: fmt.Sprintf("%s belongs to source %q; use --adopt to take it over", thing, holder)}})
	}
}

func (p *plan) calendar(path string, def definition.Calendar, source string) {
	was := p.stored.calendars[def.Name]
	holder := cmp.Or(was, &store.Calendar{}).Source
	p.claim(path, "calendar "+def.Name, source, holder)
	compiled, problems := schedule.CompileCalendar(def)
	if err := schemas.CheckName(def.Name); err != nil {
		problems.Addf("name", "%v", err)
	}
	if p.problems.Nest(path, problems); len(problems) > 0 {
		// Its triggers can still be checked, without each complaining of it too.
		p.compiled[def.Name], _ = schedule.CompileCalendar(definition.Calendar{Name: def.Name})
		return
	}
	is := &store.Calendar{Source: holder, Definition: compiled.Definition(), Compiled: compiled}
	if p.file {
		is.Source = source
	}
	p.compiled[def.Name] = compiled
	if bytes.Equal(calendarDocument(was), calendarDocument(is)) {
		p.unchanged++
	} else {
		p.calendars = append(p.calendars, edit[store.Calendar]{was, is})
	}
}

func (p *plan) job(path string, def definition.Job, source string) {
	is, problems := job.Compile(def)
	p.problems.Nest(path, problems)
	p.checkChannel(path, is)
	was := p.stored.jobs[def.Name]
	if was != nil {
		// A job that comes back keeps its id, and so its history.
		is.ID = was.ID
	}
	if was != nil && was.Deleted {
		was = nil
	}
	past := cmp.Or(was, &job.Job{})
	p.claim(path, "job "+def.Name, source, past.Source)
	is.Version, is.Dependents, is.Source, is.Pause = past.Version, past.Dependents, past.Source, p.pause(past.Pause, def.Paused)
	if p.file {
		is.Source = source
	}
	p.planned[is.ID] = is
	switch {
	case len(problems) > 0:
	case past.Broken == "" && bytes.Equal(jobDocument(was), jobDocument(is)):
		p.unchanged++
	default:
		p.jobs = append(p.jobs, edit[job.Job]{was, is})
	}
	for i, trigger := range def.Triggers {
		p.trigger(fmt.Sprintf("%s.triggers[%d]", path, i), is, trigger)
	}
}

// pause leaves things as they are unless told, so that a deploy never undoes an emergency pause.
func (p *plan) pause(current *job.Pause, wanted *bool) *job.Pause {
	switch {
	case wanted == nil:
		return current
	case *wanted:
		return cmp.Or(current, &job.Pause{By: p.by, At: p.now})
	}
	return nil
}

// trigger returns the trigger as it will be stored.
func (p *plan) trigger(path string, j *job.Job, def definition.Trigger) *job.Trigger {
	key := store.TriggerKey{Job: j.ID, Owner: def.Owner, Name: def.Name}
	p.wanted[key] = true
	p.claim(path, "trigger "+job.TriggerName(j.Name, def.Owner, def.Name), "", "")
	is, problems := job.CompileTrigger(j, def, p.compiled, p.timings)
	if p.problems.Nest(path, problems); len(problems) > 0 {
		return nil
	}
	was := p.stored.triggers[key]
	past := cmp.Or(was, &job.Trigger{ID: job.NewNumber()})
	is.ID, is.Filed, is.Pause = past.ID, past.Filed || p.file, p.pause(past.Pause, def.Paused)
	if was != nil && was.Spec == is.Spec && bytes.Equal(was.Payload, is.Payload) && was.Filed == is.Filed && was.Pause == is.Pause {
		p.unchanged++
		return was
	}
	is.Plan(j, was, p.now)
	if was == nil || !was.SameSchedule(is.Timing) {
		p.problems.Nest(path, is.CheckFuture())
	}
	p.triggers = append(p.triggers, triggerEdit{edit[job.Trigger]{was, is}, j})
	return is
}

// leftovers deletes, or lists as kept, what files made and these documents no longer define.
func (p *plan) leftovers(sources map[string]bool, prune bool) {
	leave := func(change resource.Change, remove func()) {
		if prune {
			remove()
		} else {
			change.Action = resource.Keep
			p.kept = append(p.kept, change)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.stored.calendars)) {
		if c := p.stored.calendars[name]; sources[c.Source] && p.named["calendar "+name] == "" {
			leave(resource.Change{Kind: "calendar", Name: name}, func() { p.calendars = append(p.calendars, edit[store.Calendar]{was: c}) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.stored.jobs)) {
		if j := p.stored.jobs[name]; !j.Deleted && sources[j.Source] && p.named["job "+name] == "" {
			leave(resource.Change{Kind: "job", Name: name}, func() { p.jobs = append(p.jobs, deletion(j)) })
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.stored.triggers), store.TriggerKey.Compare) {
		if t, j := p.stored.triggers[key], p.planned[key.Job]; j != nil && t.Filed && !p.wanted[key] {
			leave(resource.Change{Kind: "trigger", Job: j.Name, Owner: t.Owner, Name: t.Name}, func() {
				p.triggers = append(p.triggers, triggerEdit{edit[job.Trigger]{was: t}, j})
			})
		}
	}
}

// link checks the jobs' dependencies as they will be, and tells each job of its dependents.
func (p *plan) link() {
	graph, edited := job.Graph{}, map[string]bool{}
	maps.Copy(graph, p.stored.jobs)
	for _, e := range p.jobs {
		graph[e.is.Name], edited[e.is.Name] = e.is, true
	}
	maps.DeleteFunc(graph, func(_ string, j *job.Job) bool { return j.Deleted })
	faults := graph.Check()
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		if path, named := p.named["job "+name]; named {
			p.problems.Nest(path, definition.Problems{{Field: "after", Message: faults[name]}})
		} else {
			p.problems.Addf("", "after this change, %s", faults[name])
		}
	}
	dependents := graph.Dependents()
	for name, j := range graph {
		if slices.Equal(j.Dependents, dependents[name]) {
			continue
		}
		if !edited[name] {
			j = new(*j)
			p.relinked = append(p.relinked, j)
		}
		j.Dependents = dependents[name]
	}
}

func deletion(j *job.Job) edit[job.Job] {
	deleted := *j
	deleted.Deleted = true
	return edit[job.Job]{j, &deleted}
}

func (p *plan) applied() resource.Applied {
	return resource.Applied{Changes: append(p.changes(), p.kept...), Unchanged: p.unchanged}
}
