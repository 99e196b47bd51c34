package job_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/schemas/definition"
	"github.com/belfry/belfry/trigger-service/internal/job"
)

// world drives the real decisions through random edits, pauses, outages and
// results. Beside them it keeps a plain account, second by second, of which
// times were slots and under which definition.
type world struct {
	*testing.T
	random *rand.Rand
	now    time.Time

	job     *job.Job
	def     definition.Trigger
	trigger *job.Trigger
	period  int64
	edition int
	down    bool

	slots map[time.Time]slot
	runs  map[job.ID]*job.Run
	// covered is the slot up to which the periods of dispatched runs reach.
	covered time.Time
}

type slot struct {
	edition int
	paused  bool
}

func TestEverySlotIsAccountedForAndEveryChangeCountsAtOnce(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), now: noon, slots: map[time.Time]slot{}, runs: map[job.ID]*job.Run{}}
			w.job = newJob(t, definition.Job{Overlap: pick(w, "queue", "skip", "replace", "allow"), MaxWaiting: new(3)})
			w.trigger = newTrigger(t, w.job, cron("* * * * * *"), nil, w.now)
			w.edit()
			for range 80 {
				pick(w, w.wait, w.wait, w.wait, w.finish, w.finish, w.edit, w.togglePause, w.toggleJobPause, w.toggleOutage)()
				w.work()
			}
			w.change(func() {})
			for w.down = false; len(w.live()) > 0; w.work() {
				w.finish()
			}
			w.check()
		})
	}
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) wait() {
	end := w.now.Add(pick(w, 300*time.Millisecond, time.Second, 7*time.Second, 90*time.Second))
	for second := w.now.Truncate(time.Second).Add(time.Second); !second.After(end); second = second.Add(time.Second) {
		if second.Unix()%w.period == 0 {
			w.slots[second] = slot{w.edition, w.trigger.Pause != nil || w.job.Pause != nil}
		}
	}
	w.now = end
}

// change settles and plans as every change to a definition does.
func (w *world) change(alter func()) {
	past := w.trigger
	w.keep(past.Settle(w.job, w.now))
	alter()
	pause := w.trigger.Pause
	w.trigger = newTrigger(w, w.job, w.def, nil, w.now)
	w.trigger.Pause = pause
	w.trigger.Plan(w.job, past, w.now)
}

func (w *world) edit() {
	w.change(func() {
		w.period, w.edition = pick[int64](w, 1, 5, 15, 30), w.edition+1
		w.def = cron(fmt.Sprintf("*/%d * * * * *", w.period))
		w.def.Misfire, w.def.MisfireAfter, w.def.Payload = pick(w, "once", "all", "skip"), pick(w, "2s", "1m"), fmt.Append(nil, w.edition)
	})
}

func toggled(pause *job.Pause) *job.Pause {
	if pause == nil {
		return &job.Pause{By: "ops"}
	}
	return nil
}

func (w *world) togglePause()    { w.change(func() { w.trigger.Pause = toggled(w.trigger.Pause) }) }
func (w *world) toggleJobPause() { w.change(func() { w.job.Pause = toggled(w.job.Pause) }) }
func (w *world) toggleOutage()   { w.down = !w.down }

func (w *world) keep(runs []*job.Run) {
	for _, r := range runs {
		require.Nil(w, w.runs[r.ID], "a slot got two records")
		require.False(w, r.ScheduledAt().After(w.now), "a slot fired early")
		if r.State != schemas.Skipped {
			require.Equal(w, w.edition, w.slots[r.ScheduledAt()].edition, "an old definition made a run after it was changed")
		}
		w.runs[r.ID] = r
	}
}

func (w *world) live() []*job.Run {
	live := slices.DeleteFunc(slices.Collect(maps.Values(w.runs)), func(r *job.Run) bool { return r.State.Final() })
	slices.SortFunc(live, func(a, b *job.Run) int { return a.ID.Compare(b.ID) })
	return live
}

// work is what the nodes do.
func (w *world) work() {
	if w.down {
		return
	}
	w.keep(claim(w.job, w.trigger, w.now))
	var active, waiting []job.Turn
	for _, r := range w.live() {
		turn := job.Turn{ID: r.ID, Lane: r.Lane.ID, DueAt: r.DueAt, Patient: r.Patient(), CatchUp: r.Cause == job.CauseCatchUp}
		if r.State == schemas.Waiting {
			waiting = append(waiting, turn)
		} else {
			active = append(active, turn)
		}
	}
	admission := w.job.Admit(active, waiting, w.now)
	for id, reason := range admission.Skip {
		require.False(w, w.runs[id].Patient(), "a missed slot that was to be made up was skipped")
		w.runs[id].Skip(reason, w.now)
	}
	for id, reason := range admission.Cancel {
		w.runs[id].Cancel(reason, w.now)
	}
	for _, id := range admission.Start {
		r := w.runs[id]
		if r.Dispatch(w.job, w.trigger, w.now); w.job.Overlap != job.OverlapAllow {
			require.Equal(w, w.covered, r.PreviousAt, "the periods have a gap")
			w.covered = r.ScheduledAt()
		}
	}
	if w.job.Overlap != job.OverlapAllow {
		require.LessOrEqual(w, len(active)+len(admission.Start), 1, "runs overlap")
	}
}

// finish has workers report on some of the active runs, now and then twice.
func (w *world) finish() {
	for _, r := range w.live() {
		if r.State != schemas.Waiting && w.random.IntN(4) > 0 {
			next := report(w, r, "w", pick(w, schemas.Running, schemas.Retrying, schemas.Succeeded, schemas.Succeeded, schemas.Failed), r.Epoch, r.Hop)
			for range pick(w, 1, 2) {
				r.Record(next, w.now)
			}
		}
	}
}

func (w *world) check() {
	records := map[time.Time]int{}
	for _, r := range w.runs {
		count := int64(0)
		for second := r.ScheduledAt(); r.Covers(second); second = second.Add(time.Second) {
			s, isSlot := w.slots[second]
			if !isSlot {
				continue
			}
			count++
			records[second]++
			require.Equal(w, s.paused, r.Reason == "paused by ops", "slot %s: %s", second, r.Reason)
		}
		require.Equal(w, max(r.Slots, 1), count, "the record of %s miscounts its slots", r.ScheduledAt())
		require.True(w, r.State != schemas.Skipped || r.Reason != "")
	}
	for second := range w.slots {
		require.Equal(w, 1, records[second], "the records of slot %s", second)
	}
}
