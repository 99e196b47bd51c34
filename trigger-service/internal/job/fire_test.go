package job_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// at is a time of day on 5 January 2026.
func at(clock string) time.Time {
	t, err := time.Parse(time.DateTime, "2026-01-05 "+clock)
	if err != nil {
		panic(err)
	}
	return t
}

func newJob(t require.TestingT, def definition.Job) *job.Job {
	def.Name = "job"
	j, problems := job.Compile(def)
	require.Empty(t, problems)
	j.ID = 1
	return j
}

func cron(expression string) definition.Trigger {
	return definition.Trigger{Schedule: definition.Schedule{Cron: expression}}
}

// newTrigger plans a trigger as a change to past, if there is one.
func newTrigger(t require.TestingT, j *job.Job, def definition.Trigger, past *job.Trigger, now time.Time) *job.Trigger {
	def.Name = "main"
	trigger, problems := job.CompileTrigger(j, def, nil, job.Timings{})
	require.Empty(t, problems)
	trigger.ID = 77
	trigger.Plan(j, past, now)
	return trigger
}

// claim fires for as long as the trigger is due, as a node does.
func claim(j *job.Job, t *job.Trigger, now time.Time) (runs []*job.Run) {
	for !t.DueAt.IsZero() && !t.DueAt.After(now) {
		runs = append(runs, t.Fire(j, now)...)
	}
	return runs
}

func summary(runs []*job.Run) (lines []string) {
	for _, r := range runs {
		line := r.ScheduledAt().Format(time.TimeOnly)
		if r.State == schemas.Skipped {
			line = fmt.Sprintf("%s skipped %d", line, max(r.Slots, 1))
		}
		lines = append(lines, line)
	}
	return lines
}

func TestMisfirePolicies(t *testing.T) {
	for _, c := range []struct {
		cron, misfire, back string
		want                []string
		next                string
	}{
		{"* * * * *", "once", "10:21:30", []string{"08:30:00 skipped 111", "10:21:00"}, "10:22:00"},
		{"* * * * *", "skip", "10:21:30", []string{"08:30:00 skipped 111", "10:21:00"}, "10:22:00"},
		{"*/10 * * * *", "skip", "10:21:30", []string{"08:30:00 skipped 12"}, "10:30:00"},
		{"*/10 * * * *", "once", "08:35:00", []string{"08:30:00"}, "08:40:00"},
		{"*/10 * * * *", "skip", "08:35:00", []string{"08:30:00 skipped 1"}, "08:40:00"},
		{"*/10 * * * *", "skip", "08:31:00", []string{"08:30:00"}, "08:40:00"},
		{"*/10 * * * *", "all", "08:55:00", []string{"08:30:00", "08:40:00", "08:50:00"}, "09:00:00"},
		{"*/15 * * * * *", "skip", "08:30:40", []string{"08:30:00", "08:30:15", "08:30:30"}, "08:30:45"},
	} {
		j, def := newJob(t, definition.Job{}), cron(c.cron)
		def.Misfire = c.misfire
		trigger := newTrigger(t, j, def, nil, at("08:29:59"))
		assert.Equal(t, c.want, summary(claim(j, trigger, at(c.back))), "%+v", c)
		assert.Equal(t, at(c.next), trigger.NextSlot, "%+v", c)
	}
}

func TestCatchingUpIsBounded(t *testing.T) {
	j, def := newJob(t, definition.Job{}), cron("* * * * * *")
	def.Misfire = "all"
	start := at("00:00:00")
	runs := claim(j, newTrigger(t, j, def, nil, start), start.AddDate(1, 0, 0))
	require.Len(t, runs, 1+job.MaxCatchUp)
	assert.EqualValues(t, 365*24*3600-job.MaxCatchUp, runs[0].Slots)
	assert.Equal(t, runs[0].LastSlot.Add(time.Second), runs[1].ScheduledAt())
	assert.True(t, runs[1].Patient())
}

func TestAClockThatJumpsForwardAndBackFiresNoSlotTwice(t *testing.T) {
	j := newJob(t, definition.Job{})
	trigger := newTrigger(t, j, cron("* * * * *"), nil, at("15:00:10"))
	assert.Equal(t, []string{"15:01:00 skipped 119", "17:00:00"}, summary(claim(j, trigger, at("17:00:10"))), "no burst")
	assert.Empty(t, claim(j, trigger, at("15:01:00")))
	assert.Equal(t, at("17:01:00"), newTrigger(t, j, cron("*/1 * * * *"), trigger, at("15:01:00")).NextSlot, "not even after an edit")
}

