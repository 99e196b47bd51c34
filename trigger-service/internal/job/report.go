package job

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
)

// Attempt is the record of an attempt that went wrong.
type Attempt struct {
	Run        ID        `json:"-"`
	Epoch      int       `json:"-"`
	Hop        int       `json:"-"`
	Number     int       `json:"number"`
	Worker     string    `json:"worker,omitempty"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Error      string    `json:"error"`
}

// Report is a worker's report, made safe to store.
type Report struct {
	schemas.Report
	ID     ID
	Worker string
}

// BoundHeartbeat makes a heartbeat safe to store.
func BoundHeartbeat(beat *schemas.Heartbeat) { boundTimes(&beat.SentAt, &beat.StartedAt) }

func boundCounts(counts ...*int) {
	for _, count := range counts {
		*count = min(max(*count, 0), 1<<30)
	}
}

func boundLease(ms int64) time.Duration {
	return cmp.Or(time.Duration(min(max(ms, 0), day.Milliseconds()))*time.Millisecond, schemas.DefaultLease)
}

func boundTimes(times ...*time.Time) {
	for _, t := range times {
		if *t = t.UTC(); t.Year() < 1970 || t.Year() > 9999 {
			*t = time.Time{}
		}
	}
}

// ReadReport bounds everything in a report, since any program may have sent it
// and one that could not be stored would hold up all the others.
func ReadReport(worker string, r schemas.Report) (Report, error) {
	id, err := IDOf(r.Copy)
	boundCounts(&r.Epoch, &r.Hop, &r.Attempt, &r.NextAttempt)
	boundTimes(&r.StartedAt, &r.FinishedAt)
	r.DelayMS = min(max(r.DelayMS, 0), longest.Milliseconds())
	r.LeaseMS = boundLease(r.LeaseMS).Milliseconds()
	r.Error = wire.Clip(r.Error, schemas.MaxError)
	if len(r.Output) > 0 && (len(r.Output) > schemas.MaxOutput || !json.Valid(r.Output) || wire.Deeper(r.Output, schemas.MaxNesting)) {
		r.Output, r.Error = nil, cmp.Or(r.Error, "its output is over 64 KiB or too deeply nested")
		// A reducer or a dependent would take the missing output for none.
		if r.State == schemas.Succeeded {
			r.State, r.Mapped = schemas.Failed, nil
		}
	}
	return Report{Report: r, ID: id, Worker: worker}, err
}

// Failure is the attempt that the report says went wrong, if it says so.
// It is kept even when the report comes too late to change the run.
func (r Report) Failure() (Attempt, bool) {
	return Attempt{
		Run: r.ID, Epoch: r.Epoch, Hop: r.Hop, Number: r.Attempt, Worker: r.Worker,
		StartedAt: r.StartedAt, FinishedAt: r.FinishedAt, Error: r.Error,
	}, r.Error != "" && (r.State == schemas.Retrying || r.State == schemas.Queued || r.State == schemas.Failed)
}

// Record moves a run forward by a report, and reports whether the report counted.
// Reports come twice, late and out of order, so only the latest copy's count.
func (r *Run) Record(report Report, now time.Time) bool {
	if r.State == schemas.Waiting || r.State.Final() || r.Split != nil || report.Epoch != r.Epoch || report.Hop < r.Hop {
		return false
	}
	sameCopy := report.Hop == r.Hop
	switch report.State {
	case schemas.Running:
		held := sameCopy && r.State == schemas.Running
		if held && report.Worker != r.Worker {
			return false
		}
		r.note(report)
		r.State, r.Reason, r.TakenOver = schemas.Running, "", report.TakenOver || held && r.TakenOver
		r.CheckAt = now.Add(time.Duration(report.LeaseMS) * time.Millisecond)
	case schemas.Retrying, schemas.Queued:
		r.note(report)
		r.State, r.Reason, r.TakenOver = report.State, report.Error, false
		r.Hop, r.Attempt = report.Hop+1, cmp.Or(report.NextAttempt, r.Attempt)
		r.CheckAt = now.Add(time.Duration(report.DelayMS) * time.Millisecond)
		if r.Cancelling != "" {
			r.Cancel(r.Cancelling, now)
		}
	case schemas.Succeeded, schemas.Failed:
		r.note(report)
		if report.State == schemas.Succeeded && report.Mapped != nil {
			r.mapped(report.Mapped, now)
			break
		}
		r.Output = report.Output
		r.end(report.State, report.Error, now)
	case schemas.Cancelled:
		r.note(report)
		r.end(report.State, cmp.Or(r.Cancelling, report.Error), now)
	case schemas.Expired:
		r.note(report)
		r.end(report.State, expiredReason, now)
	default:
		return false
	}
	return true
}

func (r *Run) note(report Report) {
	r.Hop, r.Worker, r.Attempt, r.Losses = report.Hop, report.Worker, cmp.Or(report.Attempt, r.Attempt), 0
	if !report.StartedAt.IsZero() {
		r.StartedAt, r.FinishedAt = report.StartedAt, report.FinishedAt
	}
	if !report.StartedAt.IsZero() || report.State == schemas.Running {
		r.ExpiresAt = time.Time{}
	}
}
