package node_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

// pager is a webhook channel that checks signatures.
type pager struct {
	t      *testing.T
	secret string
	alerts chan schemas.Alert
	// down refuses every message, and silent never answers.
	down, silent atomic.Bool
}

func newPager(s *nodetest.Site, name string) *pager {
	p := &pager{t: s.T, alerts: make(chan schemas.Alert, 100)}
	server := httptest.NewUnstartedServer(p)
	made, err := s.CreateChannel(s.T.Context(), resource.NewChannel{Name: name, Kind: "webhook", URL: "http://" + server.Listener.Addr().String() + "/hunter2"})
	require.NoError(s.T, err)
	p.secret = made.Secret
	server.Start()
	s.T.Cleanup(server.Close)
	return p
}

func (p *pager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	verifier, _ := standardwebhooks.NewWebhook(p.secret)
	var alert schemas.Alert
	assert.NoError(p.t, verifier.Verify(body, r.Header))
	assert.NoError(p.t, json.Unmarshal(body, &alert))
	switch {
	case p.silent.Load():
		<-p.t.Context().Done()
	case p.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		p.alerts <- alert
	}
}

func (p *pager) next() schemas.Alert {
	p.t.Helper()
	return nodetest.Receive(p.t, p.alerts)
}

func notify(channel string, on ...string) *definition.Notify {
	return &definition.Notify{Channel: channel, On: on}
}

func giveUp(context.Context, *nodetest.Task) error { return worker.Permanent(assert.AnError) }

func alertsTo(t require.TestingT, s *nodetest.Site, channel string) []resource.Alert {
	page, err := s.Alerts(s.T.Context(), resource.AlertQuery{Channel: channel})
	require.NoError(t, err)
	return page.Items
}

func rowsIn(t require.TestingT, s *nodetest.Site, from string) (n int) {
	require.NoError(t, s.SQL.QueryRowContext(s.T.Context(), "SELECT COUNT(*) FROM "+from).Scan(&n))
	return n
}

func TestAFailureIsToldOnceAfterItsLastAttemptAndSoIsItsRecovery(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.StartNode()
	everyone, team := newPager(s, "default"), newPager(s, "team")
	s.Define(definition.Job{Name: "close", Notify: notify("team", "failed", "recovered"), Retry: &definition.Retry{Attempts: new(3), Backoff: "0s"}})
	var broken atomic.Bool
	s.Work("close", func(_ context.Context, task *nodetest.Task) error {
		if broken.Load() || task.Attempt == 1 {
			return fmt.Errorf("no ledger on attempt %d", task.Attempt)
		}
		return nil
	})
	s.Await(s.Start("close", byHand), schemas.Succeeded)
	broken.Store(true)
	failed := s.Start("close", byHand)

	for _, p := range []*pager{team, everyone} {
		alert := p.next()
		require.Equal(t, "close failed", alert.Summary)
		assert.Equal(t, failed, alert.Items[0].RunID)
		assert.Equal(t, "no ledger on attempt 3", alert.Items[0].Reason)
	}
	broken.Store(false)
	s.Await(s.Start("close", byHand), schemas.Succeeded)
	s.Await(s.Start("close", byHand), schemas.Succeeded)
	assert.Equal(t, "close recovered", team.next().Summary)
	s.Until(func(c *assert.CollectT) {
		assert.Equal(c, 3, rowsIn(c, s, "alerts WHERE state = 'sent' AND tries = 1"))
	})
	assert.Empty(t, everyone.alerts)

	broken.Store(true)
	s.Start("close", byHand)
	s.Until(func(c *assert.CollectT) { assert.Len(c, alertsTo(c, s, "team"), 3) })
	repeat := alertsTo(t, s, "team")[0]
	assert.Equal(t, repeat.CreatedAt.Add(5*time.Minute), repeat.NextTryAt, "a repeat waits")

	s.Exec("UPDATE alerts SET created_at = created_at - INTERVAL 31 DAY")
	s.StartNode()
	s.Until(func(c *assert.CollectT) {
		assert.Equal(c, 2, rowsIn(c, s, "alerts"), "only the undelivered outlast a month")
	})
	assert.Equal(t, 2, rowsIn(t, s, "alert_items"))
}

