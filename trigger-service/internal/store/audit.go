package store

import "time"

// AuditEntry says who changed what. The values are JSON.
type AuditEntry struct {
	ID                 int64
	At                 time.Time
	Actor, Action      string
	Job, Owner, Object string
	OldValue, NewValue []byte
}

// Audit adds to the audit trail.
func (tx *Tx) Audit(entries ...AuditEntry) error {
	rows := &insertion{table: "audit_entries", columns: "at, actor, action, job, owner, object, old_value, new_value"}
	now := tx.Now()
	for _, e := range entries {
		rows.add(now, e.Actor, e.Action, e.Job, e.Owner, e.Object, e.OldValue, e.NewValue)
	}
	return tx.insert(rows)
}

// AuditFilter narrows a search of the audit trail. A zero field matches everything.
type AuditFilter struct {
	Jobs   []string
	Owner  string
	Before int64
	Limit  int
}

// AuditTrail lists entries, latest first.
func (tx *Tx) AuditTrail(f AuditFilter) (entries []AuditEntry, err error) {
	query := tx.db.Where(&AuditEntry{Owner: f.Owner}).Order("id DESC").Limit(f.Limit)
	if f.Jobs != nil {
		query = query.Where("job IN ?", f.Jobs)
	}
	if f.Before > 0 {
		query = query.Where("id < ?", f.Before)
	}
	return entries, query.Find(&entries).Error
}

// EraseAudit deletes the entries about an owner, in the given jobs or, if that is nil, in all.
func (tx *Tx) EraseAudit(owner string, jobs []string) error {
	c := &conditions{}
	c.add(true, "owner = ?", owner)
	anyOf(c, "job", jobs)
	return tx.exec("DELETE FROM audit_entries "+c.where(), c.args...)
}
