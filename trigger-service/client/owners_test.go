package client_test

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/internal/testenv"
	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
	"github.com/belfry/belfry/trigger-service/internal/nodetest"
)

func TestAnotherOwnersThingsLookTheSameBeforeAndAfterTheyAreErased(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{})
	ctx, bob := t.Context(), as(s, "bob")
	trigger := save(t, alice, mondays("mine", "09:00"))
	run := s.Start(job, resource.Start{Owner: "alice", Trigger: "mine", Key: "k", Delay: "1h"})
	ref := resource.TriggerRef{Job: job, Owner: "alice", Name: "mine"}
	type answer struct {
		Body any
		Err  error
	}
	of := func(body any, err error) answer { return answer{body, err} }
	bobIsTold := func() map[string]answer {
		return map[string]answer{
			"read":       of(bob.Trigger(ctx, ref)),
			"put":        of(bob.PutTrigger(ctx, job, trigger.Trigger, resource.Condition{IfMatch: trigger.Version})),
			"pause":      of(bob.PauseTrigger(ctx, ref, resource.Pause{CancelLive: true})),
			"resume":     of(bob.ResumeTrigger(ctx, ref)),
			"delete":     of(bob.DeleteTrigger(ctx, ref)),
			"triggers":   of(bob.Triggers(ctx, resource.TriggerQuery{Owner: "alice"})),
			"explain":    of(bob.Explain(ctx, job, resource.ExplainQuery{Owner: "alice", Trigger: "mine"})),
			"start":      of(bob.StartRun(ctx, job, resource.Start{Owner: "alice", Trigger: "mine"})),
			"start key":  of(bob.StartRun(ctx, job, resource.Start{Owner: "alice", Key: "k"})),
			"runs":       of(bob.Runs(ctx, resource.RunQuery{Owner: "alice"})),
			"all runs":   of(bob.Runs(ctx, resource.RunQuery{Job: job, Trigger: "mine"})),
			"run":        of(bob.Run(ctx, run)),
			"log":        of(bob.Log(ctx, run, "")),
			"parts":      of(bob.Parts(ctx, run, resource.PartQuery{})),
			"flow":       of(bob.Flow(ctx, run)),
			"cancel":     of(bob.CancelRun(ctx, run)),
			"cancel key": of(bob.CancelKeyed(ctx, job, resource.RunKey{Owner: "alice", Key: "k"})),
			"retry":      of(bob.RetryRun(ctx, run)),
			"erase":      of(bob.EraseOwner(ctx, "alice")),
		}
	}
	whileTheyExist := bobIsTold()
	assert.Equal(t, http.StatusNotFound, nodetest.Status(t, whileTheyExist["run"].Err))

	erased, err := s.EraseOwner(ctx, "alice")
	require.NoError(t, err)
	require.Equal(t, resource.Erasure{Triggers: 1, Runs: 1, Done: true}, erased)
	assert.Equal(t, whileTheyExist, bobIsTold())
}

func TestErasingAnOwnerLeavesNothingOfTheirsAndAllOfOthers(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{MinInterval: "0s"})
	for _, owner := range []string{"alice", "bob"} {
		save(t, as(s, owner), mondays("mine", "09:00"))
		s.Await(s.Start(job, resource.Start{Owner: owner}), schemas.Succeeded)
		s.Start(job, resource.Start{Owner: owner, Delay: "1h"})
	}
	erased, err := alice.EraseOwner(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, resource.Erasure{Triggers: 1, Runs: 2, Done: true}, erased)

	for owner, want := range map[string]int{"alice": 0, "bob": 1} {
		triggers, err := s.Triggers(t.Context(), resource.TriggerQuery{Owner: owner})
		require.NoError(t, err)
		audit, err := s.Audit(t.Context(), resource.AuditQuery{Owner: owner})
		require.NoError(t, err)
		assert.Len(t, triggers.Items, want, owner)
		assert.Len(t, s.List(resource.RunQuery{Owner: owner}), 2*want, owner)
		assert.Equal(t, owner == "bob", len(audit.Items) > 0, "audit entries of "+owner)
	}
	assert.ErrorContains(t, errOf(s.EraseOwner(t.Context(), "")), "owner: is required", "no owner does not mean every owner")
}

func TestLimitsBindAnOwnerWhoeverAsks(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{MaxTriggers: new(1)})
	for _, often := range []definition.Schedule{{Every: "59s"}, {Cron: "0,30 0 9 * * *"}, {AfterFinish: "1s"}} {
		def := definition.Trigger{Name: "mine", Owner: "alice", Schedule: often, Paused: new(true)}
		assert.ErrorContains(t, errOf(alice.PutTrigger(t.Context(), job, def, always)), "min_interval", often)
		assert.ErrorContains(t, errOf(s.PutTrigger(t.Context(), job, def, always)), "min_interval", often)
	}

	save(t, alice, mondays("mine", "09:00"))
	assert.Equal(t, http.StatusConflict, nodetest.Status(t, errOf(alice.PutTrigger(t.Context(), job, mondays("second", "09:00"), always))))
	save(t, alice, mondays("mine", "10:00"))
	save(t, as(s, "bob"), mondays("second", "09:00"))
	require.NoError(t, errOf(alice.DeleteTrigger(t.Context(), mine)))
	save(t, alice, mondays("second", "09:00"))
}

