package console_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/node"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
	worker "github.com/belfry/belfry/worker-kit"
)

func (r reader) awaitText(path string, texts ...string) {
	r.T.Helper()
	r.Until(func(c *assert.CollectT) {
		page := r.read(path).text()
		for _, text := range texts {
			assert.Contains(c, page, text)
		}
	})
}

func TestWhatUsersWroteStaysText(t *testing.T) {
	t.Parallel()
	const markup = `'"></textarea></title><marquee onstart=alert(1)>`
	in := func(place string) string { return markup + place }
	quoted := func(place string) []byte { return wire.MustMarshal(map[string]string{"k": in(place)}) }
	s := nodetest.New(t)
	_, err := s.Apply(t.Context(), resource.Apply{Documents: []definition.File{{
		Source:    in("source"),
		Calendars: []definition.Calendar{{Name: "days", Description: in("calendar"), Holidays: []string{"2099-01-01 " + in("holiday")}}},
		Jobs:      []definition.Job{{Name: "report", Description: in("description"), Payload: quoted("payload")}},
	}}})
	require.NoError(t, err)
	own(s, "report", in("owner"), "main")
	s.Work("report", func(_ context.Context, task *nodetest.Task) error {
		task.Log().Info(in("log"))
		task.Progress(1, 2, in("progress"))
		return worker.Permanent(errors.New(in("error")))
	})
	id := s.Start("report", resource.Start{Owner: in("owner"), Trigger: "main", Key: in("key")})
	s.Await(id, schemas.Failed)
	admin(s).awaitText("/runs/"+id, in("log"), in("progress"))
	admin(s).change("/jobs/report/pause", "reason", in("reason"))

	pages := admin(s).crawl("/")
	pages["a search"] = admin(s).read("/jobs?search=" + url.QueryEscape(markup))
	pages["a refused form"] = admin(s).post("/new-job", "name", in("name"), "payload", markup, "schedule", markup)
	pages["a missing job"] = admin(s).send(http.MethodGet, "/jobs/"+url.PathEscape(markup), "")
	var said strings.Builder
	for path, page := range pages {
		assert.NotContains(t, page.html, "<marquee", path)
		said.WriteString(page.text())
	}
	for _, place := range []string{"source", "calendar", "holiday", "description", "payload", "owner", "log", "progress", "error", "key", "reason"} {
		assert.True(t, strings.Contains(said.String(), "<marquee onstart=alert(1)>"+place), "no page shows the %s", place)
	}
}

func TestTheOverviewPutsWhatNeedsAttentionFirst(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	r := admin(s)
	assert.Contains(t, r.read("/").text(), "No jobs yet")

	crowd := definition.Job{Name: "fine"}
	at := time.Now().UTC().Add(3 * time.Hour)
	for i := range 7 {
		crowd.Triggers = append(crowd.Triggers, definition.Trigger{Name: fmt.Sprint("t", i), Schedule: definition.Schedule{Cron: at.Format("4 15 * * *")}})
	}
	s.Define(crowd, definition.Job{Name: "broken"}, definition.Job{Name: "deserted"})
	s.Work("fine", succeed)
	stop := s.Work("broken", failWith(assert.AnError))
	s.Start("fine", byHand)
	s.Start("broken", byHand)
	s.Await(s.Start("deserted", byHand), schemas.Queued)
	s.Exec("UPDATE active_runs SET check_at = check_at - INTERVAL 330 SECOND WHERE queue = 'deserted'")
	r.awaitText("/", "Failing 1 job broken 1 failed", "Late 1 job deserted by 5 min", "No worker 1 job deserted", "Dead letters 1 job broken 1",
		"1 succeeded 1 failed 0 other", at.Format("Mon 15:04")+" 7 runs led by fine")

	team := reader{s, secretOf(s, resource.NewToken{Name: "team", Role: viewer, Jobs: "fine"})}.read("/").text()
	assert.Contains(t, team, "1 succeeded 0 failed")
	assert.NotRegexp(t, "broken|deserted", team)

	stop()
	s.Work("broken", succeed)
	s.Start("broken", byHand)
	r.awaitText("/", "Failing All clear", "Dead letters 1 job")
}

func TestAJobShowsItsQueueItsZoneAndItsFile(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t, func(c *node.Config) { c.ManagementURL = "https://mq.example.com/" })
	_, err := s.Apply(t.Context(), resource.Apply{Documents: []definition.File{{Source: "billing", Jobs: []definition.Job{{
		Name: "report", Triggers: []definition.Trigger{{Name: "main", Schedule: definition.Schedule{At: "2099-03-02 09:00", Timezone: "Asia/Tokyo"}}},
	}}}}})
	require.NoError(t, err)
	s.Start("report", byHand)
	admin(s).awaitText("/jobs", "1 ready 0 consumers", "no worker")

	page := admin(s).read("/jobs/report", "Cookie", "belfry_zone=America/New_York")
	assert.Regexp(t, `1 Mar 2099, 19:00 in [\d,]+ days · Mon 09:00 Asia/Tokyo`, page.text())
	host := s.AMQP[strings.LastIndex(s.AMQP, "/")+1:]
	assert.Contains(t, page.html, `"https://mq.example.com/#/queues/`+host+`/belfry.queue.report"`)
	assert.Contains(t, page.html, `"https://mq.example.com/#/exchanges/`+host+`/belfry.job.report"`)
	assert.Contains(t, admin(s).read("/jobs/report/edit").text(), "The file with source “billing” defines this job.")
	assert.Contains(t, admin(s).read("/jobs/report/triggers/main/edit").text(), "A definition file keeps this trigger.")
}

