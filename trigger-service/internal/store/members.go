package store

import (
	"slices"
	"time"

	"gorm.io/gorm/clause"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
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
}

// SaveHeartbeat records a heartbeat. One that overtakes a goodbye does not undo it.
func (tx *Tx) SaveHeartbeat(worker string, beat *schemas.Heartbeat) error {
	now := tx.Now()
	return tx.exec(`INSERT INTO workers (id, heartbeat, known_since, seen_at, alive_until, gone) VALUES (?, ?, ?, ?, ?, ?)
		ON DUPLICATE KEY UPDATE heartbeat = VALUES(heartbeat), seen_at = VALUES(seen_at), alive_until = VALUES(alive_until), gone = gone OR VALUES(gone)`,
		worker, wire.MustMarshal(beat), now, now, now.Add(job.Silence(beat)), beat.Goodbye)
}

// Roster is the workers that were alive at one time, longest known first.
type Roster struct {
	Workers []Worker
	posts   map[post][]string
}

type post struct{ job, queue string }

// Roster reads the workers that were alive at a time.
func (tx *Tx) Roster(at time.Time) (*Roster, error) {
	r := &Roster{posts: map[post][]string{}}
	err := tx.db.Select("id", "heartbeat", "seen_at").Where("alive_until > ? AND NOT gone", at).Order("known_since, id").Find(&r.Workers).Error
	for _, w := range r.Workers {
		for _, queue := range w.Heartbeat.Queues {
			for _, name := range queue.Jobs {
				r.posts[post{name, queue.Name}] = append(r.posts[post{name, queue.Name}], w.ID)
			}
		}
	}
	return r, err
}

// Handling lists the workers that take a job's tasks.
func (r *Roster) Handling(j *job.Job) []string { return r.posts[post{j.Name, j.Queue}] }

// Routable lists those of them that can be sent a task by name.
func (r *Roster) Routable(j *job.Job) []string {
	return slices.DeleteFunc(slices.Clone(r.Handling(j)), func(id string) bool { return !r.Find(id).Heartbeat.Routable || schemas.CheckName(id) != nil })
}

// Find is nil for a worker that is not alive.
func (r *Roster) Find(id string) *Worker {
	if i := slices.IndexFunc(r.Workers, func(w Worker) bool { return w.ID == id }); i >= 0 {
		return &r.Workers[i]
	}
	return nil
}

// SaveStacks keeps a worker's goroutines for whoever asked. Empty text clears them.
func (tx *Tx) SaveStacks(worker, stacks string) error {
	return tx.exec("UPDATE workers SET stacks = ? WHERE id = ?", []byte(stacks), worker)
}

// Stacks reads what SaveStacks kept.
func (tx *Tx) Stacks(worker string) (stacks string, err error) {
	return stacks, tx.db.Raw("SELECT COALESCE(stacks, '') FROM workers WHERE id = ?", worker).Scan(&stacks).Error
}
