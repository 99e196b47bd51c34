package store

import "github.com/belfry/belfry/trigger-service/internal/job"

// LockOwner makes one owner's requests on a job take turns, so that limits hold, and reads the owner's allowance.
func (tx *Tx) LockOwner(jobID int64, owner string) (*job.Allowance, error) {
	if err := tx.exec("INSERT INTO owners (owner, job_id, touched_at) VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE touched_at = VALUES(touched_at)", owner, jobID, tx.Now()); err != nil {
		return nil, err
	}
	var a job.Allowance
	row := tx.db.Raw("SELECT last_manual, booked_until FROM owners WHERE owner = ? AND job_id = ?", owner, jobID).Row()
	return &a, row.Scan((*timeColumn)(&a.LastManual), (*timeColumn)(&a.BookedUntil))
}

// SaveAllowance stores the allowance of a locked owner.
func (tx *Tx) SaveAllowance(jobID int64, owner string, a *job.Allowance) error {
	return tx.exec("UPDATE owners SET last_manual = ?, booked_until = ? WHERE owner = ? AND job_id = ?",
		orNull(a.LastManual), orNull(a.BookedUntil), owner, jobID)
}
