package node_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/broker"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestResumeNeverReplaysAPauseAndBackfillCan(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.StartNode()
	s.Define(definition.Job{Name: "tick", Triggers: nodetest.Cron(everySecond)}, definition.Job{Name: "clock", Results: new(false), Triggers: nodetest.Cron(everySecond)})
	s.Work("tick", succeed)
	s.AwaitRuns(1, resource.RunQuery{Job: "tick"})

	_, err := s.PauseJob(t.Context(), "tick", resource.Pause{Reason: "migrating"})
	require.NoError(t, err)
	before := len(s.List(resource.RunQuery{Job: "tick"}))
	s.AwaitRuns(3, resource.RunQuery{Job: "clock", Since: time.Now().UTC().Format(time.RFC3339Nano)})
	assert.Len(t, s.List(resource.RunQuery{Job: "tick"}), before, "no run is made after the pause returns")
	why, err := s.Explain(t.Context(), "tick", resource.ExplainQuery{})
	require.NoError(t, err)
	assert.Contains(t, why[0].Sentence, "paused by tester: migrating")

	outcome, err := s.ResumeJob(t.Context(), "tick")
	require.NoError(t, err)
	runs := s.AwaitRuns(before+2, resource.RunQuery{Job: "tick"})
	requireEverySecond(t, runs)
	gap := runs[before]
	assert.Equal(t, "paused by tester: migrating", gap.Reason)
	assert.Equal(t, &resource.Gap{From: gap.ScheduledAt, To: gap.LastSlot.Add(time.Second), Slots: gap.Slots}, outcome.Passed)

	backfill := resource.Backfill{From: runs[0].ScheduledAt.Format(time.RFC3339), To: outcome.Passed.To.Format(time.RFC3339), DryRun: true}
	for _, want := range []int64{gap.Slots, gap.Slots, 0} {
		step, err := s.Backfill(t.Context(), "tick", backfill)
		require.NoError(t, err)
		assert.EqualValues(t, want, step.Created)
		assert.Equal(t, gap.Slots+int64(before), step.Total)
		backfill.DryRun = false
	}
	s.Until(func(c *assert.CollectT) {
		why, err := s.Explain(t.Context(), "tick", resource.ExplainQuery{At: gap.LastSlot.Format(time.RFC3339)})
		require.NoError(c, err)
		assert.Contains(c, why[0].Sentence, "a backfill, succeeded")
	})
}

func TestAPauseIsNeverOutrunOrUndone(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.StartNode()
	triggers := crowdOf(40, definition.Trigger{Schedule: definition.Schedule{Cron: everySecond}})
	s.Define(definition.Job{Name: "busy", Results: new(false), Triggers: triggers})
	// Each pause races two claimers that have slots to catch up on.
	for round := range 6 {
		base := time.Now().UTC().Truncate(time.Second).Add(-time.Duration(round+1) * time.Hour)
		s.Exec(`UPDATE triggers SET next_slot = ?, due_at = ?, last_slot = NULL, spec = ?`, base, base,
			fmt.Sprintf(`{"cron":"* * * * * *","misfire_after":"1d","end":%q}`, base.Add(10*time.Second).Format(time.RFC3339)))
		_, err := s.PauseJob(t.Context(), "busy", resource.Pause{})
		require.NoError(t, err)
		q := resource.RunQuery{Since: base.Format(time.RFC3339), Until: base.Add(time.Minute).Format(time.RFC3339)}
		runs := s.List(q)
		assert.Len(t, runs, 400, "every due slot was settled, once, before the pause returned")
		assert.EqualValues(t, 400, slotsOf(runs))
		_, err = s.ResumeJob(t.Context(), "busy")
		require.NoError(t, err)
	}
}