func TestTheListOfJobsStopsCountingTriggersAtAThousand(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	for _, n := range []int{999, 1000} {
		j := definition.Job{Name: fmt.Sprint("has", n), Queue: "shared"}
		for i := range n {
			j.Triggers = append(j.Triggers, definition.Trigger{Name: fmt.Sprint("t", i), Schedule: definition.Schedule{At: "2099-01-01"}})
		}
		s.Define(j)
	}
	assert.Regexp(t, `has1000 no worker – 1,000\+ triggers .* has999 no worker in [\d,]+ days 999 triggers`, admin(s).read("/jobs").text())
}

var versionInput = regexp.MustCompile(`name="version" value="(\w+)"`)

func TestForms(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	r := admin(s)
	s.Define(definition.Job{Name: "report", Lead: "5s", Paused: new(true), Retry: &definition.Retry{Attempts: new(2)}, Triggers: nodetest.Cron(yearly)})

	t.Run("a refused form keeps what was typed, with each problem beside its field", func(t *testing.T) {
		a := r.post("/new-job", "name", "fresh", "description", "Typed with care", "timeout", "soon", "unscheduled", "")
		assert.Equal(t, http.StatusUnprocessableEntity, a.status)
		assert.Contains(t, a.html, `value="Typed with care"`)
		assert.Regexp(t, `<input aria-invalid="true" name="timeout" value="soon"[^>]*>\s*<small class="problem">`, a.html)
		assert.Contains(t, r.post("/new-job", "name", "fresh", "payload", "{", "retry.attempts", "0").text(), "Is not a whole number from 1 up.")
		assert.Contains(t, r.post("/new-job", "name", "report", "unscheduled", "").text(), "Job report already exists.")
	})

	t.Run("an edit keeps what the form does not show, and never overwrites another", func(t *testing.T) {
		version := versionInput.FindStringSubmatch(r.read("/jobs/report/edit").html)[1]
		r.change("/jobs/report/edit", "version", version, "retry.attempts", "7", "payload", `{"n": 12345678901234567890}`)
		assert.Equal(t, http.StatusPreconditionFailed, r.post("/jobs/report/edit", "version", version).status)
		j, err := s.Job(t.Context(), "report")
		require.NoError(t, err)
		assert.Equal(t, []any{7, "5s", "paused", 1, `{"n":12345678901234567890}`}, []any{*j.Retry.Attempts, j.Lead, j.State, j.TriggerCount, string(j.Payload)})
		assert.Contains(t, r.read("/audit?job=report").text(), `retry {"attempts":2} {"attempts":7}`)
	})

	t.Run("a backfill is previewed, made, and explained", func(t *testing.T) {
		span := []string{"from", "2020-01-01", "to", "2023-01-01"}
		assert.Contains(t, r.post("/jobs/report/backfill", span...).text(), "A backfill would make 3 runs")
		assert.Empty(t, s.List(resource.RunQuery{}))
		r.change("/jobs/report/backfill", append(span, "start", "")...)
		runs := s.List(resource.RunQuery{})
		require.Len(t, runs, 3)
		assert.Contains(t, r.read("/jobs/report/explain?at=2021-01-01").html, "/runs/"+runs[1].ID)
	})

	t.Run("an owner makes a trigger of their own", func(t *testing.T) {
		bob := reader{s, secretOf(s, resource.NewToken{Name: "bob", Role: operator, Owner: "bob"})}
		page := bob.change("/new-trigger", "job", "report", "name", "weekly", "owner", "alice", "schedule", `{"plan":{"every":"week","on":["mon"],"at":["09:00"]}}`)
		assert.Equal(t, "/jobs/report/triggers/weekly?owner=bob", page)
		assert.Contains(t, bob.read(page).text(), "Monday at 09:00")
	})

	t.Run("a new token is shown once", func(t *testing.T) {
		secret := regexp.MustCompile(`bfy_\w+`).FindString(r.post("/tokens", "name", "deploy", "role", "viewer").html)
		reader{s, secret}.read("/jobs")
		assert.NotContains(t, r.read("/tokens").html, secret)
	})
}

func TestARunShowsItsAttemptsPartsAndFlow(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "first", Retry: &definition.Retry{Backoff: "0s"}})
	s.Define(definition.Job{Name: "second", After: []string{"first"}, Shards: []byte("3")})
	s.Define(definition.Job{Name: "third", After: []string{"second"}})
	s.Work("first", func(_ context.Context, task *nodetest.Task) error {
		if task.Attempt == 1 {
			return errors.New("not yet")
		}
		return task.SetOutput("42 rows")
	})
	id := s.Start("first", byHand)
	s.Await(id, schemas.Succeeded)
	sharded := s.AwaitRuns(1, resource.RunQuery{Job: "second"})[0].ID

	page := admin(s).read("/runs/" + id)
	assert.Regexp(t, `Attempt 1 .* not yet Attempt 2 .* Output "42 rows"`, page.text())
	assert.NotContains(t, page.text(), "Attempt 3")
	assert.Contains(t, page.text(), "third awaits its parents")
	assert.Contains(t, page.html, `href="/runs/`+sharded+`"`)
	assert.Equal(t, 2, strings.Count(page.html, `class="edge"`))

	admin(s).awaitText("/runs/"+sharded, "3 parts · shards 3 queued", "shard 2 queued", `Input from first "42 rows"`)
	admin(s).change("/runs/" + sharded + "/cancel")
	admin(s).awaitText("/runs/"+sharded, "cancelled by tester")
}