func TestAStormIsOneMessage(t *testing.T) {
	t.Parallel()
	const jobs, minutes = 60, 1440
	s := nodetest.New(t, func(c *node.Config) { c.Log = slog.New(slog.DiscardHandler) })
	everyone := newPager(s, "default")
	// This holds the alerter back, so that how long the storm lasts does not depend on the machine.
	hold, err := s.SQL.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = hold.ExecContext(t.Context(), "SELECT name FROM channels FOR UPDATE")
	require.NoError(t, err)

	file := definition.File{Jobs: []definition.Job{{Name: "often", Queue: "all", Overlap: "allow", Triggers: nodetest.Cron("* * 29 2 *")}}}
	for i := range jobs {
		file.Jobs = append(file.Jobs, definition.Job{Name: fmt.Sprint("job-", i), Queue: "all"})
	}
	_, err = s.Apply(t.Context(), resource.Apply{Documents: []definition.File{file}})
	require.NoError(t, err)
	s.Worker(worker.Config{}, func(w *worker.Worker) {
		for _, j := range file.Jobs {
			worker.Handle(w, j.Name, giveUp, worker.Queue("all"), worker.Concurrency(200))
		}
	})
	_, err = s.Backfill(t.Context(), "often", resource.Backfill{From: "2020-02-28", To: "2020-03-02"})
	require.NoError(t, err)
	for _, j := range file.Jobs[1:] {
		s.Start(j.Name, byHand)
	}
	s.Until(func(c *assert.CollectT) { assert.Equal(c, jobs+minutes, rowsIn(c, s, "incidents")) })
	require.NoError(t, hold.Rollback())

	alert := everyone.next()
	assert.Equal(t, "61 jobs failed 1,500 times", alert.Summary)
	assert.Len(t, alert.Items, schemas.MaxAlertItems)
	assert.Len(t, alertsTo(t, s, ""), 1)
}

func TestAnAlertOutlastsItsEndpointAndItsNodeAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	silent, down, team := newPager(s, "default"), newPager(s, "down"), newPager(s, "team")
	silent.silent.Store(true)
	down.down.Store(true)
	s.Define(definition.Job{Name: "close", Notify: notify("down")}, definition.Job{Name: "report", Notify: notify("team")})
	s.Work("close", giveUp)
	s.Work("report", giveUp)
	s.Start("close", byHand)
	s.Until(func(c *assert.CollectT) {
		assert.Equal(c, 1, rowsIn(c, s, "alerts WHERE channel = 'down' AND error <> ''"))
	})
	refused := alertsTo(t, s, "down")[0]
	assert.Equal(t, "sending", refused.State)
	assert.Contains(t, refused.Error, "answered 503")

	s.Start("report", byHand)
	assert.Equal(t, "report failed", team.next().Summary)

	s.Stop()
	down.down.Store(false)
	s.StartNode()
	assert.Equal(t, refused.Message.ID, down.next().ID)
}

func TestSkipsOverflowsAndExpiriesAreTold(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	everyone, skips, expiries := newPager(s, "default"), newPager(s, "skips"), newPager(s, "expiries")
	s.Define(
		definition.Job{Name: "crowded", MaxWaiting: new(1), Triggers: nodetest.Cron(everySecond)},
		definition.Job{Name: "busy", Overlap: "skip", Notify: notify("skips", "skipped"), Triggers: nodetest.Cron(everySecond)},
		definition.Job{Name: "stale", ExpireAfter: "1s", Notify: notify("expiries", "expired")},
	)
	s.Start("stale", byHand)
	assert.Equal(t, "stale expired", expiries.next().Summary)
	assert.Contains(t, skips.next().Summary, "busy skipped")
	overflow := everyone.next()
	require.Len(t, overflow.Items, 1)
	assert.Equal(t, "more than 1 runs were waiting (max_waiting)", overflow.Items[0].Reason)
}

func impatient(c *node.Config) { c.Grace = 1500 * time.Millisecond }

