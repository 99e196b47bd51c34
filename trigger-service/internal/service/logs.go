package service

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// logLag is how long after a run's end its last lines may still be on their way.
const logLag = 2 * time.Second

// Log reads the log of a run and its parts, or of one part, from a cursor or from the start.
func (c *Caller) Log(ctx context.Context, id, cursor string) (resource.Log, error) {
	return view(ctx, c, readOwn, func(tx *store.Tx) (log resource.Log, err error) {
		r, _, err := c.run(tx, id)
		if err != nil {
			return log, err
		}
		log = resource.Log{Lines: []resource.LogLine{}, Next: cmp.Or(cursor, "0"), Live: !r.State.Final() || tx.Now().Sub(r.EndedAt) < logLag}
		after, err := strconv.ParseInt(log.Next, 10, 64)
		if err != nil {
			return log, errBadCursor
		}
		entries, more, err := tx.Log(r.ID, after)
		for _, e := range entries {
			log.Next = strconv.FormatInt(e.Place, 10)
			for _, line := range e.Lines {
				log.Lines = append(log.Lines, resource.LogLine{LogLine: line, Part: e.Part, Attempt: e.Attempt})
			}
		}
		log.More = more
		return log, err
	})
}
