package store

import (
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/trigger-service/internal/alert"
)

// Channels reads every channel. Whoever gathers or claims alerts holds them
// all with an Exclusive lock, so nodes take turns at that.
func (tx *Tx) Channels(lock Lock) (map[string]*alert.Channel, error) {
	type row struct {
		name, spec string
		createdAt  time.Time
	}
	rows, err := collect(tx, func(r *row) []any { return []any{&r.name, &r.spec, &r.createdAt} },
		"SELECT name, spec, created_at FROM channels ORDER BY name"+tx.locking(lock))
	channels := map[string]*alert.Channel{}
	for _, r := range rows {
		channels[r.name] = &alert.Channel{Name: r.name, CreatedAt: r.createdAt}
		// One that does not decode says so when it is sent to.
		_ = wire.Unmarshal([]byte(r.spec), channels[r.name])
	}
	return channels, err
}

// SaveChannel stores a channel, and has the alert that it last refused tried again at once.
func (tx *Tx) SaveChannel(c *alert.Channel) error {
	rows := &insertion{table: "channels", columns: "name, spec, created_at", overwrite: true}
	rows.add(c.Name, wire.MustMarshal(c), c.CreatedAt)
	if err := tx.insert(rows); err != nil {
		return err
	}
	return tx.exec("UPDATE alerts SET send_at = ? WHERE state = 'sending' AND channel = ? AND error <> ''", tx.Now(), c.Name)
}

// DeleteChannel removes a channel and abandons its undelivered alerts.
func (tx *Tx) DeleteChannel(name string) error {
	if err := tx.exec("DELETE FROM channels WHERE name = ?", name); err != nil {
		return err
	}
	return tx.exec("UPDATE alerts SET state = 'abandoned', error = 'its channel was deleted' WHERE "+undelivered+" AND channel = ?", name)
}
