package store

import (
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/wire"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// inLanes is a FROM clause for the runs of some lanes, whose argument comes from
// laneList. As a join it probes the index once a lane. Given an IN list, the server
// would read every run whenever its statistics lag behind a growing backlog.
func inLanes(shelf Shelf) string {
	return `JSON_TABLE(CONVERT(? USING utf8mb4), _utf8mb4'$[*]'
		COLUMNS (asked_job BIGINT PATH _utf8mb4'$[0]', asked_lane BIGINT PATH _utf8mb4'$[1]')) asked
		STRAIGHT_JOIN ` + string(shelf) + " FORCE INDEX (by_lane) ON job_id = asked_job AND lane = asked_lane"
}

func laneList(lanes []job.Lane) []byte {
	pairs := make([][2]int64, len(lanes))
	for i, lane := range lanes {
		pairs[i] = [2]int64{lane.Job, lane.ID}
	}
	return wire.MustMarshal(pairs)
}

// lanesWith finds which of the lanes have a run that passes a test, and reads at most one of each.
func (tx *Tx) lanesWith(shelf Shelf, test string, lanes []job.Lane) ([]job.Lane, error) {
	if len(lanes) == 0 {
		return nil, nil
	}
	return collect(tx, func(l *job.Lane) []any { return []any{&l.Job, &l.ID} },
		"SELECT DISTINCT asked_job, asked_lane FROM "+inLanes(shelf)+" WHERE "+test, laneList(lanes))
}

// BusyLanes finds which of some locked trigger lanes hold an active run or a due waiting one.
func (tx *Tx) BusyLanes(lanes []job.Lane, now time.Time) (map[job.Lane]bool, error) {
	busy, err := tx.heldLanes(lanes)
	if err != nil {
		return nil, err
	}
	crowded, err := tx.JobsWithWaiting(LaneJobs(lanes), now)
	if err != nil {
		return nil, err
	}
	between := slices.DeleteFunc(slices.Clone(lanes), func(l job.Lane) bool { return busy[l] || !crowded[l.Job] })
	lines, err := tx.SlotLines(between)
	if err != nil {
		return nil, err
	}
	for _, line := range lines {
		busy[line.Lane()] = !line.First.DueAt.After(now)
	}
	waiting := Turns{}
	err = tx.WaitingPatients(waiting, between, func(job.Lane) int { return 1 }, now)
	for jobID, turns := range waiting {
		for _, t := range turns {
			busy[job.Lane{Job: jobID, ID: t.Lane}] = true
		}
	}
	return busy, err
}

// heldLanes finds which of the lanes hold an active run. The free lane is never held.
func (tx *Tx) heldLanes(lanes []job.Lane) (map[job.Lane]bool, error) {
	held := map[job.Lane]bool{}
	found, err := tx.lanesWith(Active, "TRUE", slices.DeleteFunc(slices.Clone(lanes), func(l job.Lane) bool { return l.ID == job.FreeLane }))
	for _, lane := range found {
		held[lane] = true
	}
	return held, err
}

// LaneJobs lists the jobs of some lanes.
func LaneJobs(lanes []job.Lane) []int64 {
	ids := make([]int64, len(lanes))
	for i, lane := range lanes {
		ids[i] = lane.Job
	}
	return distinct(ids)
}

// JobsWithWaiting finds which of the jobs have a due waiting run. Mostly none has.
func (tx *Tx) JobsWithWaiting(jobs []int64, now time.Time) (map[int64]bool, error) {
	found := map[int64]bool{}
	for batch := range slices.Chunk(distinct(jobs), BatchSize) {
		ids, err := tx.numbers(`SELECT id FROM jobs j WHERE (SELECT 1 FROM waiting_runs w FORCE INDEX (by_due)
			WHERE w.job_id = j.id AND w.due_at <= ? ORDER BY w.due_at LIMIT 1) AND id IN `+marks(len(batch)), append([]any{now}, arguments(batch)...)...)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			found[id] = true
		}
	}
	return found, nil
}

type turnRow struct {
	job.Turn
	job int64
}

// Turns are turns by the id of their job.
type Turns map[int64][]job.Turn

func (tx *Tx) readTurns(into Turns, statement string, args ...any) error {
	rows, err := collect(tx, func(t *turnRow) []any {
		return []any{&t.job, (*idColumn)(&t.ID), &t.Lane, (*timeColumn)(&t.DueAt), &t.Patient, &t.CatchUp}
	}, statement, args...)
	for _, row := range rows {
		into[row.job] = append(into[row.job], row.Turn)
	}
	return err
}

const (
	waitingTurn = "SELECT job_id, id, lane, due_at, patient, cause = 'catch-up' FROM waiting_runs"
	activeTurn  = "SELECT job_id, id, lane, NULL, FALSE, cause = 'catch-up' FROM "
)

