package service

import (
	"context"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// maxExplained is how many of a job's triggers one question is answered for.
const maxExplained = 50

// Explain says, for each trigger, why a job did or did not run at a time.
func (c *Caller) Explain(ctx context.Context, jobName string, q resource.ExplainQuery) ([]resource.Explanation, error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) ([]resource.Explanation, error) {
		j, filter, err := c.triggersOf(tx, jobName, q.Owner, q.Trigger, store.NoLock)
		if err != nil {
			return nil, err
		}
		filter.Limit = maxExplained
		triggers, err := tx.FindTriggers(filter)
		if err != nil || len(triggers) == 0 {
			return []resource.Explanation{{Sentence: "It has no trigger, so no schedule starts it."}}, err
		}
		staff, err := c.roster(tx)
		if err != nil {
			return nil, err
		}
		explanations := make([]resource.Explanation, len(triggers))
		for i, t := range triggers {
			facts := job.Facts{Job: j, Trigger: t, Now: tx.Now(), Workers: len(staff.Handling(j))}
			if facts.At, err = t.Moment(q.At, facts.Now); err != nil {
				return nil, wrong("at", "%v", err)
			}
			if err := gather(tx, &facts); err != nil {
				return nil, err
			}
			explanations[i] = resource.Explanation{Trigger: t.Name, Owner: t.Owner, At: facts.At, Sentence: facts.Explain()}
			if facts.Run != nil {
				explanations[i].RunID = facts.Run.ID.String()
			}
		}
		return explanations, nil
	})
}

// gather finds the record of the slot, and what it is waiting behind.
func gather(tx *store.Tx, facts *job.Facts) error {
	j, t := facts.Job, facts.Trigger
	// A record for a stretch of slots is filed under its first, perhaps behind some backfills.
	ids, err := tx.FindRunIDs(store.RunFilter{Jobs: []int64{j.ID}, Owner: &t.Owner, Trigger: t.Name, Until: facts.At.Add(time.Millisecond), Limit: 200})
	if err != nil {
		return err
	}
	runs, err := tx.RunSummaries(ids)
	if err != nil {
		return err
	}
	for _, r := range runs {
		if r.Cause != job.CauseManual && r.Covers(facts.At) {
			facts.Run = r
			break
		}
	}
	if facts.Run == nil || facts.Run.State != schemas.Waiting {
		return nil
	}
	active := store.Turns{}
	if j.JobWide() {
		err = tx.ActiveInJob(active, j.ID)
	} else {
		err = tx.ActiveInLanes(active, []job.Lane{facts.Run.Lane})
	}
	facts.Active = active[j.ID]
	return err
}
