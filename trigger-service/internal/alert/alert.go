// Package alert decides who hears of what and when, words it, and sends it.
//
//	incidents -> Sift -> Address -> an Alert for each channel -> Compose -> Channel.Send
//
// Only Send does I/O.
package alert

import (
	"fmt"
	"time"
)

// State is where an alert's delivery stands.
type State string

const (
	// Gathering alerts take in whatever else happens. A channel has at most one.
	Gathering State = "gathering"
	// Sending alerts are sealed, so every try carries the same message.
	Sending   State = "sending"
	Sent      State = "sent"
	Abandoned State = "abandoned"
)

const (
	// An alert goes once nothing has happened for quiet, or its first news is longestGather old.
	quiet         = 3 * time.Second
	longestGather = 15 * time.Second
	// RepeatAfter is how long an alert waits that only counts more of what its channel was just told.
	RepeatAfter = 5 * time.Minute

	// SendTimeout bounds one try, and lease is how long the try belongs to one node.
	SendTimeout = 10 * time.Second
	lease       = 3 * SendTimeout
	firstRetry  = 2 * time.Second
	lastRetry   = 5 * time.Minute
	giveUpAfter = 24 * time.Hour
)

// Alert is one message to one channel.
type Alert struct {
	ID        int64
	Channel   string
	State     State
	CreatedAt time.Time
	// NewsAt is when it first took in something that is no repeat, and SealedAt when it was first tried.
	NewsAt, SealedAt time.Time
	// SendAt is when to try next, or when the last try ended.
	SendAt time.Time
	Tries  int
	Error  string
}

// Open starts an alert.
func Open(channel string, now time.Time) *Alert {
	return &Alert{Channel: channel, State: Gathering, CreatedAt: now, SendAt: now.Add(RepeatAfter)}
}

// MessageID differs between installations too, since a receiver may serve several.
func (a *Alert) MessageID() string { return fmt.Sprintf("alert_%d_%d", a.CreatedAt.Unix(), a.ID) }

// Gather notes that more was taken in, and whether any of it is news.
func (a *Alert) Gather(news bool, now time.Time) {
	if news && a.NewsAt.IsZero() {
		a.NewsAt = now
	}
	if !a.NewsAt.IsZero() {
		a.SendAt = now.Add(min(quiet, longestGather-now.Sub(a.NewsAt)))
	}
}

// Due picks the alerts to try now from the undelivered, given oldest first.
// A channel's alerts go in order, so one gathers for as long as its endpoint is down.
func Due(undelivered []*Alert, now time.Time) (due []*Alert) {
	busy := map[string]bool{}
	for _, a := range undelivered {
		if !busy[a.Channel] && !a.SendAt.After(now) {
			due = append(due, a)
		}
		busy[a.Channel] = true
	}
	return due
}

// Try seals the alert and keeps other nodes off it for a while.
func (a *Alert) Try(now time.Time) {
	if a.State == Gathering {
		a.State, a.SealedAt = Sending, now
	}
	a.Tries++
	a.SendAt = now.Add(lease)
}

// Tried takes the outcome of a try.
func (a *Alert) Tried(err error, now time.Time) {
	switch a.SendAt = now; {
	case err == nil:
		a.State, a.Error = Sent, ""
	case now.Sub(a.SealedAt) >= giveUpAfter:
		a.State, a.Error = Abandoned, oneLine(err.Error())
	default:
		a.SendAt, a.Error = now.Add(min(firstRetry<<min(a.Tries-1, 10), lastRetry)), oneLine(err.Error())
	}
}