// SlotLines sums up the slots that wait in some lanes, for a fraction of what it costs to read them.
func (tx *Tx) SlotLines(lanes []job.Lane) ([]job.Line, error) {
	if len(lanes) == 0 {
		return nil, nil
	}
	return collect(tx, func(l *job.Line) []any {
		return []any{&l.Job, &l.First.Lane, (*idColumn)(&l.First.ID), &l.First.DueAt, &l.LastDue, &l.Length}
	}, "SELECT asked_job, asked_lane, MIN(id), MIN(due_at), MAX(due_at), COUNT(*) FROM "+inLanes(Waiting)+" WHERE patient = 0 GROUP BY asked_job, asked_lane", laneList(lanes))
}

// WaitingSlots reads the due slots that wait in some lanes. max_waiting bounds them.
func (tx *Tx) WaitingSlots(into Turns, lanes []job.Lane, now time.Time) error {
	if len(lanes) == 0 {
		return nil
	}
	return tx.readTurns(into, "SELECT job_id, id, lane, due_at, FALSE, FALSE FROM "+inLanes(Waiting)+" WHERE patient = 0 AND due_at <= ?", laneList(lanes), now)
}

// WaitingPatients reads the first due patient runs of each lane, as many as depth
// says. Nothing bounds how many wait behind them.
func (tx *Tx) WaitingPatients(into Turns, lanes []job.Lane, depth func(job.Lane) int, now time.Time) error {
	// Few lanes have any.
	lanes, err := tx.lanesWith(Waiting, "patient = 1", lanes)
	if err != nil || len(lanes) == 0 {
		return err
	}
	heads, args := make([]string, len(lanes)), []any(nil)
	for i, lane := range lanes {
		heads[i] = "(" + waitingTurn + " FORCE INDEX (by_lane) WHERE job_id = ? AND patient = 1 AND lane = ? AND due_at <= ? ORDER BY due_at, id LIMIT ?)"
		args = append(args, lane.Job, lane.ID, now, depth(lane))
	}
	return tx.readTurns(into, strings.Join(heads, " UNION ALL "), args...)
}

// FirstWaiting reads the first due waiting runs of a job, outside some lanes.
func (tx *Tx) FirstWaiting(into Turns, jobID int64, exceptLanes []int64, most int, now time.Time) error {
	c := &conditions{}
	c.add(true, "job_id = ? AND due_at <= ?", jobID, now)
	noneOf(c, "lane", exceptLanes)
	return tx.readTurns(into, waitingTurn+" FORCE INDEX (by_due) "+c.where()+" ORDER BY due_at, id"+limit(most), c.args...)
}

// ActiveInLanes reads the active runs of some lanes.
func (tx *Tx) ActiveInLanes(into Turns, lanes []job.Lane) error {
	if len(lanes) == 0 {
		return nil
	}
	return tx.readTurns(into, activeTurn+inLanes(Active), laneList(lanes))
}

// ActiveInJob reads the active runs of a job.
func (tx *Tx) ActiveInJob(into Turns, jobID int64) error {
	return tx.readTurns(into, activeTurn+"active_runs FORCE INDEX (by_lane) WHERE job_id = ? AND lane > ?", jobID, job.PartLane)
}

// Check is a waiting run that is to be looked at.
type Check struct {
	ID   job.ID
	Lane job.Lane
	At   time.Time
}

// NextChecks lists the waiting runs that are to be looked at by a time, soonest first.
func (tx *Tx) NextChecks(by time.Time) ([]Check, error) {
	return collect(tx, func(c *Check) []any { return []any{(*idColumn)(&c.ID), &c.Lane.Job, &c.Lane.ID, &c.At} },
		"SELECT id, job_id, lane, check_at FROM waiting_runs FORCE INDEX (by_check) WHERE check_at <= ? ORDER BY check_at"+limit(BatchSize), by)
}

// LanePlace is a place in the round of all lanes that have waiting runs.
type LanePlace struct {
	job.Lane
	Patient bool
}

// IdleLanes looks at the next page of the lanes that have waiting runs, and
// returns those that may have nothing to wait for. The place that it returns is
// zero at the end of the round.
func (tx *Tx) IdleLanes(after LanePlace) (idle []job.Lane, next LanePlace, err error) {
	places, err := collect(tx, func(p *LanePlace) []any { return []any{&p.Job, &p.Patient, &p.ID} },
		`SELECT job_id, patient, lane FROM waiting_runs FORCE INDEX (by_lane)
		WHERE job_id > ? OR job_id = ? AND (patient > ? OR patient = ? AND lane > ?)
		GROUP BY job_id, patient, lane ORDER BY job_id, patient, lane`+limit(BatchSize),
		after.Job, after.Job, after.Patient, after.Patient, after.ID)
	if err != nil || len(places) == 0 {
		return nil, next, err
	}
	if len(places) == BatchSize {
		next = places[len(places)-1]
	}
	lanes := make([]job.Lane, len(places))
	for i, place := range places {
		lanes[i] = place.Lane
	}
	busy, err := tx.heldLanes(lanes)
	return slices.DeleteFunc(lanes, func(l job.Lane) bool { return busy[l] }), next, err
}