func TestResumeRunsNothingForThePause(t *testing.T) {
	j := newJob(t, definition.Job{})
	trigger := newTrigger(t, j, cron("*/5 * * * * ?"), nil, at("12:00:01"))
	trigger.Pause = &job.Pause{By: "ops", Reason: "upgrade"}
	assert.Empty(t, claim(j, trigger, at("12:00:12")))
	settled := trigger.Settle(j, at("12:00:21"))
	assert.Equal(t, []string{"12:00:05 skipped 4"}, summary(settled))
	assert.Equal(t, "paused by ops: upgrade", settled[0].Reason)
	assert.Equal(t, at("12:00:25"), newTrigger(t, j, cron("*/5 * * * * ?"), trigger, at("12:00:21")).DueAt)
}

func TestAnEditSettlesWhatIsDueAndReachesNoFurtherBack(t *testing.T) {
	j := newJob(t, definition.Job{})
	trigger := newTrigger(t, j, cron("0 12 * * *"), nil, at("11:00:00"))
	assert.Equal(t, []string{"12:00:00"}, summary(trigger.Settle(j, at("12:00:00"))))
	edited := newTrigger(t, j, cron("0 3 * * *"), trigger, at("12:00:00"))
	assert.Equal(t, at("03:00:00").AddDate(0, 0, 1), edited.DueAt)
}

func TestMaxRunsFinishesATriggerUntilItIsRaised(t *testing.T) {
	j, def := newJob(t, definition.Job{}), cron("*/10 * * * * *")
	def.MaxRuns = 2
	trigger := newTrigger(t, j, def, nil, at("12:00:01"))
	assert.Len(t, trigger.Coming(5), 2)
	assert.Len(t, claim(j, trigger, at("12:00:55")), 2)
	assert.Equal(t, job.TriggerFinished, trigger.State(j))
	def.MaxRuns = 3
	assert.Equal(t, []time.Time{at("13:00:10")}, newTrigger(t, j, def, trigger, at("13:00:00")).Coming(5))
}

func TestJitterDelaysTheClaimAndLeadAdvancesIt(t *testing.T) {
	j, def := newJob(t, definition.Job{Lead: "2s"}), cron("0 * * * *")
	trigger := newTrigger(t, j, def, nil, at("12:30:00"))
	assert.Equal(t, at("12:59:58"), trigger.DueAt)
	run := claim(j, trigger, at("12:59:58"))[0]
	assert.EqualValues(t, 2000, run.Task(j, at("12:59:58")).HoldMS)

	def.Jitter = "30m"
	trigger = newTrigger(t, j, def, nil, at("12:30:00"))
	due := trigger.DueAt
	assert.WithinRange(t, due, at("13:00:01"), at("13:30:00"))
	assert.Equal(t, []string{"13:00:00"}, summary(claim(j, trigger, due)), "jitter is not a misfire")
}

func TestAfterFinishWaitsForItsOwnRunThroughEdits(t *testing.T) {
	j, def := newJob(t, definition.Job{}), definition.Trigger{Schedule: definition.Schedule{AfterFinish: "5m"}}
	trigger := newTrigger(t, j, def, nil, at("12:00:00"))
	run := claim(j, trigger, at("12:00:01"))[0]
	def.AfterFinish = "10m"
	trigger = newTrigger(t, j, def, trigger, at("12:01:00"))
	assert.Equal(t, job.TriggerActive, trigger.State(j))
	assert.False(t, trigger.Follow(j, job.Manual(j, job.Start{Trigger: trigger}, at("12:02:00"))))
	run.Cancel("enough", at("12:03:00"))
	assert.True(t, trigger.Follow(j, run))
	assert.Equal(t, at("12:13:00"), trigger.DueAt)
}

func TestIDsSortByTimeAndSurviveText(t *testing.T) {
	early, late := job.SlotID(1<<62-1, at("12:00:00")), job.SlotID(1, at("12:00:00.001"))
	assert.Negative(t, early.Compare(late))
	assert.Less(t, early.String(), late.String())
	assert.NotEqual(t, early, job.BackfillID(1<<62-1, at("12:00:00")))
	assert.Equal(t, at("12:00:00.001"), late.Time())
	parsed, err := job.ParseID(early.String())
	require.NoError(t, err)
	assert.Equal(t, early, parsed)
	for _, text := range []string{"", "abc", early.String() + "0", "UUUUUUUUUUUUUUUUUUUUUU", "0000000000\n00000000000"} {
		_, err := job.ParseID(text)
		assert.Error(t, err, text)
	}
}
