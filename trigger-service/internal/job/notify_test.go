package job_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

func notifying(on ...string) definition.Job {
	return definition.Job{Notify: &definition.Notify{On: on}}
}

func TestNotifyIsChecked(t *testing.T) {
	assert.Equal(t, job.Notify{On: []schemas.Occasion{"failed"}, Channel: "default", LateAfter: 5 * time.Minute}, newJob(t, notifying()).Notify)
	for want, notify := range map[string]definition.Notify{
		`notify.on[1]: "failure" is not one of failed, no_worker, late, expired, skipped, recovered`: {On: []string{"late", "failure"}},
		`notify.on[0]: " " is not one of`:           {On: []string{""}},
		`notify.channel: "Ops" is not a valid name`: {Channel: "Ops"},
		"notify.late_after: has no effect":          {LateAfter: "1m"},
		"notify.late_after: 0s is out of range":     {On: []string{"late"}, LateAfter: "0s"},
		"notify.on: recovered needs results":        {On: []string{"recovered"}},
	} {
		_, problems := job.Compile(definition.Job{Name: "report", Results: new(false), Notify: &notify})
		assert.ErrorContains(t, problems.Err(), want)
	}
}

func TestWhichEndsAreIncidents(t *testing.T) {
	all := notifying("failed", "recovered", "skipped", "expired")
	for _, c := range []struct {
		def   definition.Job
		state schemas.State
		want  schemas.Occasion
	}{
		{definition.Job{}, schemas.Succeeded, ""},
		{definition.Job{}, schemas.Expired, ""},
		{definition.Job{}, schemas.Failed, schemas.OnFailed},
		{notifying("failed"), schemas.Succeeded, ""},
		{all, schemas.Succeeded, schemas.OnRecovered},
		{all, schemas.Expired, schemas.OnExpired},
		{all, schemas.Cancelled, ""},
		{all, schemas.Retrying, ""},
	} {
		_, r := dispatched(t, c.def)
		require.True(t, r.Record(report(t, r, "w", c.state, 0, 0), noon))
		incident, ok := r.Incident()
		assert.Equal(t, c.want != "", ok, c)
		assert.Equal(t, c.want, incident.Occasion, c)
	}
}

func TestAMisfireIsAnIncidentAndAPauseIsNot(t *testing.T) {
	j := newJob(t, notifying("skipped"))
	missed := newTrigger(t, j, cron("* * * * *"), nil, noon).Fire(j, at("12:10:00"))[0]
	incident, ok := missed.Incident()
	require.True(t, ok)
	assert.EqualValues(t, 9, incident.Count)

	paused := newTrigger(t, j, cron("* * * * *"), nil, noon)
	paused.Pause = &job.Pause{By: "ops", Reason: "more than 5 runs were waiting (max_waiting)"}
	record := paused.Settle(j, at("12:10:00"))[0]
	require.Equal(t, schemas.Skipped, record.State)
	_, ok = record.Incident()
	assert.False(t, ok)
}

func TestARunIsLateFromWhenItWasBothDueAndStored(t *testing.T) {
	j := newJob(t, notifying("late"))
	late := func(r *job.Run, clock string) bool {
		_, late := r.Late(j, at(clock))
		return late
	}
	afterOutage := newTrigger(t, j, cron("0 * * * *"), nil, noon).Fire(j, at("13:40:00"))[0]
	assert.False(t, late(afterOutage, "13:45:00"))
	assert.True(t, late(afterOutage, "13:45:01"))

	delayed := job.Manual(j, job.Start{At: at("15:00:00")}, noon)
	assert.False(t, late(delayed, "15:04:00"))
	delayed.Dispatch(j, nil, at("15:00:00"))
	assert.True(t, late(delayed, "15:06:00"))
	delayed.Record(report(t, delayed, "w", schemas.Running, 0, 0), at("15:07:00"))
	assert.False(t, late(delayed, "18:00:00"))
}
