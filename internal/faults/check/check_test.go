package check_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belfry/belfry/internal/faults/check"
	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/schemas"
)

// at is a time in seconds after noon.
func at(seconds float64) time.Time {
	return time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

// sound is the record of a job with a slot every ten seconds, paused over those
// at 40 and 50. Its runs and calls are for 10, 20, 30, 60 and 70, and then comes the skip.
func sound() *check.Record {
	r := &check.Record{
		Jobs: []check.Job{{
			Name: "job", Triggers: []string{"trigger"}, Every: 10 * time.Second, Ends: schemas.Succeeded, InTurn: true, Effect: true,
			Spans: []check.Span{
				{Opening: at(1), Opened: at(2), Closing: at(34), Closed: at(35)},
				{Opening: at(54), Opened: at(55), Closing: at(74), Closed: at(75)},
			},
		}},
		Effects: map[string]int{},
	}
	for _, slot := range []float64{10, 20, 30, 60, 70} {
		addRun(r, slot)
	}
	r.Runs = append(r.Runs, check.Run{ID: "skip", Job: "job", Trigger: "trigger", Slot: at(40), Slots: 2, State: schemas.Skipped, Reason: "paused"})
	return r
}

const skip = 5

func addRun(r *check.Record, slot float64) {
	id := fmt.Sprint("run", len(r.Runs))
	r.Runs = append(r.Runs, check.Run{ID: id, Job: "job", Trigger: "trigger", Slot: at(slot), State: schemas.Succeeded, CreatedAt: at(slot)})
	r.Calls = append(r.Calls, journal.Call{RunID: id, Job: "job", Slot: at(slot), Attempt: 1, Start: at(slot + 0.1), End: at(slot + 0.2)})
	r.Effects[id] = 1
}

func dropRun(r *check.Record, i int) {
	r.Runs, r.Calls = slices.Delete(r.Runs, i, i+1), slices.Delete(r.Calls, i, i+1)
}

func misfire(r *check.Record, reason string) {
	r.Runs[1].State, r.Runs[1].Reason, r.Calls = schemas.Skipped, reason, slices.Delete(r.Calls, 1, 2)
}

// reduceAll gives each run a subtask and a reduce.
func reduceAll(r *check.Record) {
	r.Jobs[0].Parts, r.Jobs[0].Reduces = 2, true
	for _, mapper := range slices.Clone(r.Calls) {
		for part := 1; part <= 2; part++ {
			call, later := mapper, time.Duration(part)*200*time.Millisecond
			call.Part, call.Start, call.End = part, call.Start.Add(later), call.End.Add(later)
			r.Calls, r.Effects[fmt.Sprint(call.RunID, ".", part)] = append(r.Calls, call), 1
		}
	}
}

func failAll(r *check.Record) {
	r.Jobs[0].Ends = schemas.Failed
	for i := range r.Calls {
		r.Runs[i].State, r.Calls[i].Error = schemas.Failed, "failed"
	}
}

func TestEachDoctoredRecordShowsItsBreachAndNoOther(t *testing.T) {
	for _, c := range []struct {
		name   string
		doctor func(*check.Record)
		want   check.Breach
	}{
		{"the first slot is missing", func(r *check.Record) { dropRun(r, 0) }, check.Lost},
		{"a middle slot is missing", func(r *check.Record) { dropRun(r, 1) }, check.Lost},
		{"the last slot is missing", func(r *check.Record) { dropRun(r, 4) }, check.Lost},
		{"a trigger never fired", func(r *check.Record) { r.Jobs[0].Triggers = []string{"trigger", "other"} }, check.Lost},
		{"a skip record is one short", func(r *check.Record) { r.Runs[skip].Slots = 1 }, check.Lost},
		{"a slot is skipped that had to run", func(r *check.Record) { misfire(r, "misfired") }, check.Lost},
		{"a slot is skipped with no reason", func(r *check.Record) { misfire(r, ""); r.Jobs[0].MaySkip = true }, check.Lost},

		{"a slot has two runs", func(r *check.Record) { addRun(r, 20); r.Jobs[0].InTurn = false }, check.Doubled},
		{"a skip record covers a run", func(r *check.Record) { r.Runs[skip].Slots, r.Jobs[0].MaySkip = 3, true }, check.Doubled},
		{"a skipped slot ran", func(r *check.Record) { r.Runs[1].State = schemas.Skipped }, check.Doubled},
		{"a slot fired again under its id", func(r *check.Record) { r.Runs[1].CreatedAt = at(21) }, check.Doubled},

		{"a run is between slots", func(r *check.Record) { addRun(r, 15) }, check.Stray},
		{"a run has an unknown trigger", func(r *check.Record) { addRun(r, 20); r.Runs[skip+1].Trigger = "other" }, check.Stray},
		{"a handler saw another id", func(r *check.Record) { addRun(r, 20); r.Runs = r.Runs[:skip+1] }, check.Stray},

		{"a handler began early", func(r *check.Record) { r.Runs[1].CreatedAt, r.Calls[1].Start = at(19), at(19.999) }, check.Early},
		{"a run succeeded with no call", func(r *check.Record) { r.Calls = r.Calls[1:] }, check.NotRun},
		{"a run succeeded though its handler died", func(r *check.Record) { r.Calls[1].End = time.Time{} }, check.NotRun},
		{"a run succeeded though its handler failed", func(r *check.Record) { r.Calls[1].Error = "failed" }, check.NotRun},
		{"a run is still live", func(r *check.Record) { r.Runs[1].State = schemas.Running }, check.Stuck},

		{"a resume replayed the pause", func(r *check.Record) {
			r.Runs[skip].Slots = 1
			addRun(r, 50)
			r.Runs[skip+1].CreatedAt, r.Calls[skip].Start, r.Calls[skip].End = at(55), at(56), at(57)
		}, check.Unpaused},
		{"a due slot was made after the pause", func(r *check.Record) {
			r.Runs[2].CreatedAt, r.Calls[2].Start, r.Calls[2].End = at(36), at(37), at(38)
		}, check.Unpaused},
		{"a slot ran after the last pause", func(r *check.Record) { addRun(r, 80) }, check.Unpaused},

		{"a retry waited for a node", func(r *check.Record) { r.Blackouts = []check.Blackout{{Until: at(20.15)}} }, check.Stalled},
		{"a dead letter waited for a node", func(r *check.Record) {
			failAll(r)
			r.Blackouts = []check.Blackout{{Until: at(25), Dead: map[string]bool{"run0": true}}}
		}, check.Stalled},
		{"a healthy run failed", func(r *check.Record) { r.Runs[1].State = schemas.Failed }, check.Harmed},
		{"a run outlasted the start of the next", func(r *check.Record) { r.Calls[0].End = at(21) }, check.Overlapped},
		{"a part never ran", func(r *check.Record) { reduceAll(r); r.Calls = r.Calls[:len(r.Calls)-1] }, check.PartAmiss},
		{"a mapper's subtasks were doubled", func(r *check.Record) { reduceAll(r); r.Calls[0].Part = 3 }, check.PartAmiss},
		{"a part's effect was repeated", func(r *check.Record) { reduceAll(r); r.Effects["run1.2"] = 2 }, check.NotOnce},
		{"a reduce began too soon", func(r *check.Record) { reduceAll(r); r.Calls[len(r.Calls)-2].End = at(72) }, check.OutOfTurn},
		{"a dependent ran with no parent", func(r *check.Record) { r.Jobs[0].After = []string{"other"} }, check.OutOfTurn},
		{"an effect was repeated", func(r *check.Record) { r.Effects["run1"] = 2 }, check.NotOnce},
		{"an effect is missing", func(r *check.Record) { r.Effects["run1"] = 0 }, check.NotOnce},
		{"a handler went by a clock that was not the database's", func(r *check.Record) {
			r.Clock, r.Runs[4].CreatedAt = []check.Jump{{At: at(65), Offset: -time.Second}}, at(69)
		}, check.Early},
	} {
		t.Run(c.name, func(t *testing.T) {
			record := sound()
			c.doctor(record)
			verdict := check.Check(record)
			assert.Equal(t, []check.Breach{c.want}, slices.Collect(maps.Keys(verdict.Breaches)), verdict.String())
		})
	}
}

func TestWhatThePromisesAllowIsNoBreach(t *testing.T) {
	for name, change := range map[string]func(*check.Record){
		"a map-reduce":                  reduceAll,
		"nothing":                       func(*check.Record) {},
		"a misfire":                     func(r *check.Record) { misfire(r, "misfired"); r.Jobs[0].MaySkip = true },
		"a slot during the last pause":  func(r *check.Record) { addRun(r, 80); r.Jobs[0].Spans[1].Closed = at(81) },
		"no slot during the last pause": func(r *check.Record) { r.Jobs[0].Spans[1].Closed = at(81) },
		"a dead letter during a blackout": func(r *check.Record) {
			failAll(r)
			r.Blackouts = []check.Blackout{{Until: at(15), Dead: map[string]bool{"run0": true}}}
		},
		"a start after the clock was back": func(r *check.Record) { r.Clock = []check.Jump{{At: at(70.05), Offset: -time.Hour}} },
	} {
		t.Run(name, func(t *testing.T) {
			record := sound()
			change(record)
			assert.Empty(t, check.Check(record).Breaches)
		})
	}
}

func TestADuplicateDeliveryIsCountedAndARetryIsNot(t *testing.T) {
	record := sound()
	duplicate, retry := record.Calls[0], record.Calls[1]
	duplicate.Start, duplicate.End = at(25), at(26)
	record.Calls[1].Error, retry.Attempt, retry.Start, retry.End = "failed", 2, at(22), at(23)
	record.Calls = append(record.Calls, duplicate, retry)

	want := &check.Verdict{Breaches: map[check.Breach][]string{}, Slots: 7, Skipped: 2, Calls: 7, Effects: 5, Duplicates: 1}
	assert.Equal(t, want, check.Check(record))
}
