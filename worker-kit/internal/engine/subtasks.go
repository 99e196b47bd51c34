package engine

import (
	"context"
	"encoding/json"
	"time"

	"github.com/belfry/belfry/schemas"
)

// Emit uses the queue that the mapper's report will, so the subtasks arrive first.
func (e *engine) Emit(ctx context.Context, emitted schemas.Emitted) error {
	return e.out.Tell(ctx, schemas.Results{Emitted: &emitted})
}

// Read asks until a node answers.
func (e *engine) Read(ctx context.Context, read schemas.Read) ([]json.RawMessage, error) {
	r := &reader{Read: read, page: make(chan []json.RawMessage, 1)}
	e.readers.Store(r, nil)
	defer e.readers.Delete(r)
	for {
		if err := e.out.Tell(ctx, schemas.Results{Read: &read}); err != nil {
			return nil, err
		}
		select {
		case page := <-r.page:
			return page, nil
		case <-time.After(e.beatEvery()):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// reader is a reduce that awaits a page of outputs.
type reader struct {
	schemas.Read
	page chan []json.RawMessage
}

// answer drops a page that nobody awaits, as when a question asked twice is answered twice.
func (e *engine) answer(outputs *schemas.Outputs) {
	for key := range e.readers.Range {
		if r := key.(*reader); r.Read == outputs.Read {
			select {
			case r.page <- outputs.Outputs:
			default:
			}
		}
	}
}
