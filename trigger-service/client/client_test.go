package client_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/client"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestTheClientCompilesNoneOfTheServer(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "belfry/schemas/resource")
	assert.NotRegexp(t, "gorm|cobra|mysql|amqp|trigger-service/internal", string(packages))
}

func TestPuttingTheSameTriggerAgainChangesNothing(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{})
	first := save(t, alice, mondays("mine", "09:00"))
	assert.Equal(t, "alice", first.Owner)
	assert.Equal(t, first, save(t, alice, mondays("mine", "09:00")))
	assert.Equal(t, first, save(t, alice, first.Trigger), "what was read can be put back")
	audit, err := s.Audit(t.Context(), resource.AuditQuery{Owner: "alice"})
	require.NoError(t, err)
	assert.Len(t, audit.Items, 1)
}

func TestAConditionGuardsAgainstAnotherWritersChange(t *testing.T) {
	_, alice := site(t, definition.OwnerLimits{})
	put := func(at string, condition resource.Condition) (resource.Trigger, int) {
		trigger, err := alice.PutTrigger(t.Context(), job, mondays("mine", at), condition)
		return trigger, nodetest.Status(t, err)
	}
	first, status := put("09:00", resource.Condition{IfNoneMatch: "*"})
	require.Equal(t, http.StatusOK, status)
	second, status := put("10:00", resource.Condition{IfMatch: first.Version})
	require.Equal(t, http.StatusOK, status)
	for _, stale := range []resource.Condition{{IfNoneMatch: "*"}, {IfMatch: first.Version}} {
		_, status = put("11:00", stale)
		assert.Equal(t, http.StatusPreconditionFailed, status, stale)
	}
	stored, err := alice.Trigger(t.Context(), mine)
	require.NoError(t, err)
	assert.Equal(t, second, stored)

	require.NoError(t, errOf(alice.DeleteTrigger(t.Context(), mine)))
	save(t, alice, mondays("mine", "12:00"))
	_, status = put("11:00", resource.Condition{IfMatch: first.Version})
	assert.Equal(t, http.StatusPreconditionFailed, status, "a new trigger of the same name has other versions")
}

func TestOfWritersWithTheSameVersionOneWins(t *testing.T) {
	_, alice := site(t, definition.OwnerLimits{})
	condition := resource.Condition{IfNoneMatch: "*"}
	for round := range 2 {
		results := make(chan error)
		for i := range 8 {
			go func() {
				results <- errOf(alice.PutTrigger(t.Context(), job, mondays("mine", fmt.Sprintf("1%d:0%d", round, i)), condition))
			}()
		}
		statuses := map[int]int{}
		for range 8 {
			statuses[nodetest.Status(t, <-results)]++
		}
		assert.Equal(t, map[int]int{http.StatusOK: 1, http.StatusPreconditionFailed: 7}, statuses)
		stored, err := alice.Trigger(t.Context(), mine)
		require.NoError(t, err)
		condition = resource.Condition{IfMatch: stored.Version}
	}
}

func TestADraftFiresOnlyBetweenItsStartAndItsStop(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{MinInterval: "1s"})
	def := definition.Trigger{Name: "mine", Schedule: definition.Schedule{Every: "1s"}}
	save(t, as(s, "bob"), def)
	bobFiresTwiceMore := func() {
		bobs := resource.RunQuery{Owner: "bob"}
		s.AwaitRuns(len(s.List(bobs))+2, bobs)
	}
	alices := resource.RunQuery{Owner: "alice"}

	def.Paused = new(true)
	draft := save(t, alice, def)
	assert.Equal(t, "paused", draft.State)
	assert.Empty(t, draft.Next)
	def.Paused, def.MaxRuns = nil, 1000
	assert.Equal(t, "paused", save(t, alice, def).State, "an edit does not start it")
	bobFiresTwiceMore()
	assert.Empty(t, s.List(alices))

	manual, err := alice.StartRun(t.Context(), job, resource.Start{Trigger: "mine"})
	require.NoError(t, err)
	assert.Equal(t, "alice", s.Await(manual.ID, schemas.Succeeded).Owner, "a draft can be tried out")

	require.NoError(t, errOf(alice.ResumeTrigger(t.Context(), mine)))
	s.AwaitRuns(3, resource.RunQuery{Owner: "alice", State: "succeeded"})
	require.NoError(t, errOf(alice.PauseTrigger(t.Context(), mine, resource.Pause{})))
	stopped := len(s.List(alices))
	bobFiresTwiceMore()
	history, err := alice.Runs(t.Context(), resource.RunQuery{})
	require.NoError(t, err)
	assert.Len(t, history.Items, stopped)
}

func TestAPreviewIsWhatSavingWouldGive(t *testing.T) {
	_, alice := site(t, definition.OwnerLimits{})
	preview, err := alice.Preview(t.Context(), resource.PreviewRequest{Trigger: mondays("", "09:00")})
	require.NoError(t, err)
	assert.Equal(t, time.Date(2091, 1, 1, 8, 0, 0, 0, time.UTC), preview.Next[0])
	saved := save(t, alice, mondays("mine", "09:00"))
	assert.Equal(t, saved.Next, preview.Next)
	assert.Equal(t, saved.Description, preview.Description)

	var refusal *resource.Error
	require.ErrorAs(t, errOf(alice.Preview(t.Context(), resource.PreviewRequest{Trigger: mondays("", "25:00")})), &refusal)
	assert.Equal(t, "plan.at[0]", refusal.Problems[0].Field)
}

// walk reads a list three at a time. All asks for larger pages than a test would fill.
func walk[T any](t *testing.T, name func(T) string, list func(resource.Paging) (resource.Page[T], error)) (names []string, pages int) {
	for item, err := range client.All(func(p resource.Paging) (resource.Page[T], error) {
		p.Limit = 3
		pages++
		return list(p)
	}) {
		require.NoError(t, err)
		names = append(names, name(item))
	}
	return names, pages
}

func TestPagesGiveEachItemOnceWhileTheListChanges(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{MinInterval: "0s"})
	bob := as(s, "bob")
	var triggers, runs []string
	for i := range 8 {
		triggers = append(triggers, save(t, alice, mondays(fmt.Sprint("t", i), "09:00")).Name)
		save(t, bob, mondays(fmt.Sprint("t", i), "09:00"))
		// Some are live and some finished, and half of them share one time.
		start := resource.Start{Owner: "alice", At: []string{"", "2091-01-01"}[i%2]}
		runs = append(runs, s.Start(job, start))
		s.Start(job, resource.Start{Owner: "bob"})
	}

	names, pages := walk(t, func(t resource.Trigger) string { return t.Name }, func(p resource.Paging) (resource.Page[resource.Trigger], error) {
		if p.Cursor != "" {
			save(t, alice, mondays("before-them-all", "09:00"))
		}
		return alice.Triggers(t.Context(), resource.TriggerQuery{Paging: p})
	})
	assert.Equal(t, triggers, names)
	assert.Equal(t, 3, pages)

	for c, owner := range map[*client.Client]string{alice: "", s.Client: "alice"} {
		ids, pages := walk(t, func(r resource.Run) string { return r.ID }, func(p resource.Paging) (resource.Page[resource.Run], error) {
			return c.Runs(t.Context(), resource.RunQuery{Paging: p, Owner: owner})
		})
		assert.ElementsMatch(t, runs, ids)
		assert.Equal(t, 3, pages)
	}
	assert.ErrorContains(t, errOf(alice.Runs(t.Context(), resource.RunQuery{Paging: resource.Paging{Cursor: "nonsense"}})), "cursor")
}
