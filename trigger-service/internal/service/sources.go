package service

import (
	"context"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

// PauseSource pauses, all or nothing, those of a source's jobs that the caller may reach.
func (c *Caller) PauseSource(ctx context.Context, source string, pause resource.Pause) (resource.Outcome, error) {
	if err := checkPause(pause); err != nil {
		return resource.Outcome{}, err
	}
	return c.editSource(ctx, source, func(p *plan, jobs ...*job.Job) { p.pauseJobs(pause, jobs...) })
}

// ResumeSource resumes them.
func (c *Caller) ResumeSource(ctx context.Context, source string) (resource.Outcome, error) {
	return c.editSource(ctx, source, (*plan).resumeJobs)
}

func (c *Caller) editSource(ctx context.Context, source string, decide func(*plan, ...*job.Job)) (resource.Outcome, error) {
	p, err := c.define(ctx, changeJobs, func(tx *store.Tx) (*plan, error) {
		jobs, err := c.jobs(tx)
		if err != nil {
			return nil, err
		}
		sources := map[string][]*job.Job{}
		for _, j := range jobs {
			sources[j.Source] = append(sources[j.Source], j)
		}
		if delete(sources, ""); sources[source] == nil {
			return nil, notFound("no job has the source %.100q%s", source, suggest.Hint(source, sources))
		}
		p, err := c.newPlan(tx, nil)
		if err == nil {
			decide(p, sources[source]...)
		}
		return p, err
	})
	if err != nil {
		return resource.Outcome{}, err
	}
	p.outcome.Jobs = len(p.jobs)
	return p.outcome, nil
}