func TestApplyReportsItsDiffAndIsIdempotent(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	file := definition.File{Source: "billing", Jobs: []definition.Job{{Name: "a", Timeout: "5m", Triggers: nodetest.Cron(yearly)}, {Name: "b"}}}
	apply := func(request resource.Apply) []string {
		request.Documents = []definition.File{file}
		applied, err := s.Apply(t.Context(), request)
		require.NoError(t, err)
		var lines []string
		for _, c := range applied.Changes {
			lines = append(lines, fmt.Sprint(c.Action, " ", c.Kind, " ", c.Name, c.Fields))
		}
		return lines
	}
	created := []string{"create job a[]", "create job b[]", "create trigger main[]"}
	assert.Equal(t, created, apply(resource.Apply{DryRun: true}))
	assert.Equal(t, created, apply(resource.Apply{}))
	assert.Empty(t, apply(resource.Apply{}))

	exported, err := s.Export(t.Context(), false)
	require.NoError(t, err)
	again, err := s.Apply(t.Context(), resource.Apply{Documents: exported, Prune: true})
	require.NoError(t, err)
	assert.Equal(t, resource.Applied{Changes: []resource.Change{}, Unchanged: 3}, again)

	_, err = s.PauseJob(t.Context(), "a", resource.Pause{Reason: "emergency"})
	require.NoError(t, err)
	_, err = s.PutTrigger(t.Context(), "a", definition.Trigger{Name: "by-api", Schedule: definition.Schedule{Cron: yearly}}, always)
	require.NoError(t, err)
	file.Jobs = []definition.Job{{Name: "a", Timeout: "6m"}}
	assert.Equal(t, []string{`update job a[{timeout "5m" "6m"}]`, "keep job b[]", "keep trigger main[]"}, apply(resource.Apply{}))
	assert.Equal(t, []string{"delete job b[]", "delete trigger main[]"}, apply(resource.Apply{Prune: true}))
	j, err := s.Job(t.Context(), "a")
	require.NoError(t, err)
	assert.Equal(t, "paused by tester: emergency", j.Reason, "a deploy does not undo a pause")
	assert.Equal(t, 1, j.TriggerCount, "the API's trigger stays")
	assert.True(t, broker.IsNotFound(dial(t, s).InspectExchange("belfry.job.b")))

	trail, err := s.Audit(t.Context(), resource.AuditQuery{Job: "a"})
	require.NoError(t, err)
	assert.Equal(t, "pause", trail.Items[3].Action)
	assert.Contains(t, string(trail.Items[1].Before), `"5m"`)
}

func TestApplyIsAllOrNothing(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	_, err := s.Apply(t.Context(), resource.Apply{Documents: []definition.File{{Source: "ours", Jobs: []definition.Job{{Name: "taken"}, {Name: "live"}}}}})
	require.NoError(t, err)
	s.Start("live", resource.Start{Delay: "1h"})
	before, err := s.Export(t.Context(), true)
	require.NoError(t, err)

	with := func(source string, jobs ...definition.Job) []definition.File {
		return []definition.File{{Source: source, Jobs: append([]definition.Job{{Name: "fine"}}, jobs...)}}
	}
	for want, request := range map[string]resource.Apply{
		"documents[0].jobs[1].triggers[0].cron: ": {Documents: with("", definition.Job{Name: "x", Triggers: nodetest.Cron("61 * * * *")})},
		"has no slot in the future":               {Documents: with("", definition.Job{Name: "x", Triggers: nodetest.Cron("0 0 0 1 1 ? 2014")})},
		"job fine is defined twice":               {Documents: with("", definition.Job{Name: "fine"})},
		`belongs to source "ours"`:                {Documents: with("theirs", definition.Job{Name: "taken"})},
		"prune: needs the file to name":           {Documents: with(""), Prune: true},
		"the file defines nothing":                {Documents: []definition.File{{Source: "ours"}}, Prune: true},
		"job live has live runs":                  {Documents: with("ours"), Prune: true},
	} {
		_, err := s.Apply(t.Context(), request)
		assert.ErrorContains(t, err, want)
		assert.Less(t, nodetest.Status(t, err), 500)
	}
	after, err := s.Export(t.Context(), true)
	require.NoError(t, err)
	assert.Equal(t, before, after)

	_, err = s.Apply(t.Context(), resource.Apply{Documents: with("theirs", definition.Job{Name: "taken"}), Adopt: true})
	require.NoError(t, err)
	_, err = s.Apply(t.Context(), resource.Apply{Documents: []definition.File{{Source: "ours"}}, Prune: true, Force: true})
	require.NoError(t, err)
	assert.Equal(t, schemas.Cancelled, s.List(resource.RunQuery{Job: "live"})[0].State, "history survives a delete")
}

