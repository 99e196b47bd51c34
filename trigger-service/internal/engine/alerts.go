package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/alert"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

const alertEvery = time.Second

// alerter gathers incidents into alerts and sends them. Each try runs by
// itself, outside any transaction, so a slow endpoint delays only its own channel.
type alerter struct {
	engine *Engine
	// life ends the tries that are under way.
	life  context.Context
	tries sync.WaitGroup
}

func (a *alerter) pass(ctx context.Context) (time.Duration, error) {
	e, wait := a.engine, alertEvery
	waiting, err := e.Store.Read(ctx).HasIncidents()
	if err != nil {
		return 0, err
	}
	if waiting {
		taken, err := a.gather(ctx)
		if err != nil {
			return 0, err
		}
		if taken == store.BatchSize {
			wait = 0
		}
	}
	undelivered, err := e.Store.Read(ctx).UndeliveredAlerts()
	if err != nil || len(alert.Due(undelivered, e.Store.Now())) == 0 {
		return wait, err
	}
	return wait, a.send(ctx)
}

// gather moves a batch of incidents into the alerts of their channels, and counts them.
func (a *alerter) gather(ctx context.Context) (taken int, err error) {
	var incidents []job.Incident
	var jobs map[int64]*job.Job
	err = a.engine.Transact(ctx, func(tx *store.Tx) error {
		channels, err := tx.Channels(store.Exclusive)
		if err != nil {
			return err
		}
		if incidents, err = tx.TakeIncidents(); err != nil {
			return err
		}
		taken = len(incidents)
		if incidents, jobs, err = sift(tx, incidents); err != nil {
			return err
		}
		addressed := alert.Address(incidents, jobs)
		maps.DeleteFunc(addressed, func(name string, _ alert.Items) bool { return channels[name] == nil })
		return post(tx, addressed)
	})
	if err != nil {
		return 0, err
	}
	for _, in := range incidents {
		if in.Occasion == schemas.OnFailed {
			a.engine.Log.Warn("a run failed", "job", jobs[in.Lane.Job].Name, "run_id", in.RunID, "reason", in.Reason)
		}
	}
	return taken, nil
}

// sift leaves the incidents that are worth telling, and reads their jobs.
func sift(tx *store.Tx, incidents []job.Incident) ([]job.Incident, map[int64]*job.Job, error) {
	lanes := map[job.Lane]bool{}
	for _, in := range incidents {
		lanes[in.Lane] = true
	}
	touched := slices.Collect(maps.Keys(lanes))
	jobs, err := tx.Jobs(store.LaneJobs(touched), store.NoLock)
	if err != nil {
		return nil, nil, err
	}
	was, err := tx.EpisodesAmong(schemas.OnFailed, touched)
	if err != nil {
		return nil, nil, err
	}
	failing := maps.Clone(was)
	incidents = alert.Sift(incidents, jobs, failing)
	return incidents, jobs, tx.SaveEpisodes(schemas.OnFailed, was, failing)
}

// post adds each channel's items to the alert that it is gathering.
func post(tx *store.Tx, addressed map[string]alert.Items) error {
	undelivered, err := tx.UndeliveredAlerts()
	if err != nil {
		return err
	}
	now := tx.Now()
	for channel, items := range addressed {
		open := alert.Open(channel, now)
		if i := slices.IndexFunc(undelivered, func(a *alert.Alert) bool { return a.Channel == channel && a.State == alert.Gathering }); i >= 0 {
			open = undelivered[i]
		}
		told, err := tx.Told(channel, now.Add(-alert.RepeatAfter))
		if err != nil {
			return err
		}
		open.Gather(items.News(told), now)
		if err := tx.SaveAlert(open); err != nil {
			return err
		}
		if err := tx.AddAlertItems(open, items); err != nil {
			return err
		}
	}
	return nil
}

// letter is one try at an alert.
type letter struct {
	*alert.Alert
	to      *alert.Channel
	message schemas.Alert
}

// send claims the due alerts and starts a try at each.
func (a *alerter) send(ctx context.Context) error {
	var letters []letter
	err := a.engine.Transact(ctx, func(tx *store.Tx) (err error) {
		letters, err = claimLetters(tx)
		return err
	})
	if err != nil {
		return err
	}
	for _, l := range letters {
		a.tries.Go(func() { a.try(l) })
	}
	return nil
}

func claimLetters(tx *store.Tx) (letters []letter, err error) {
	channels, err := tx.Channels(store.Exclusive)
	if err != nil {
		return nil, err
	}
	undelivered, err := tx.UndeliveredAlerts()
	if err != nil {
		return nil, err
	}
	for _, due := range alert.Due(undelivered, tx.Now()) {
		l := letter{Alert: due, to: channels[due.Channel]}
		if l.to == nil {
			continue
		}
		l.Try(tx.Now())
		if l.message, err = tx.AlertMessage(due); err != nil {
			return nil, err
		}
		if err := tx.SaveAlert(due); err != nil {
			return nil, err
		}
		letters = append(letters, l)
	}
	return letters, nil
}

func (a *alerter) try(l letter) {
	e := a.engine
	l.Tried(l.to.Send(a.life, l.message, e.Store.Now()), e.Store.Now())
	if l.State != alert.Sent {
		e.Log.Warn("an alert was not delivered", "channel", l.Channel, "alert", l.message.ID, "tries", l.Tries, "state", l.State, "error", l.Error)
	}
	ctx, cancel := context.WithTimeout(a.life, passTimeout)
	defer cancel()
	if err := e.Transact(ctx, func(tx *store.Tx) error { return tx.SaveAlert(l.Alert) }); err != nil {
		e.Log.Warn("an alert will be sent again, as its outcome was not stored", "alert", l.message.ID, "error", err)
	}
}
