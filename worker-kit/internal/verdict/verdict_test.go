package verdict_test

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/worker-kit/internal/attempt"
	"github.com/belfry/belfry/worker-kit/internal/verdict"
)

var (
	noon   = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	moment = verdict.Moment{Now: noon}
)

type edit = func(*schemas.Task)

func task(edits ...edit) *schemas.Task {
	t := &schemas.Task{
		Copy: schemas.Copy{RunID: "r", Epoch: 2, Hop: 7}, Job: "j", Attempt: 1,
		Retry: schemas.Retry{Attempts: 5, BackoffMS: 10_000, MaxBackoffMS: 60_000},
	}
	for _, e := range edits {
		if e != nil {
			e(t)
		}
	}
	return t
}

// want is a verdict in brief. next edits the task into its next hop.
type want struct {
	state  schemas.State
	delay  time.Duration
	reason string
	next   edit
}

func same(*schemas.Task) {}

func (w want) check(t *testing.T, before *schemas.Task, v verdict.Verdict) {
	t.Helper()
	assert.Equal(t, w.state, v.Report.State)
	assert.Equal(t, w.delay, v.Delay)
	assert.Equal(t, w.delay.Milliseconds(), v.Report.DelayMS)
	assert.Equal(t, w.reason == "", v.Report.Error == "", v.Report.Error)
	assert.Contains(t, v.Report.Error, w.reason)
	if w.state != "" {
		assert.Equal(t, before.Copy, v.Report.Copy, "the report is about the old copy")
		assert.Equal(t, before.Attempt, v.Report.Attempt)
	}
	if w.next == nil {
		assert.Nil(t, v.Next)
		return
	}
	next := *before
	next.Hop++
	w.next(&next)
	assert.Equal(t, &next, v.Next)
	assert.Equal(t, next.Attempt, v.Report.NextAttempt)
}

func TestSettle(t *testing.T) {
	failed := attempt.Outcome{Kind: attempt.Failed, Text: "boom"}
	succeeded := attempt.Outcome{Kind: attempt.Succeeded}
	snooze := func(d time.Duration) attempt.Outcome { return attempt.Outcome{Kind: attempt.Snoozed, Delay: d} }
	onAttempt := func(n int) edit { return func(t *schemas.Task) { t.Attempt = n } }
	nextAttempt := func(t *schemas.Task) { t.Attempt++ }
	for name, c := range map[string]struct {
		task edit
		out  attempt.Outcome
		why  verdict.Interrupt
		want want
	}{
		"success":                  {out: succeeded, want: want{state: schemas.Succeeded}},
		"success despite a cancel": {out: succeeded, why: verdict.Cancel, want: want{state: schemas.Succeeded}},
		"success despite a loss":   {out: succeeded, why: verdict.Lost, want: want{state: schemas.Succeeded}},
		"a stopped copy is silent": {out: succeeded, why: verdict.Stop},
		"a lost copy is silent":    {out: failed, why: verdict.Lost},
		"cancelled":                {out: failed, why: verdict.Cancel, want: want{state: schemas.Cancelled}},
		"handed back at the last":  {task: onAttempt(5), out: failed, why: verdict.HandBack, want: want{state: schemas.Queued, next: same}},
		"first failure":            {out: failed, want: want{schemas.Retrying, 10 * time.Second, "boom", nextAttempt}},
		"backoff doubles":          {task: onAttempt(3), out: failed, want: want{schemas.Retrying, 40 * time.Second, "boom", nextAttempt}},
		"backoff has a ceiling":    {task: onAttempt(4), out: failed, want: want{schemas.Retrying, time.Minute, "boom", nextAttempt}},
		"backoff cannot overflow": {
			task: func(t *schemas.Task) { t.Attempt, t.Retry.Attempts = math.MaxInt32-1, math.MaxInt32 },
			out:  failed, want: want{schemas.Retrying, time.Minute, "boom", nextAttempt},
		},
		"no backoff":         {task: func(t *schemas.Task) { t.Retry.BackoffMS = 0 }, out: failed, want: want{schemas.Queued, 0, "boom", nextAttempt}},
		"last attempt":       {task: onAttempt(5), out: failed, want: want{state: schemas.Failed, reason: "boom"}},
		"no retry policy":    {task: func(t *schemas.Task) { t.Retry = schemas.Retry{} }, out: failed, want: want{state: schemas.Failed, reason: "boom"}},
		"permanent":          {out: attempt.Outcome{Kind: attempt.GaveUp, Text: "never"}, want: want{state: schemas.Failed, reason: "never"}},
		"snooze at the last": {task: onAttempt(5), out: snooze(time.Minute), want: want{schemas.Retrying, time.Minute, "", same}},
		"a negative snooze":  {out: snooze(-time.Second), want: want{state: schemas.Queued, next: same}},
		"a snooze rounds up": {out: snooze(1), want: want{schemas.Retrying, time.Millisecond, "", same}},
		"a snooze beyond the tiers": {
			out: snooze(48 * time.Hour), want: want{schemas.Retrying, 48 * time.Hour, "", func(t *schemas.Task) { t.NotBefore = noon.Add(48 * time.Hour) }},
		},
		"a started run neither expires nor is held": {
			task: func(t *schemas.Task) { t.ExpiresAt, t.HoldMS, t.Deferrals = noon, 2000, 3 }, out: snooze(time.Second),
			want: want{schemas.Retrying, time.Second, "", func(t *schemas.Task) { t.ExpiresAt, t.HoldMS, t.Deferrals = time.Time{}, 0, 0 }},
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := verdict.Settle(task(c.task), c.out, c.why, moment)
			c.want.check(t, task(c.task), v)
			assert.Equal(t, c.why == verdict.Lost && c.want.state == "", v.Abandon)
		})
	}
}

