package resource

import (
	"time"

	"github.com/belfry/belfry/schemas"
)

// The kinds of channel.
const (
	Webhook = "webhook"
	Slack   = "slack"
	Mail    = "mail"
)

// NewChannel asks for a channel.
type NewChannel struct {
	Name    string   `json:"name" doc:"The channel named default hears of the failures of all jobs."`
	Kind    string   `json:"kind,omitempty" doc:"webhook, slack or mail."`
	URL     string   `json:"url,omitempty" doc:"Where to post, or for mail smtp://USER:PASSWORD@HOST:587. It is never shown again."`
	From    string   `json:"from,omitempty" doc:"The sender of mail."`
	To      []string `json:"to,omitempty" doc:"The recipients of mail."`
	Replace bool     `json:"replace,omitempty" doc:"Replace a channel of this name. A webhook gets a new secret."`
}

// Channel is a way to reach people, without its secrets.
type Channel struct {
	Name      string    `json:"name"`
	Kind      string    `json:"kind"`
	Host      string    `json:"host"`
	From      string    `json:"from,omitempty"`
	To        []string  `json:"to,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	Secret    string    `json:"secret,omitempty" doc:"What a webhook is signed with. Given once, when the channel is made."`
}

// Alert is a message to a channel, and how its delivery stands.
type Alert struct {
	Channel   string       `json:"channel"`
	State     string       `json:"state" enum:"gathering,sending,sent,abandoned"`
	CreatedAt time.Time    `json:"created_at"`
	SentAt    time.Time    `json:"sent_at,omitzero"`
	NextTryAt time.Time    `json:"next_try_at,omitzero"`
	Tries     int          `json:"tries"`
	Error     string       `json:"error,omitempty" doc:"Why the last try failed."`
	Message   AlertMessage `json:"message"`
}

// AlertMessage is what a webhook gets.
type AlertMessage schemas.Alert

// AlertQuery picks alerts to list, latest first.
type AlertQuery struct {
	Paging
	Channel string `query:"channel"`
}
