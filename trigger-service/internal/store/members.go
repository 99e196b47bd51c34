package store

import (
	"time"

	"gorm.io/gorm/clause"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// NodeSilence is how long a node may go unseen before it counts as gone. The
// broker has taken back its share of the reports by then.
const NodeSilence = 8 * time.Second

// Node is one process of belfry serve.
type Node struct {
	ID                string
	Version           string
	StartedAt, SeenAt time.Time
	// HeardAt is the last tick it recorded, and nil while it is not reading results.
	HeardAt   *time.Time
	ClockSkew time.Duration
}

// SaveNode says that a node is alive.
func (tx *Tx) SaveNode(n *Node) error {
	return tx.db.Clauses(clause.OnConflict{UpdateAll: true}).Create(n).Error
}

// DeleteNode removes a node that is shutting down.
func (tx *Tx) DeleteNode(id string) error { return tx.db.Delete(&Node{ID: id}).Error }

// Nodes lists the nodes that are alive.
func (tx *Tx) Nodes() (nodes []Node, err error) {
	now := tx.Now()
	return nodes, tx.db.Where("seen_at BETWEEN ? AND ?", now.Add(-NodeSilence), now.Add(NodeSilence)).Order("id").Find(&nodes).Error
}

// Worker is a process that uses the kit, as of its last heartbeat.
type Worker struct {
	ID        string
	Heartbeat schemas.Heartbeat `gorm:"serializer:json"`
	SeenAt    time.Time
	// Gone says that it said goodbye.
	Gone bool
}

// WorkerSilence is how long a worker may go unheard before it counts as gone.
const WorkerSilence = schemas.DefaultLease

// SaveHeartbeat records a heartbeat. One that overtakes a goodbye does not undo it.
func (tx *Tx) SaveHeartbeat(worker string, beat *schemas.Heartbeat) error {
	return tx.exec(`INSERT INTO workers (id, heartbeat, seen_at, gone) VALUES (?, ?, ?, ?)
		ON DUPLICATE KEY UPDATE heartbeat = VALUES(heartbeat), seen_at = VALUES(seen_at), gone = gone OR VALUES(gone)`,
		worker, wire.MustMarshal(beat), tx.Now(), beat.Goodbye)
}

// Workers lists the workers that were alive at a time.
func (tx *Tx) Workers(at time.Time) (workers []Worker, err error) {
	return workers, tx.db.Select("id", "heartbeat", "seen_at", "gone").Where("seen_at > ? AND NOT gone", at.Add(-WorkerSilence)).Order("id").Find(&workers).Error
}

// SaveStacks keeps a worker's goroutines for whoever asked. Empty text clears them.
func (tx *Tx) SaveStacks(worker, stacks string) error {
	return tx.exec("UPDATE workers SET stacks = ? WHERE id = ?", []byte(stacks), worker)
}

// Stacks reads what SaveStacks kept.
func (tx *Tx) Stacks(worker string) (stacks string, err error) {
	return stacks, tx.db.Raw("SELECT COALESCE(stacks, '') FROM workers WHERE id = ?", worker).Scan(&stacks).Error
}