func TestAnOwnerStartsRunsNoFasterThanTheLimit(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{MinInterval: "1h"})
	ctx := t.Context()
	run, err := alice.StartRun(ctx, job, resource.Start{Key: "k", Delay: "1h"})
	require.NoError(t, err)
	again, err := alice.StartRun(ctx, job, resource.Start{Key: "k"})
	require.NoError(t, err, "repeating a key starts nothing")
	assert.Equal(t, run.ID, again.ID)

	tooSoon := func(err error) {
		t.Helper()
		assert.Equal(t, http.StatusTooManyRequests, nodetest.Status(t, err))
	}
	tooSoon(errOf(alice.StartRun(ctx, job, resource.Start{})))
	tooSoon(errOf(s.StartRun(ctx, job, resource.Start{Owner: "alice"})))
	require.NoError(t, errOf(alice.CancelRun(ctx, run.ID)))
	s.Await(run.ID, schemas.Cancelled)
	tooSoon(errOf(alice.RetryRun(ctx, run.ID)))
	require.NoError(t, errOf(alice.EraseOwner(ctx, "")))
	tooSoon(errOf(alice.StartRun(ctx, job, resource.Start{})))
	assert.NoError(t, errOf(as(s, "bob").StartRun(ctx, job, resource.Start{})))
}

func TestStoppingAndStartingATriggerFiresItNoSooner(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{MinInterval: "1h"})
	def := definition.Trigger{Name: "mine", Schedule: definition.Schedule{AfterFinish: "1h"}}
	save(t, alice, def)
	first := s.AwaitRuns(1, resource.RunQuery{State: "succeeded"})[0]
	require.NoError(t, errOf(alice.PauseTrigger(t.Context(), mine, resource.Pause{})))
	require.NoError(t, errOf(alice.ResumeTrigger(t.Context(), mine)))
	s.Until(func(c *assert.CollectT) {
		trigger, err := alice.Trigger(t.Context(), mine)
		require.NoError(c, err)
		require.NotEmpty(c, trigger.Next)
		assert.GreaterOrEqual(c, trigger.Next[0].Sub(first.ScheduledAt), time.Hour)
	})
	assert.Len(t, s.List(resource.RunQuery{}), 1)
}

func TestABackendMintsOnlyShortLivedOwnerTokensWithinItsOwnJobs(t *testing.T) {
	s, alice := site(t, definition.OwnerLimits{})
	s.Define(definition.Job{Name: "payroll"})
	backend := s.As(resource.NewToken{Name: "backend", Role: resource.Operator, Jobs: job})
	minted, err := backend.CreateToken(t.Context(), resource.NewToken{Role: resource.Operator, Owner: "bob", ExpiresIn: "15m"})
	require.NoError(t, err)
	assert.Equal(t, http.StatusNotFound, nodetest.Status(t, errOf(s.ClientFor(minted.Secret).StartRun(t.Context(), "payroll", resource.Start{}))))

	for _, err := range []error{
		errOf(backend.CreateToken(t.Context(), resource.NewToken{Name: "lasting", Role: resource.Viewer, Owner: "bob"})),
		errOf(backend.CreateToken(t.Context(), resource.NewToken{Role: resource.Viewer, Owner: "bob", ExpiresIn: "25h"})),
		errOf(backend.CreateToken(t.Context(), resource.NewToken{Role: resource.Viewer, Owner: "bob", ExpiresIn: "1m", Jobs: "*"})),
		errOf(alice.CreateToken(t.Context(), resource.NewToken{Role: resource.Viewer, Owner: "alice", ExpiresIn: "1m"})),
	} {
		assert.Equal(t, http.StatusForbidden, nodetest.Status(t, err))
	}
}

func TestAnOwnersTokenWorksOnTheCommandLine(t *testing.T) {
	s, _ := site(t, definition.OwnerLimits{})
	save(t, as(s, "bob"), mondays("bobs", "09:00"))
	belfry := func(token, line string, more ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), testenv.Binary(t, "trigger-service/cmd/belfry"), append(strings.Fields(line), more...)...)
		cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "BELFRY_SERVER=" + s.URL, "BELFRY_TOKEN=" + token}, t.Output()
		out, err := cmd.Output()
		return strings.TrimSpace(string(out)), err
	}
	alice, err := belfry(s.Token, "token create alices --role operator --owner alice")
	require.NoError(t, err)
	require.NoError(t, errOf(belfry(alice, "trigger create report mine --cron", "0 9 * * mon")))
	for _, line := range []string{
		"trigger edit report mine --tz Europe/Berlin", "trigger pause report mine", "trigger resume report mine",
		"trigger show report mine", "job run report --trigger mine --wait", "run list",
	} {
		assert.NoError(t, errOf(belfry(alice, line)), line)
	}
	for _, line := range []string{"job pause report", "job edit report --timeout 1s", "trigger pause report bobs --owner bob"} {
		assert.Error(t, errOf(belfry(alice, line)), line)
	}

	listed, err := belfry(alice, "trigger list --json")
	require.NoError(t, err)
	var triggers []resource.Trigger
	require.NoError(t, json.Unmarshal([]byte(listed), &triggers))
	require.Len(t, triggers, 1)
	assert.Equal(t, []string{"alice", "0 9 * * mon", "Europe/Berlin"}, []string{triggers[0].Owner, triggers[0].Cron, triggers[0].Timezone})
	assert.NoError(t, errOf(belfry(alice, "trigger delete report mine --yes")))
}