func TestJitterOnlyAdds(t *testing.T) {
	v := verdict.Settle(task(), attempt.Outcome{Kind: attempt.Failed}, verdict.None, verdict.Moment{Now: noon, Chance: 0.5})
	assert.Equal(t, 10500*time.Millisecond, v.Delay)
}

func TestAdmit(t *testing.T) {
	plain, crashed := verdict.Arrival{Handled: true}, verdict.Arrival{Handled: true, Crashed: true}
	stale := func(t *schemas.Task) { t.ExpiresAt = noon.Add(-time.Second) }
	crashes := func(n, attempts int) edit { return func(t *schemas.Task) { t.Crashes, t.Retry.Attempts = n, attempts } }
	deferred := func(n int) edit { return func(t *schemas.Task) { t.Deferrals = n } }
	charged := want{schemas.Retrying, schemas.DelayUnit, "worker was lost", func(t *schemas.Task) { t.Crashes++ }}
	for name, c := range map[string]struct {
		task    edit
		arrival verdict.Arrival
		want    want
	}{
		"an ordinary task starts":          {arrival: plain},
		"a cancel comes before a crash":    {arrival: verdict.Arrival{Cancelled: true, Crashed: true}, want: want{state: schemas.Cancelled}},
		"a crash is charged":               {arrival: crashed, want: charged},
		"one attempt survives one crash":   {task: crashes(0, 1), arrival: crashed, want: charged},
		"a last chance starts":             {task: crashes(2, 3), arrival: plain},
		"a last chance crashed":            {task: crashes(2, 3), arrival: crashed, want: want{state: schemas.Failed, reason: "lost 3 times"}},
		"a node counted the last crash":    {task: crashes(3, 3), arrival: plain, want: want{state: schemas.Failed, reason: "lost 3 times"}},
		"expired":                          {task: stale, arrival: plain, want: want{state: schemas.Expired}},
		"not expired until after its time": {task: func(t *schemas.Task) { t.ExpiresAt = noon }, arrival: plain},
		"a retry does not expire":          {task: func(t *schemas.Task) { stale(t); t.Attempt = 2 }, arrival: plain},
		"a crashed run does not expire":    {task: func(t *schemas.Task) { stale(t); t.Crashes = 1 }, arrival: plain},
		"a run begun here does not expire": {task: stale, arrival: verdict.Arrival{Handled: true, Started: true}},
		"no handler":                       {task: deferred(2), want: want{schemas.Retrying, time.Second, "", deferred(3)}},
		"no handler for long":              {task: deferred(59), want: want{schemas.Retrying, 30 * time.Second, "", deferred(60)}},
		"no handler for too long":          {task: deferred(60), want: want{state: schemas.Failed, reason: `handler for the job "j"`}},
		"parked again": {
			task: func(t *schemas.Task) { t.NotBefore = noon.Add(24 * time.Hour) }, arrival: plain,
			want: want{schemas.Retrying, 24 * time.Hour, "", same},
		},
		"parked for the last time": {
			task: func(t *schemas.Task) { t.NotBefore = noon.Add(time.Hour) }, arrival: plain,
			want: want{schemas.Retrying, time.Hour, "", func(t *schemas.Task) { t.NotBefore = time.Time{} }},
		},
	} {
		t.Run(name, func(t *testing.T) {
			v, start := verdict.Admit(task(c.task), c.arrival, moment)
			assert.Equal(t, c.want.state == "", start)
			c.want.check(t, task(c.task), v)
		})
	}
}

func TestHold(t *testing.T) {
	for _, c := range []struct{ in, lead, want time.Duration }{
		{in: time.Second, lead: 2 * time.Second, want: time.Second},
		{in: time.Hour, lead: 2 * time.Second, want: 2 * time.Second},
		{in: -time.Second, lead: 2 * time.Second},
		{in: time.Second},
	} {
		assert.Equal(t, c.want, verdict.Hold(&schemas.Task{ScheduledAt: noon.Add(c.in), HoldMS: c.lead.Milliseconds()}, noon))
	}
}

func TestRewriteChangesOnlyAWorkersFields(t *testing.T) {
	body := []byte(`{"run_id":"r","job":"j","hold_ms":5,"attempt":1,"new \"one\"":{"b": 1.0},"payload":[ 1e400 ]}`)
	var next schemas.Task
	require.NoError(t, verdict.Decode("", body, &next))
	next.Hop, next.Attempt, next.HoldMS, next.NotBefore = 1, 2, 0, noon
	rewritten, err := verdict.Rewrite(body, next)
	require.NoError(t, err)
	assert.True(t, json.Valid(rewritten))
	assert.Equal(t, `{"attempt":2,"hop":1,"job":"j","new \"one\"":{"b": 1.0},"not_before":"2027-01-04T12:00:00Z","payload":[ 1e400 ],"run_id":"r"}`,
		string(rewritten))
}
