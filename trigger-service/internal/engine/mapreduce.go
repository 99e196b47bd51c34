package engine

import (
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// storeEmitted keeps a mapper's subtasks, if its run is still live.
func storeEmitted(tx *store.Tx, emitted *schemas.Emitted) error {
	id, sound := job.ReadEmitted(emitted)
	if !sound {
		return nil
	}
	if runs, err := tx.Runs([]job.ID{id}, store.Active); err != nil || len(runs) == 0 {
		return err
	}
	return tx.SaveEmitted(id, emitted)
}

// answerRead sends a reducer a page of outputs.
func (e *Engine) answerRead(tx *store.Tx, worker string, read schemas.Read) (err error) {
	page := &schemas.Outputs{Read: read}
	if id, invalid := job.ParseID(read.RunID); invalid == nil && read.First >= 0 && read.First < schemas.MaxParts {
		page.Outputs, err = tx.SubtaskOutputs(id, read.First)
	}
	if err == nil {
		e.announcer.tell(schemas.WorkerKey(worker), schemas.Control{Outputs: page})
	}
	return err
}