func TestLateAndNoWorkerAreToldOnceAnEpisode(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t, impatient)
	s.StartNode(impatient)
	newPager(s, "team")
	watched := &definition.Notify{Channel: "team", On: []string{"late", "no_worker"}, LateAfter: "1s"}
	s.Define(definition.Job{Name: "close", Notify: watched}, definition.Job{Name: "resting", Notify: watched, Paused: new(true)})
	told := func(times int) func(*assert.CollectT) {
		return func(c *assert.CollectT) {
			counts := map[string]int{}
			for _, alert := range alertsTo(c, s, "team") {
				for _, item := range alert.Message.Items {
					counts[item.Job+" "+string(item.On)] += int(item.Count)
				}
			}
			assert.Equal(c, map[string]int{"close late": times, "close no_worker": times}, counts)
		}
	}
	for episode := 1; episode <= 2; episode++ {
		run := s.Start("close", byHand)
		s.Until(told(episode))
		s.Until(func(c *assert.CollectT) { assert.Positive(c, rowsIn(c, s, "alerts WHERE state = 'sent'")) })
		stop := s.Work("close", succeed)
		s.Await(run, schemas.Succeeded)
		s.Until(func(c *assert.CollectT) { assert.Zero(c, rowsIn(c, s, "episodes")+rowsIn(c, s, "incidents")) })
		s.Until(told(episode))
		stop()
	}
}

func TestAnOutageMakesNothingLateOrUnmanned(t *testing.T) {
	t.Parallel()
	var link *testenv.Link
	s := nodetest.New(t, func(c *node.Config) {
		link = testenv.Proxy(t, c.AMQP)
		c.AMQP, c.Grace = link.URL, 3*time.Second
	})
	team := newPager(s, "team")
	s.Define(definition.Job{Name: "close", Notify: &definition.Notify{Channel: "team", On: []string{"late", "no_worker"}, LateAfter: "1s"}})
	s.Work("close", succeed)
	s.Await(s.Start("close", byHand), schemas.Succeeded)

	link.Cut()
	run := s.Start("close", byHand)
	// The outage outlasts the run's allowance and the watcher's patience, and the worker's heartbeat grows old.
	s.Exec("UPDATE workers SET alive_until = UTC_TIMESTAMP(6)")
	s.Until(func(c *assert.CollectT) {
		assert.Equal(c, 1, rowsIn(c, s, "active_runs WHERE scheduled_at < UTC_TIMESTAMP(6) - INTERVAL 8 SECOND"))
	})
	link.Restore()
	s.Await(run, schemas.Succeeded)

	s.Define(definition.Job{Name: "orphan", Notify: notify("team", "no_worker")})
	assert.Equal(t, "orphan had no worker", team.next().Summary, "it is the first alert")
}

func TestChannelsKeepTheirSecretsAndTheirJobs(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	team := newPager(s, "team")
	_, err := s.PutJob(t.Context(), definition.Job{Name: "close", Notify: notify("tean")}, always)
	assert.ErrorContains(t, err, `notify.channel: there is no channel "tean"; did you mean "team"?`)
	s.Define(definition.Job{Name: "close", Notify: notify("team")})
	_, err = s.DeleteChannel(t.Context(), "team")
	assert.ErrorContains(t, err, "job close uses it")
	_, err = s.CreateChannel(t.Context(), resource.NewChannel{Name: "team", Kind: "slack", URL: "https://chat.example.com"})
	assert.Equal(t, http.StatusConflict, nodetest.Status(t, err))

	_, err = s.TestChannel(t.Context(), "team")
	require.NoError(t, err)
	assert.Equal(t, "a test of channel team", team.next().Summary)

	team.down.Store(true)
	s.Work("close", giveUp)
	s.Start("close", byHand)
	s.Until(func(c *assert.CollectT) { assert.Equal(c, 1, rowsIn(c, s, "alerts WHERE error <> ''")) })
	for _, route := range [][2]string{{"GET", "channels"}, {"GET", "channels/team"}, {"POST", "channels/team/test"}, {"GET", "alerts"}, {"GET", "audit"}} {
		_, answer := status(t, s, s.Token, route[0], "/api/v1/"+route[1], "")
		assert.Contains(t, answer, "127.0.0.1", route)
		assert.NotContains(t, answer, "hunter2", route)
		assert.NotContains(t, answer, team.secret, route)
	}

	s.Define(definition.Job{Name: "close"})
	_, err = s.DeleteChannel(t.Context(), "team")
	require.NoError(t, err)
	assert.Equal(t, "abandoned", alertsTo(t, s, "team")[0].State)
}
