package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/alert"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

// CreateChannel makes or replaces a channel. A webhook's secret is given only here.
func (c *Caller) CreateChannel(ctx context.Context, request resource.NewChannel) (resource.Channel, error) {
	return change(ctx, c, administer, func(tx *store.Tx) (shown resource.Channel, err error) {
		channel, problems := alert.NewChannel(request, tx.Now())
		if err := cmp.Or(invalid(problems), tx.LockDefinitions()); err != nil {
			return shown, err
		}
		channels, err := tx.Channels(store.Exclusive)
		if err != nil {
			return shown, err
		}
		shown = channel.Shown()
		entry := store.AuditEntry{Actor: c.token.Name, Action: resource.Create, Object: "channel " + channel.Name, NewValue: wire.MustMarshal(shown)}
		if was := channels[channel.Name]; was != nil && !request.Replace {
			return shown, conflict("a channel named %s exists; choose another name, or use --replace", channel.Name)
		} else if was != nil {
			entry.Action, entry.OldValue = resource.Update, wire.MustMarshal(was.Shown())
		}
		if err := tx.SaveChannel(channel); err != nil {
			return shown, err
		}
		shown.Secret = channel.Secret
		return shown, tx.Audit(entry)
	})
}

// Channels lists the channels by name.
func (c *Caller) Channels(ctx context.Context) ([]resource.Channel, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) ([]resource.Channel, error) {
		channels, err := tx.Channels(store.NoLock)
		return each(slices.Sorted(maps.Keys(channels)), func(name string) resource.Channel { return channels[name].Shown() }), err
	})
}

// Channel describes a channel.
func (c *Caller) Channel(ctx context.Context, name string) (resource.Channel, error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) (resource.Channel, error) {
		channel, err := findChannel(tx, name, store.NoLock)
		if err != nil {
			return resource.Channel{}, err
		}
		return channel.Shown(), nil
	})
}

func findChannel(tx *store.Tx, name string, lock store.Lock) (*alert.Channel, error) {
	channels, err := tx.Channels(lock)
	if err == nil && channels[name] == nil {
		err = notFound("there is no channel %.100q%s", name, suggest.Hint(name, channels))
	}
	return channels[name], err
}

// TestChannel sends a message at once, and says whether the endpoint took it.
func (c *Caller) TestChannel(ctx context.Context, name string) (resource.Channel, error) {
	return view(ctx, c, administer, func(tx *store.Tx) (resource.Channel, error) {
		channel, err := findChannel(tx, name, store.NoLock)
		if err != nil {
			return resource.Channel{}, err
		}
		if err := channel.Send(ctx, alert.Trial(name, tx.Now()), tx.Now()); err != nil {
			return resource.Channel{}, refuse(http.StatusBadGateway, "channel %s did not take the message: %.300s", name, err)
		}
		return channel.Shown(), nil
	})
}

// DeleteChannel removes a channel that no job names.
func (c *Caller) DeleteChannel(ctx context.Context, name string) (resource.Outcome, error) {
	return change(ctx, c, administer, func(tx *store.Tx) (none resource.Outcome, err error) {
		if err := tx.LockDefinitions(); err != nil {
			return none, err
		}
		channel, err := findChannel(tx, name, store.Exclusive)
		if err != nil {
			return none, err
		}
		jobs, err := c.jobs(tx)
		if err != nil {
			return none, err
		}
		if i := slices.IndexFunc(jobs, func(j *job.Job) bool { return j.Notify.Channel == name }); i >= 0 {
			return none, conflict("channel %s cannot be deleted: job %s uses it", name, jobs[i].Name)
		}
		if err := tx.DeleteChannel(name); err != nil {
			return none, err
		}
		return resource.Outcome{Changed: true}, tx.Audit(store.AuditEntry{
			Actor: c.token.Name, Action: resource.Delete, Object: "channel " + name, OldValue: wire.MustMarshal(channel.Shown()),
		})
	})
}

// Alerts lists alerts, latest first. One alert may speak of any job.
func (c *Caller) Alerts(ctx context.Context, q resource.AlertQuery) (resource.Page[resource.Alert], error) {
	return view(ctx, c, readAll, func(tx *store.Tx) (p resource.Page[resource.Alert], err error) {
		before, err := strconv.ParseInt(cmp.Or(q.Cursor, "0"), 10, 64)
		if err != nil {
			return p, errBadCursor
		}
		size := pageSize(q.Paging)
		alerts, err := tx.Alerts(q.Channel, before, size+1)
		p = page(alerts, size, func(a *alert.Alert) string { return strconv.FormatInt(a.ID, 10) }, showAlert)
		for i := 0; i < len(p.Items) && err == nil; i++ {
			message, readErr := tx.AlertMessage(alerts[i])
			p.Items[i].Message, err = resource.AlertMessage(message), readErr
		}
		return p, err
	})
}

func showAlert(a *alert.Alert) resource.Alert {
	shown := resource.Alert{Channel: a.Channel, State: string(a.State), CreatedAt: a.CreatedAt, Tries: a.Tries, Error: a.Error}
	switch a.State {
	case alert.Sent:
		shown.SentAt = a.SendAt
	case alert.Gathering, alert.Sending:
		shown.NextTryAt = a.SendAt
	}
	return shown
}

// checkChannel refuses a job that would notify nobody.
func (p *plan) checkChannel(path string, j *job.Job) {
	if name := j.Notify.Channel; name != "" && p.stored.channels[name] == nil {
		p.problems.Nest(path, definition.Problems{{
			Field:   "notify.channel",
			Message: fmt.Sprintf("there is no channel %.100q%s", name, cmp.Or(suggest.Hint(name, p.stored.channels), "; an admin makes one with belfry channel create")),
		}})
	}
}
