package store

import (
	"maps"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/alert"
)

const (
	alertColumns = "id, channel, state, created_at, news_at, sealed_at, send_at, tries, error"
	itemColumns  = "job, occasion, times, first_at, last_at, run_id, trigger_name, reason"
	undelivered  = "state IN ('gathering', 'sending')"

	keepAlerts = 30 * 24 * time.Hour
	// keepEpisodes outlasts the gap between the runs of a yearly job.
	keepEpisodes = 400 * 24 * time.Hour
)

func (tx *Tx) findAlerts(clauses string, args ...any) ([]*alert.Alert, error) {
	rows, err := collect(tx, func(a *alert.Alert) []any {
		return []any{&a.ID, &a.Channel, (*string)(&a.State), &a.CreatedAt, (*timeColumn)(&a.NewsAt), (*timeColumn)(&a.SealedAt), &a.SendAt, &a.Tries, &a.Error}
	}, "SELECT "+alertColumns+" FROM alerts "+clauses, args...)
	alerts := make([]*alert.Alert, len(rows))
	for i := range rows {
		alerts[i] = &rows[i]
	}
	return alerts, err
}

// UndeliveredAlerts lists the alerts that are gathering or being sent, oldest first.
func (tx *Tx) UndeliveredAlerts() ([]*alert.Alert, error) {
	return tx.findAlerts("WHERE " + undelivered + " ORDER BY created_at, id")
}

// Alerts lists the alerts of a channel, or of all, latest first, before an id unless that is zero.
func (tx *Tx) Alerts(channel string, before int64, most int) ([]*alert.Alert, error) {
	c := &conditions{}
	c.add(channel != "", "channel = ?", channel)
	c.add(before > 0, "id < ?", before)
	return tx.findAlerts(c.where()+" ORDER BY id DESC"+limit(most), c.args...)
}

// SaveAlert gives a new alert its id. It leaves one alone that has been delivered, abandoned or tried since.
func (tx *Tx) SaveAlert(a *alert.Alert) error {
	if a.ID != 0 {
		return tx.exec("UPDATE alerts SET state = ?, news_at = ?, sealed_at = ?, send_at = ?, tries = ?, error = ? WHERE id = ? AND tries <= ? AND "+undelivered,
			a.State, orNull(a.NewsAt), orNull(a.SealedAt), a.SendAt, a.Tries, a.Error, a.ID, a.Tries)
	}
	result, err := tx.db.Statement.ConnPool.ExecContext(tx.ctx, "INSERT INTO alerts ("+alertColumns+") VALUES (NULL, ?, ?, ?, ?, NULL, ?, 0, '')",
		a.Channel, a.State, a.CreatedAt, orNull(a.NewsAt), a.SendAt)
	if err == nil {
		a.ID, err = result.LastInsertId()
	}
	return err
}

// AddAlertItems counts items into an alert.
func (tx *Tx) AddAlertItems(a *alert.Alert, items alert.Items) error {
	rows := insertion{table: "alert_items", columns: "alert_id, " + itemColumns}
	for batch := range slices.Chunk(slices.Collect(maps.Values(items)), BatchSize) {
		var args []any
		for _, i := range batch {
			args = append(args, a.ID, i.Job, i.On, i.Count, i.FirstAt, i.LastAt, i.RunID, i.Trigger, i.Reason)
		}
		err := tx.exec(rows.statement(len(batch))+` ON DUPLICATE KEY UPDATE times = times + VALUES(times), last_at = VALUES(last_at),
			run_id = VALUES(run_id), trigger_name = VALUES(trigger_name), reason = VALUES(reason)`, args...)
		if err != nil {
			return err
		}
	}
	return nil
}

// Told finds the topics of the alerts to a channel that were sealed since a time.
func (tx *Tx) Told(channel string, since time.Time) (map[alert.Topic]bool, error) {
	topics, err := collect(tx, func(t *alert.Topic) []any { return []any{&t.Job, (*string)(&t.On)} },
		"SELECT DISTINCT job, occasion FROM alerts a JOIN alert_items ON alert_id = a.id WHERE channel = ? AND sealed_at > ?", channel, since)
	told := map[alert.Topic]bool{}
	for _, topic := range topics {
		told[topic] = true
	}
	return told, err
}

// AlertMessage reads what an alert has to say.
func (tx *Tx) AlertMessage(a *alert.Alert) (schemas.Alert, error) {
	totals, err := collect(tx, func(t *schemas.AlertTotal) []any { return []any{(*string)(&t.On), &t.Count, &t.Jobs} },
		"SELECT occasion, SUM(times), COUNT(*) FROM alert_items WHERE alert_id = ? GROUP BY occasion", a.ID)
	if err != nil {
		return schemas.Alert{}, err
	}
	items, err := collect(tx, func(i *schemas.AlertItem) []any {
		return []any{&i.Job, (*string)(&i.On), &i.Count, &i.FirstAt, &i.LastAt, &i.RunID, &i.Trigger, &i.Reason}
	}, "SELECT "+itemColumns+" FROM alert_items WHERE alert_id = ? ORDER BY last_at DESC, job DESC, occasion"+limit(schemas.MaxAlertItems), a.ID)
	slices.Reverse(items)
	return alert.Compose(a, totals, items), err
}

// PruneAlerts deletes a batch each of old alerts, and of episodes that nothing has ended.
func (tx *Tx) PruneAlerts() error {
	old, err := tx.numbers("SELECT id FROM alerts WHERE state IN ('sent', 'abandoned') AND created_at < ?"+limit(50), tx.Now().Add(-keepAlerts))
	if err != nil {
		return err
	}
	if err := deleteIn(tx, "alert_items", "alert_id", old); err != nil {
		return err
	}
	if err := deleteIn(tx, "alerts", "id", old); err != nil {
		return err
	}
	return tx.exec("DELETE FROM episodes WHERE since < ?"+limit(BatchSize), tx.Now().Add(-keepEpisodes))
}
