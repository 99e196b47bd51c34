package service

import (
	"cmp"
	"context"
	"strconv"

	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/store"
)

// Audit lists who changed what, latest first.
func (c *Caller) Audit(ctx context.Context, q resource.AuditQuery) (resource.Page[resource.AuditEntry], error) {
	return view(ctx, c, readJobs, func(tx *store.Tx) (p resource.Page[resource.AuditEntry], err error) {
		filter := store.AuditFilter{Owner: q.Owner, Limit: pageSize(q.Paging) + 1}
		if filter.Before, err = strconv.ParseInt(cmp.Or(q.Cursor, "0"), 10, 64); err != nil {
			return p, errBadCursor
		}
		jobs, err := c.scope(tx, q.Job)
		if err != nil {
			return p, err
		}
		if jobs != nil {
			filter.Jobs = each(jobs, func(j *job.Job) string { return j.Name })
		}
		entries, err := tx.AuditTrail(filter)
		return page(entries, filter.Limit-1,
			func(e store.AuditEntry) string { return strconv.FormatInt(e.ID, 10) },
			func(e store.AuditEntry) resource.AuditEntry {
				return resource.AuditEntry{At: e.At, Actor: e.Actor, Action: e.Action, Job: e.Job, Owner: e.Owner, Object: e.Object, Before: e.OldValue, After: e.NewValue}
			}), err
	})
}

// ChangesOf lists the fields that an audit entry created, changed or removed.
func ChangesOf(e resource.AuditEntry) []resource.FieldChange {
	orEmpty := func(document []byte) []byte {
		if len(document) == 0 {
			return []byte("{}")
		}
		return document
	}
	return changedFields(orEmpty(e.Before), orEmpty(e.After))
}
