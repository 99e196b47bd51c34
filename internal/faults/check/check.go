// Package check holds the record of a trial against Belfry's promises. It does no
// I/O and uses none of the product's code, not even to work out the slots.
//
// A new kind of job needs a field in Job and a rule in runRules or triggerRules.
package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belfry/belfry/internal/faults/journal"
	"github.com/belfry/belfry/schemas"
)

// Breach is a way to break a promise.
type Breach string

const (
	Lost       Breach = "slot lost"
	Doubled    Breach = "slot doubled"
	Stray      Breach = "run for no slot"
	Early      Breach = "started early"
	NotRun     Breach = "succeeded without running"
	Stuck      Breach = "run stuck"
	Unpaused   Breach = "run made during a pause"
	Stalled    Breach = "worker waited for a node"
	Harmed     Breach = "run ended wrongly"
	Overlapped Breach = "runs overlapped"
	PartAmiss  Breach = "part missing or doubled"
	OutOfTurn  Breach = "started before what it awaits"
	NotOnce    Breach = "effect not exactly once"
)

// Verdict is what Check found.
type Verdict struct {
	// Breaches describes each case of each kind.
	Breaches map[Breach][]string
	// Slots counts those accounted for, of which Skipped did not run.
	Slots, Skipped int
	Calls, Effects int
	// Duplicates counts the calls that repeated an attempt of their run. Delivery
	// is at least once, so they break no promise.
	Duplicates int
}

func (v *Verdict) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d slots (%d skipped), %d handler calls, %d duplicate deliveries, %d effects, %d kinds of breach",
		v.Slots, v.Skipped, v.Calls, v.Duplicates, v.Effects, len(v.Breaches))
	for _, breach := range slices.Sorted(maps.Keys(v.Breaches)) {
		cases := v.Breaches[breach]
		fmt.Fprintf(&text, "\n%s, %d times:\n  %s", breach, len(cases), strings.Join(cases[:min(len(cases), 5)], "\n  "))
	}
	return text.String()
}

// story is a run and the calls made for it, in order.
type story struct {
	*Run
	calls []*journal.Call
}

func (s *story) String() string {
	return fmt.Sprintf("%s/%s at %s (%s, %s %q, %d calls)", s.Job, s.Trigger, clock(s.Slot), s.ID, s.State, s.Reason, len(s.calls))
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }

type checker struct {
	*Record
	Verdict
	bySlot map[slotOf]*story
}

func (c *checker) note(breach Breach, format string, args ...any) {
	c.Breaches[breach] = append(c.Breaches[breach], fmt.Sprintf(format, args...))
}

// Check finds every breach in a record.
func Check(r *Record) *Verdict {
	c := &checker{Record: r, Verdict: Verdict{Breaches: map[Breach][]string{}, Calls: len(r.Calls)}}
	c.bySlot = map[slotOf]*story{}
	byTrigger := c.stories()
	for i := range r.Jobs {
		j := &r.Jobs[i]
		for _, name := range j.Triggers {
			stories := byTrigger[trigger{j.Name, name}]
			delete(byTrigger, trigger{j.Name, name})
			c.checkTrigger(j, name, stories)
		}
	}
	for _, stories := range byTrigger {
		c.note(Stray, "%s has an unknown trigger", stories[0])
	}
	return &c.Verdict
}

func (c *checker) checkTrigger(j *Job, name string, stories []*story) {
	slices.SortFunc(stories, func(a, b *story) int { return a.Slot.Compare(b.Slot) })
	for _, rule := range triggerRules {
		rule(c, j, name, stories)
	}
	for _, s := range stories {
		c.count(s)
		for _, rule := range runRules {
			rule(c, j, s)
		}
	}
}

type trigger struct{ job, name string }

type slotOf struct {
	trigger
	slot int64
}

// stories joins the journal to the runs.
func (c *checker) stories() map[trigger][]*story {
	byTrigger, byID := map[trigger][]*story{}, make(map[string]*story, len(c.Runs))
	for i := range c.Runs {
		s := &story{Run: &c.Runs[i]}
		key := trigger{s.Job, s.Trigger}
		byID[s.ID], byTrigger[key] = s, append(byTrigger[key], s)
		c.bySlot[slotOf{key, s.Slot.UnixNano()}] = s
	}
	for i := range c.Record.Calls {
		call := &c.Record.Calls[i]
		if s := byID[call.RunID]; s != nil && s.Job == call.Job && s.Slot.Equal(call.Slot) {
			s.calls = append(s.calls, call)
		} else {
			c.note(Stray, "a handler ran %s of %s at %s, which is no stored run", call.RunID, call.Job, clock(call.Slot))
		}
	}
	for _, s := range byID {
		slices.SortFunc(s.calls, func(a, b *journal.Call) int { return a.Start.Compare(b.Start) })
	}
	return byTrigger
}

func (c *checker) count(s *story) {
	c.Slots += s.slots()
	if s.State == schemas.Skipped {
		c.Skipped += s.slots()
	}
	c.Verdict.Effects += c.Record.Effects[s.ID]
	type attempt struct{ part, number int }
	seen := map[attempt]bool{}
	for _, call := range s.calls {
		seen[attempt{call.Part, call.Attempt}] = true
	}
	c.Duplicates += len(s.calls) - len(seen)
}

func (s *story) slots() int { return cmp.Or(s.Slots, 1) }

// firstSuccess is when a handler first returned nil for the run, or zero.
func (s *story) firstSuccess() (at time.Time) {
	for _, call := range s.calls {
		if call.Succeeded() && (at.IsZero() || call.End.Before(at)) {
			at = call.End
		}
	}
	return at
}