func TestEditingACalendarPlansItsTriggersAgain(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	calendar := definition.Calendar{Name: "shop", Weekend: []string{"none"}}
	_, err := s.PutCalendar(t.Context(), calendar, always)
	require.NoError(t, err)
	s.Define(definition.Job{Name: "open"})
	planned, err := s.PutTrigger(t.Context(), "open", definition.Trigger{Name: "main", Schedule: definition.Schedule{Cron: "0 9 1 * *", Calendar: "shop", OnHoliday: "next"}}, always)
	require.NoError(t, err)
	day := planned.Next[0].Format(time.DateOnly)

	calendar.Holidays = []string{day + " Stocktaking"}
	_, err = s.PutCalendar(t.Context(), calendar, always)
	require.NoError(t, err)
	moved, err := s.Trigger(t.Context(), resource.TriggerRef{Job: "open", Name: "main"})
	require.NoError(t, err)
	assert.Equal(t, planned.Next[0].AddDate(0, 0, 1), moved.Next[0])

	why, err := s.Explain(t.Context(), "open", resource.ExplainQuery{At: day + " 09:00"})
	require.NoError(t, err)
	assert.Contains(t, why[0].Sentence, "Stocktaking")
	findings, err := s.Doctor(t.Context())
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(findings), "the dates of calendar shop run out on "+day)
	_, err = s.DeleteCalendar(t.Context(), "shop")
	assert.Equal(t, http.StatusConflict, nodetest.Status(t, err))
}

func TestOfConcurrentConditionalPutsOneWins(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "report"})
	race := func(condition resource.Condition) (winner resource.Trigger) {
		var mu sync.Mutex
		statuses := map[int]int{}
		var puts sync.WaitGroup
		for i := range 8 {
			puts.Go(func() {
				def := nodetest.Cron(yearly)[0]
				def.Payload = json.RawMessage(fmt.Sprintf(`{"n":%d,"after":%q}`, i, condition.IfMatch))
				put, err := s.PutTrigger(t.Context(), "report", def, condition)
				mu.Lock()
				defer mu.Unlock()
				if statuses[nodetest.Status(t, err)]++; err == nil {
					winner = put
				}
			})
		}
		puts.Wait()
		assert.Equal(t, map[int]int{http.StatusOK: 1, http.StatusPreconditionFailed: 7}, statuses)
		return winner
	}
	edited := race(resource.Condition{IfMatch: race(resource.Condition{IfNoneMatch: "*"}).Version})
	same, err := s.PutTrigger(t.Context(), "report", edited.Trigger, always)
	require.NoError(t, err)
	assert.Equal(t, edited.Version, same.Version, "putting the same again changes nothing")
}

func TestMovingAJobToAnotherQueueDeliversOnce(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "mover"}, definition.Job{Name: "mover", Queue: "shared"})
	s.Await(s.Start("mover", byHand), schemas.Queued)
	awaitDepth(t, s, "belfry.queue.shared", 1)
	awaitDepth(t, s, "belfry.queue.mover", 0)
}

func TestAJobsBackfillLeavesOutPausedTriggers(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	daily := definition.Schedule{Cron: "@daily"}
	s.Define(definition.Job{Name: "report", Triggers: []definition.Trigger{{Name: "on", Schedule: daily}, {Name: "off", Schedule: daily, Paused: new(true)}}})
	for named, want := range map[string]string{"": "on", "off": "off"} {
		step, err := s.Backfill(t.Context(), "report", resource.Backfill{From: "2026-01-01", To: "2026-01-02", Trigger: named})
		require.NoError(t, err)
		require.Len(t, step.Sample, 1)
		assert.Equal(t, want, step.Sample[0].Trigger)
	}
}

func TestDeletingAJobWithDeliveredTasksInItsQueueTakesForce(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "notice", Results: new(false)}, definition.Job{Name: "unused", Results: new(false)})
	s.Await(s.Start("notice", resource.Start{}), schemas.Delivered)
	_, err := s.DeleteJob(t.Context(), "notice", false)
	require.ErrorContains(t, err, "has 1 tasks in its queue")
	_, err = s.DeleteJob(t.Context(), "notice", true)
	require.NoError(t, err)
	_, err = s.DeleteJob(t.Context(), "unused", false)
	require.NoError(t, err)
}

func TestALongPauseReasonIsRefused(t *testing.T) {
	t.Parallel()
	s := nodetest.New(t)
	s.Define(definition.Job{Name: "report", Triggers: nodetest.Cron(yearly)})
	long := resource.Pause{Reason: strings.Repeat("é", 501)}
	_, err := s.PauseJob(t.Context(), "report", long)
	require.ErrorContains(t, err, "the limit is 500")
	_, err = s.PauseTrigger(t.Context(), resource.TriggerRef{Job: "report", Name: "main"}, long)
	require.ErrorContains(t, err, "the limit is 500")
}
