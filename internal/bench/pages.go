package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

const (
	pageTarget = 100 * time.Millisecond
	pageLoads  = 9
)

// pages times the console's pages and the API's lists on a large installation.
func (b *bench) pages(ctx context.Context) error {
	jobs, triggers, runs := max(b.size(10_000), pastJobs), b.size(b.triggers), b.size(b.history/2)
	heading("Pages and lists with %s jobs, %s triggers and %s runs: the median of %d loads", commas(jobs), commas(triggers), commas(runs), pageLoads)
	return b.withSite(ctx, 1, func(s *site) error {
		if err := s.fill(ctx, jobs, triggers, runs); err != nil {
			return err
		}
		failed, err := s.Runs(ctx, resource.RunQuery{State: "failed", Paging: resource.Paging{Limit: 1}})
		if err != nil || len(failed.Items) == 0 {
			return errors.Join(errors.New("finding a failed run"), err)
		}
		r := failed.Items[0]
		owner, err1 := s.CreateToken(ctx, resource.NewToken{Name: "owner", Role: resource.Operator, Owner: r.Owner})
		team, err2 := s.CreateToken(ctx, resource.NewToken{Name: "team", Role: resource.Operator, Jobs: "past1*"})
		quiet, err3 := s.CreateToken(ctx, resource.NewToken{Name: "quiet", Role: resource.Operator, Jobs: "job0001*"})
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		names := strings.NewReplacer("JOB", r.Job, "OWNER", r.Owner, "RUN", r.ID)
		for _, reader := range []struct{ name, token, paths string }{
			{"", s.token, `/ /?span=24h /jobs /jobs?search=past /jobs/JOB /jobs/JOB/edit /jobs/JOB/explain /jobs/JOB/backfill /new-job
				/triggers /triggers?job=JOB /triggers?owner=OWNER /jobs/JOB/triggers/reminder?owner=OWNER
				/runs /runs?job=JOB /runs?state=failed /runs?state=live /runs?owner=OWNER /runs?trigger=reminder /runs?until=20d /runs/RUN
				/dead-letters /dead-letters?job=JOB /workers /calendars /tokens /audit /audit?job=JOB
				/api/v1/jobs /api/v1/jobs?search=past /api/v1/triggers /api/v1/triggers?job=JOB /api/v1/triggers?owner=OWNER
				/api/v1/runs /api/v1/runs?job=JOB /api/v1/runs?state=failed /api/v1/runs?owner=OWNER /api/v1/runs/RUN/parts
				/api/v1/dead-letters /api/v1/workers /api/v1/nodes /api/v1/calendars /api/v1/tokens /api/v1/audit /api/v1/channels /api/v1/alerts`},
			{", an owner", owner.Secret, "/triggers /runs /dead-letters"},
			{", some jobs", team.Secret, "/ /jobs /triggers /runs /dead-letters /audit"},
			{", jobs that never ran", quiet.Secret, "/ /runs"},
		} {
			for path := range strings.FieldsSeq(reader.paths) {
				times, err := s.timeLoads(ctx, names.Replace(path), reader.token)
				if err != nil {
					return err
				}
				first := times[0]
				slices.Sort(times)
				median := times[len(times)/2]
				judge(path+reader.name, fmt.Sprintf("%s (first %s)", millis(median), millis(first)), "under "+pageTarget.String(), median < pageTarget)
			}
		}
		return nil
	})
}

// fill stores jobs, triggers of 1,440 different schedules, and runs of which one in 53 failed,
// with the dead letters, audit entries and sums of activity that go with them.
func (s *site) fill(ctx context.Context, jobs, triggers, runs int) error {
	// The oldest fifth of the past would be pruned, so it is left out.
	past, err := s.newPast(ctx, triggers, runs+runs/4)
	if err != nil {
		return err
	}
	past.varied = map[string]string{
		"spec":  `CONCAT('{"cron":"', {n} % 60, ' ', {n} DIV 60 % 24, ' * * *","dialect":"unix"}')`,
		"state": "IF({n} % 53 = 0, 'failed', 'succeeded')",
	}
	others := make([]definition.Job, jobs-pastJobs)
	for i := range others {
		others[i] = definition.Job{Name: fmt.Sprintf("job%05d", i), Queue: fmt.Sprint("shared", i%25)}
	}
	if len(others) > 0 {
		if err := s.define(ctx, others...); err != nil {
			return err
		}
	}
	return s.restartNodes(ctx, func() error {
		return errors.Join(past.addTriggers(ctx), past.addRuns(ctx, runs/4, past.runs), s.execute(ctx,
			`INSERT INTO dead_letters (run_id, job_id, owner, queue, epoch)
				SELECT id, job_id, owner, queue, 0 FROM finished_runs WHERE state = 'failed' ORDER BY id DESC LIMIT `+fmt.Sprint(runs/250+1),
			`INSERT INTO audit_entries (at, actor, action, job, owner, object, new_value)
				SELECT UTC_TIMESTAMP(), 'bench', 'create', j.name, t.owner, 'trigger reminder', t.spec FROM triggers t STRAIGHT_JOIN jobs j ON j.id = t.job_id`,
			"DELETE FROM activity",
			`INSERT INTO activity SELECT j.id, DATE_FORMAT(UTC_TIMESTAMP(), '%Y-%m-%d %H:00') - INTERVAL i HOUR, 20, (j.id + i) % 53 = 0, 0, 20, 200, 30
				FROM jobs j, numbers WHERE i < 24`,
			`INSERT INTO activity SELECT 0, DATE_FORMAT(UTC_TIMESTAMP(), '%Y-%m-%d %H:%i') - INTERVAL i MINUTE, 3000, 60, 0, 3000, 30000, 30
				FROM numbers WHERE i < 1440`,
			"ANALYZE TABLE dead_letters, audit_entries, activity",
		))
	})
}

// timeLoads gives the token both as the API takes it and as the console does.
func (s *site) timeLoads(ctx context.Context, path, token string) (times []time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.nodes[0].URL+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.AddCookie(&http.Cookie{Name: "belfry_token_" + request.URL.Port(), Value: token})
	for range pageLoads {
		began := time.Now()
		// A client would follow a redirect, and time the sign-in page.
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		_, err = io.Copy(io.Discard, response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
			return nil, errors.Join(fmt.Errorf("%s answered %s", path, response.Status), err)
		}
		times = append(times, time.Since(began))
	}
	return times, nil
}
