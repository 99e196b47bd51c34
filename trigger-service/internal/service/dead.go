package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// deadStep is large because each step reads the whole of a dead-letter queue.
const deadStep = 20 * store.BatchSize

// DeadLetters lists the failed runs that nobody has dealt with, latest first.
func (c *Caller) DeadLetters(ctx context.Context, q resource.DeadQuery) (resource.Page[resource.Run], error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (resource.Page[resource.Run], error) {
		size := pageSize(q.Paging)
		dead, err := c.findDead(tx, resource.DeadSelection{Job: q.Job, Cursor: q.Cursor}, size+1)
		if err != nil {
			return resource.Page[resource.Run]{}, err
		}
		return runPage(tx, deadIDs(dead), size)
	})
}

func deadIDs(dead []store.DeadLetter) []job.ID {
	return each(dead, func(d store.DeadLetter) job.ID { return d.ID })
}

func (c *Caller) findDead(tx *store.Tx, selection resource.DeadSelection, limit int) (dead []store.DeadLetter, err error) {
	filter := store.DeadFilter{Owner: c.token.Owner, Limit: limit}
	if filter.Jobs, err = c.scopeIDs(tx, selection.Job); err != nil {
		return nil, err
	}
	if filter.Before, err = runCursor(selection.Cursor); err != nil {
		return nil, err
	}
	for i, text := range selection.IDs {
		id, err := job.ParseID(text)
		if err != nil {
			return nil, wrong(fmt.Sprintf("ids[%d]", i), "%v", err)
		}
		filter.IDs = append(filter.IDs, id)
	}
	if dead, err = tx.DeadLetters(filter); err != nil {
		return nil, err
	}
	found := deadIDs(dead)
	for _, id := range filter.IDs {
		if !slices.Contains(found, id) {
			return nil, notFound("there is no dead letter %s", id)
		}
	}
	return dead, nil
}

// ReplayDead takes one step of retrying dead letters.
func (c *Caller) ReplayDead(ctx context.Context, selection resource.DeadSelection) (resource.DeadStep, error) {
	return c.dealWithDead(ctx, "replay", selection, c.retry)
}

// DiscardDead takes one step of giving up on dead letters. Their runs stay in history as failed.
func (c *Caller) DiscardDead(ctx context.Context, selection resource.DeadSelection) (resource.DeadStep, error) {
	return c.dealWithDead(ctx, "discard", selection, func(tx *store.Tx, ids []job.ID) (int, error) {
		return len(ids), tx.DeleteDeadLetters(ids)
	})
}

func (c *Caller) dealWithDead(ctx context.Context, action string, selection resource.DeadSelection, deal func(*store.Tx, []job.ID) (int, error)) (step resource.DeadStep, err error) {
	dead, err := view(ctx, c, changeJobs, func(tx *store.Tx) ([]store.DeadLetter, error) {
		if len(selection.IDs) == 0 && selection.Job == "" && !selection.All {
			return nil, wrong("ids", "give the dead letters' ids, a job, or all")
		}
		return c.findDead(tx, selection, deadStep)
	})
	if err != nil {
		return step, err
	}
	if len(dead) == deadStep {
		step.Next = dead[len(dead)-1].ID.String()
	}
	// The database is the record of dead letters, so a failure between the two steps loses none.
	if err := c.removeDeadCopies(ctx, dead); err != nil {
		return step, err
	}
	slices.Reverse(dead)
	for ids := range slices.Chunk(deadIDs(dead), store.BatchSize) {
		count, err := change(ctx, c, changeJobs, func(tx *store.Tx) (int, error) {
			count, err := deal(tx, ids)
			if err != nil {
				return 0, err
			}
			return count, tx.Audit(store.AuditEntry{
				Actor: c.token.Name, Action: action, Job: selection.Job, Object: fmt.Sprintf("%d dead letters", count),
				NewValue: wire.MustMarshal(each(ids, job.ID.String)),
			})
		})
		if err != nil {
			return step, err
		}
		step.Count += count
	}
	return step, nil
}

// removeDeadCopies takes dead letters out of the broker. It goes by epoch as
// well as by run, since a replayed run may already have failed again.
func (c *Caller) removeDeadCopies(ctx context.Context, dead []store.DeadLetter) error {
	if len(dead) == 0 {
		return nil
	}
	conn, err := c.engine.Conn()
	if err != nil {
		return err
	}
	epochs := map[string]map[string]int{}
	for _, d := range dead {
		if epochs[d.Queue] == nil {
			epochs[d.Queue] = map[string]int{}
		}
		epochs[d.Queue][d.ID.String()] = d.Epoch
	}
	for queue, wanted := range epochs {
		err := conn.RemoveDead(ctx, queue, func(d broker.Delivery) bool {
			var task schemas.Copy
			// A task that does not decode still has its message id.
			_ = wire.Unmarshal(d.Body, &task)
			epoch, found := wanted[cmp.Or(task.RunID, d.ID)]
			return found && task.Epoch <= epoch
		})
		if err != nil {
			return fmt.Errorf("removing dead letters from %s: %w", schemas.DeadQueue(queue), err)
		}
	}
	return nil
}

// tidyDeadCopies is removeDeadCopies for a change that has already been made.
func (c *Caller) tidyDeadCopies(ctx context.Context, dead []store.DeadLetter) {
	if err := c.removeDeadCopies(ctx, dead); err != nil {
		c.engine.Log.Warn("a retried run's dead letter stays in RabbitMQ", "error", err)
	}
}
