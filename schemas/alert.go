package schemas

import "time"

// Occasion is something that a job can ask to be notified on.
type Occasion string

const (
	OnFailed    Occasion = "failed"
	OnRecovered Occasion = "recovered"
	OnSkipped   Occasion = "skipped"
	OnExpired   Occasion = "expired"
	OnLate      Occasion = "late"
	OnNoWorker  Occasion = "no_worker"
)

// Occasions are in the order that an alert names them.
var Occasions = []Occasion{OnFailed, OnNoWorker, OnLate, OnExpired, OnSkipped, OnRecovered}

// MaxAlertItems is how many items an alert spells out.
const MaxAlertItems = 50

// Alert is the body of a webhook: all that happened since the channel's last message.
type Alert struct {
	Schema int `json:"schema"`
	// ID is the same on every try.
	ID      string `json:"id"`
	Summary string `json:"summary"`
	// Totals count everything, however many items there were.
	Totals []AlertTotal `json:"totals,omitempty"`
	// Items are the latest 50 pairs of a job and an occasion, oldest first. A test message has none.
	Items []AlertItem `json:"items,omitempty"`
}

// AlertTotal counts one occasion over all jobs.
type AlertTotal struct {
	On    Occasion `json:"on"`
	Count int64    `json:"count"`
	Jobs  int      `json:"jobs"`
}

// AlertItem counts one occasion of one job. Its run, trigger and reason are those of the last time.
type AlertItem struct {
	Job     string    `json:"job"`
	On      Occasion  `json:"on"`
	Count   int64     `json:"count"`
	FirstAt time.Time `json:"first_at"`
	LastAt  time.Time `json:"last_at"`
	RunID   string    `json:"run_id,omitempty"`
	Trigger string    `json:"trigger,omitempty"`
	Reason  string    `json:"reason,omitempty"`
}
