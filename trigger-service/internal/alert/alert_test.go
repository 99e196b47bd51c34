package alert

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func after(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }

func jobWith(name, channel string, on ...schemas.Occasion) *job.Job {
	return &job.Job{Policy: job.Policy{Name: name, Notify: job.Notify{On: on, Channel: channel}}}
}

func incident(jobID, lane int64, on schemas.Occasion) job.Incident {
	return job.Incident{Lane: job.Lane{Job: jobID, ID: lane}, Occasion: on, Count: 1}
}

func TestWhoHearsOfWhat(t *testing.T) {
	jobs := map[int64]*job.Job{
		1: jobWith("plain", ""), 2: jobWith("billing", "team", "failed", "expired"), 3: jobWith("twice", "default", "failed"),
	}
	overflow := incident(1, 0, "skipped")
	overflow.Overflow = true
	heard := map[string][]string{}
	for channel, items := range Address([]job.Incident{
		incident(1, 0, "failed"), incident(1, 0, "expired"), overflow,
		incident(2, 0, "failed"), incident(2, 7, "failed"), incident(2, 0, "expired"), incident(2, 0, "skipped"), incident(3, 0, "failed"),
	}, jobs) {
		for _, item := range items {
			heard[channel] = append(heard[channel], fmt.Sprint(item.Job, " ", item.On, " ", item.Count))
		}
	}
	assert.Len(t, heard, 2)
	assert.ElementsMatch(t, []string{"plain failed 1", "plain skipped 1", "billing failed 2", "twice failed 1"}, heard["default"])
	assert.ElementsMatch(t, []string{"billing failed 2", "billing expired 1"}, heard["team"])
}

func TestOnlyTheFirstSuccessOfALaneThatFailedIsARecovery(t *testing.T) {
	jobs, failing := map[int64]*job.Job{1: jobWith("report", "team", "recovered")}, map[job.Lane]bool{}
	left := Sift([]job.Incident{
		incident(1, 1, "recovered"), incident(1, 1, "failed"), incident(1, 2, "recovered"),
		incident(1, 1, "recovered"), incident(1, 1, "recovered"), incident(1, 2, "failed"),
	}, jobs, failing)
	assert.Equal(t, []job.Incident{incident(1, 1, "failed"), incident(1, 1, "recovered"), incident(1, 2, "failed")}, left)
	assert.Equal(t, map[job.Lane]bool{{Job: 1, ID: 2}: true}, failing)
}

func TestAnAlertWaitsForQuietButNotForLong(t *testing.T) {
	a := Open("team", noon)
	a.Gather(false, noon)
	assert.Equal(t, after(300), a.SendAt, "a repeat waits")
	a.Gather(true, after(10))
	assert.Equal(t, after(13), a.SendAt, "news does not")
	for second := 11; second < 25; second++ {
		a.Gather(second%2 == 0, after(second))
	}
	assert.Equal(t, after(25), a.SendAt)
}

func TestAChannelsAlertsGoInOrderAndHoldUpNoOther(t *testing.T) {
	refused := &Alert{Channel: "dead", State: Sending, SendAt: after(60)}
	next := &Alert{Channel: "dead", State: Gathering, SendAt: noon}
	other := &Alert{Channel: "team", State: Gathering, SendAt: noon}
	assert.Equal(t, []*Alert{other}, Due([]*Alert{refused, next, other}, after(1)))
	assert.Equal(t, []*Alert{refused, other}, Due([]*Alert{refused, next, other}, after(60)))
}

func TestTriesBackOffAndEndAfterADay(t *testing.T) {
	a, now := Open("team", noon), noon
	var waits []time.Duration
	for a.State != Abandoned {
		a.Try(now)
		require.Empty(t, Due([]*Alert{a}, now.Add(SendTimeout)), "no other node takes it during the try")
		a.Tried(assert.AnError, now)
		waits, now = append(waits, a.SendAt.Sub(now)), a.SendAt
	}
	assert.Equal(t, []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second}, waits[:3])
	assert.Equal(t, 5*time.Minute, waits[100])
	assert.WithinDuration(t, noon.Add(24*time.Hour), now, 5*time.Minute)
}

func TestTheWordsCountWhatTheyLeaveOut(t *testing.T) {
	m := Compose(Open("team", noon), []schemas.AlertTotal{{On: "recovered", Count: 1, Jobs: 1}, {On: "failed", Count: 12_000, Jobs: 1000}}, []schemas.AlertItem{
		{Job: "close", On: "failed", Count: 10_000, LastAt: noon, RunID: "r1", Trigger: "nightly", Reason: "no\r\nledger\x1b"},
		{Job: "report", On: "recovered", Count: 1, LastAt: after(1)},
	})
	assert.Equal(t, "1,000 jobs failed 12,000 times; report recovered", m.Summary)
	assert.Equal(t, `close failed 10,000 times, at 2027-01-04 12:00:00 UTC (trigger nightly)
  no ledger
  belfry run show r1
report recovered, at 2027-01-04 12:00:01 UTC
and 999 more
`, details(m, 10))
}

func TestABadChannelIsRefusedWithoutQuotingItsURL(t *testing.T) {
	from, to := "belfry@example.com", []string{"ops@example.com"}
	for want, request := range map[string]resource.NewChannel{
		`kind: "sms" is not one of mail, slack, webhook`:   {Kind: "sms"},
		"url: must be a URL that starts with https:// or ": {Kind: "webhook", URL: "ftp://example.com/hunter2"},
		"url: must be a URL that starts with smtp:// or ":  {Kind: "mail", URL: "smtp://u:hunter2%@example.com", From: from, To: to},
		"url: must end after the host":                     {Kind: "mail", URL: "smtp://u:12/hunter2@example.com", From: from, To: to},
		"would send the password unencrypted":              {Kind: "mail", URL: "smtp+insecure://u:hunter2@example.com", From: from, To: to},
		"to: has 0 recipients":                             {Kind: "mail", URL: "smtp://example.com", From: from},
		"to[0]: ":                                          {Kind: "mail", URL: "smtp://example.com", From: from, To: []string{"a@example.com\r\nBcc: b@example.com"}},
		`from: "" is not a mail address`:                   {Kind: "mail", URL: "smtp://example.com", To: to},
		"slack takes no sender or recipients":              {Kind: "slack", URL: "https://example.com/hunter2", To: to},
	} {
		request.Name = "team"
		_, problems := NewChannel(request, noon)
		assert.ErrorContains(t, problems.Err(), want)
		assert.NotContains(t, problems.Error(), "hunter2")
	}
}
