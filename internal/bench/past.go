package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/schemas/resource"
)

// past fills a database as long use would. Its rows are copies of a real trigger and
// a real run, so it needs to know only the columns that tell the copies apart.
type past struct {
	*site
	triggers, runs int
	// The runs are evenly spaced from first on.
	first time.Time
	step  time.Duration
	// varied is SQL for more columns in which the copies differ from their model.
	varied map[string]string
}

const (
	pastJobs = 100
	// A fifth of this is beyond the default retention of 30 days.
	pastSpan = 900 * time.Hour
	// copyBatch is how many rows one statement copies.
	copyBatch = 100_000
)

func (s *site) newPast(ctx context.Context, triggers, runs int) (*past, error) {
	worker, err := s.startWorker(ctx, 1, "model")
	if err != nil {
		return nil, err
	}
	defer worker.Kill()
	jobs := make([]definition.Job, pastJobs)
	for i := range jobs {
		jobs[i] = definition.Job{Name: fmt.Sprint("past", i), Queue: "past", Payload: []byte(payload)}
	}
	_, err = s.PutTrigger(ctx, "model", definition.Trigger{Name: "reminder", Owner: "model", Schedule: yearly(0)}, resource.Condition{})
	if err := errors.Join(err, s.define(ctx, jobs...)); err != nil {
		return nil, err
	}
	err = until(ctx, "the model run is recorded", func() (bool, error) {
		count, err := s.count(ctx, "SELECT COUNT(*) FROM finished_runs")
		return count > 0, err
	})
	if err != nil {
		return nil, err
	}
	p := &past{site: s, triggers: triggers, runs: runs, first: s.began.Add(-pastSpan).Truncate(time.Second), step: (pastSpan / time.Duration(runs)).Truncate(time.Millisecond)}
	return p, s.execute(ctx,
		"CREATE TABLE model_triggers AS SELECT * FROM triggers LIMIT 1",
		"CREATE TABLE model_finished_runs AS SELECT * FROM finished_runs LIMIT 1",
		"CREATE TABLE past_jobs (i INT PRIMARY KEY) AS SELECT ROW_NUMBER() OVER (ORDER BY id) - 1 AS i, id FROM jobs WHERE name LIKE 'past%'",
		`CREATE TABLE numbers (i INT PRIMARY KEY) AS WITH RECURSIVE d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 999)
			SELECT a.i * 1000 + b.i AS i FROM d a, d b WHERE a.i < `+fmt.Sprint(copyBatch/1000),
	)
}

func (p *past) timeOf(run int) time.Time { return p.first.Add(time.Duration(run) * p.step) }

// identity gives the id and the owner of the trigger with a number. Ids are spread as widely as random ones.
func (p *past) identity(number string) (id, owner string) {
	return fmt.Sprintf("1 + (%s) * %d", number, 1<<62/p.triggers), fmt.Sprintf("CONCAT('user-', LPAD(%s, 9, '0'))", number)
}

func (p *past) addTriggers(ctx context.Context) error {
	id, owner := p.identity("{n}")
	return p.copyRows(ctx, "triggers", 0, p.triggers, "{n}", map[string]string{"id": id, "owner": owner})
}

// addRuns gives each trigger a stretch of consecutive runs, since rows are stored fastest in the order of their indexes.
func (p *past) addRuns(ctx context.Context, from, to int) error {
	trigger := fmt.Sprintf("{n} * %d DIV %d", p.triggers, p.runs)
	lane, owner := p.identity(trigger)
	ms := fmt.Sprintf("(%d + {n} * %d)", p.first.UnixMilli(), p.step.Milliseconds())
	at := "TIMESTAMP'1970-01-01 00:00:00' + INTERVAL " + ms + " * 1000 MICROSECOND"
	return p.copyRows(ctx, "finished_runs", from, to, trigger, map[string]string{
		"id":   "UNHEX(CONCAT(LPAD(HEX(" + ms + " << 20), 16, '0'), LPAD(HEX({n} << 18), 16, '0')))",
		"lane": lane, "owner": owner, "trigger_name": "'reminder'", "scheduled_at": at, "ended_at": at,
	})
}

// copyRows stores the copies of a table's model that are numbered from up to to. In the
// SQL for their trigger's number and for the columns that differ, {n} is the copy's number.
func (p *past) copyRows(ctx context.Context, table string, from, to int, trigger string, differing map[string]string) error {
	var names string
	err := p.sql.QueryRowContext(ctx, `SELECT GROUP_CONCAT(column_name) FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name = ?`, table).Scan(&names)
	if err != nil {
		return err
	}
	differing["job_id"] = "j.id"
	var values []string
	for name := range strings.SplitSeq(names, ",") {
		values = append(values, cmp.Or(differing[name], p.varied[name], "m."+name))
	}
	statement := fmt.Sprintf(`INSERT INTO %s (%s) SELECT STRAIGHT_JOIN %s FROM model_%[1]s m, numbers, past_jobs j WHERE j.i = (%[4]s) %% %d AND numbers.i < `,
		table, names, strings.Join(values, ", "), trigger, pastJobs)
	batches, batchCtx := errgroup.WithContext(ctx)
	batches.SetLimit(2)
	for ; from < to; from += copyBatch {
		batch := strings.ReplaceAll(statement, "{n}", fmt.Sprintf("(%d + numbers.i)", from)) + fmt.Sprint(to-from)
		batches.Go(func() error { return p.execute(batchCtx, batch) })
	}
	if err := batches.Wait(); err != nil {
		return err
	}
	return p.execute(ctx, "ANALYZE TABLE "+table)
}

func (s *site) execute(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.sql.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
