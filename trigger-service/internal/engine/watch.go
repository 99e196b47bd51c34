package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// outage is how far behind the reports may be, or a look overdue, before the watcher starts afresh.
const outage = 5 * time.Second

// watcher finds the trouble that ends no run: a job that is late, or has no worker.
//
// It judges as of the last recorded report, and only once it has watched without
// a break for long enough that workers could have come back from an outage or a deploy.
type watcher struct {
	engine *Engine

	steadySince, lastLook time.Time
	// unmanned is since when each job has been seen with no worker.
	unmanned map[int64]time.Time
}

func (w *watcher) pass(ctx context.Context) (time.Duration, error) {
	e := w.engine
	every, patience := e.recovery.grace/3, 2*e.recovery.grace
	tx, heard, conn := e.Store.Read(ctx), e.pulse.heard(), e.listening.Load()
	if conn == nil || tx.Now().Sub(heard) > outage || tx.Now().Sub(w.lastLook) > every+outage || e.pulse.listeningFor() < every {
		w.steadySince, w.lastLook, w.unmanned = tx.Now(), tx.Now(), nil
		return every, nil
	}
	jobs, err := tx.AllJobs()
	if err != nil {
		return 0, err
	}
	unmanned, err := w.findUnmanned(tx, conn, watched(jobs, schemas.OnNoWorker), heard, patience)
	if err != nil {
		return 0, err
	}
	if heard.Sub(w.steadySince) >= patience {
		late, err := findLate(tx, watched(jobs, schemas.OnLate), heard)
		if err != nil {
			return 0, err
		}
		err = e.Transact(ctx, func(tx *store.Tx) error {
			if err := report(tx, schemas.OnLate, late); err != nil {
				return err
			}
			return report(tx, schemas.OnNoWorker, unmanned)
		})
		if err != nil {
			return 0, err
		}
	}
	w.lastLook = tx.Now()
	return every, nil
}

func watched(jobs []*job.Job, occasion schemas.Occasion) map[int64]*job.Job {
	found := map[int64]*job.Job{}
	for _, j := range jobs {
		if !j.Deleted && j.Pause == nil && j.Notify.Wants(occasion) {
			found[j.ID] = j
		}
	}
	return found
}

// troubles has the jobs that are not well. The incident is nil until that has lasted long enough to report.
type troubles map[int64]*job.Incident

func findLate(tx *store.Tx, jobs map[int64]*job.Job, heard time.Time) (troubles, error) {
	runs, err := tx.FirstUnstarted(slices.Collect(maps.Keys(jobs)), heard)
	found := troubles{}
	for _, r := range runs {
		if incident, late := r.Late(jobs[r.Lane.Job], heard); late {
			found[r.Lane.Job] = &incident
		}
	}
	return found, err
}

func (w *watcher) findUnmanned(tx *store.Tx, conn *broker.Conn, jobs map[int64]*job.Job, heard time.Time, patience time.Duration) (troubles, error) {
	if len(jobs) == 0 {
		w.unmanned = nil
		return nil, nil
	}
	roster, err := tx.Roster(heard)
	if err != nil {
		return nil, err
	}
	// strangers says whether a queue has consumers that send no heartbeats, which are taken to handle all its jobs.
	strangers := map[string]bool{}
	for _, worker := range roster.Workers {
		for _, queue := range worker.Heartbeat.Queues {
			strangers[queue.Name] = false
		}
	}
	found, since := troubles{}, map[int64]time.Time{}
	for id, j := range jobs {
		if _, known := strangers[j.Queue]; !known {
			// A queue that cannot be looked at serves no worker either.
			info, _ := conn.Inspect(schemas.WorkQueue(j.Queue))
			strangers[j.Queue] = info.Consumers > 0
		}
		if strangers[j.Queue] || len(roster.Handling(j)) > 0 {
			continue
		}
		if since[id] = w.unmanned[id]; since[id].IsZero() {
			since[id] = heard
		}
		if found[id] = nil; heard.Sub(since[id]) >= patience {
			found[id] = &job.Incident{
				Lane: job.Lane{Job: id}, Occasion: schemas.OnNoWorker, Count: 1, At: heard, Reason: "no worker takes its tasks from " + schemas.WorkQueue(j.Queue),
			}
		}
	}
	w.unmanned = since
	return found, nil
}

// report stores an incident for each episode that begins, and ends those of the jobs that are well.
func report(tx *store.Tx, occasion schemas.Occasion, found troubles) error {
	was, err := tx.Episodes(occasion)
	if err != nil {
		return err
	}
	is := map[job.Lane]bool{}
	var incidents []job.Incident
	for id, incident := range found {
		lane := job.Lane{Job: id}
		if was[lane] || incident != nil {
			is[lane] = true
		}
		if !was[lane] && incident != nil {
			incidents = append(incidents, *incident)
		}
	}
	if err := tx.SaveEpisodes(occasion, was, is); err != nil {
		return err
	}
	return tx.SaveIncidents(incidents)
}
