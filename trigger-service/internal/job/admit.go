package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Turn is as much of a live run as it takes to decide who goes next.
type Turn struct {
	ID      ID
	Lane    int64
	DueAt   time.Time
	Patient bool
	// CatchUp runs go one after another even where overlap is allowed.
	CatchUp bool
}

// Line sums up the slots that wait in one lane.
type Line struct {
	Job int64
	// First is the oldest slot, in the earliest place that any of them has.
	First   Turn
	LastDue time.Time
	Length  int
}

// Lane is where the slots wait.
func (l Line) Lane() Lane { return Lane{Job: l.Job, ID: l.First.Lane} }

// FirstIsEnough reports whether Admit would leave all the other slots of a line as they are.
func (p *Policy) FirstIsEnough(l Line, now time.Time) bool {
	return p.Overlap == OverlapQueue && !p.JobWide() && l.Length <= p.MaxWaiting && !l.LastDue.After(now)
}

// Admission is what to do with one job's waiting runs. The rest go on waiting.
type Admission struct {
	Start []ID
	// Skip holds waiting runs and Cancel active ones, each with its reason.
	Skip, Cancel map[ID]string
	// Unheard holds the runs that cannot be decided until reports are recorded up to a later time.
	Unheard map[ID]time.Time
}

// StartsAtOnce reports whether a new run needs no more than a look at its lane to be dispatched.
func (p *Policy) StartsAtOnce(r *Run, laneBusy bool, now time.Time) bool {
	return !r.Patient() && !p.JobWide() && !r.DueAt.After(now) && (p.Overlap == OverlapAllow || !laneBusy)
}

// Admit applies a job's overlap policy and limits to its due waiting runs.
//
// A run that looks active may have ended, with the report still in the broker.
// So nothing is skipped or replaced for its sake until reports are recorded up
// to the slot's time. They are recorded up to heard.
func (p *Policy) Admit(active, waiting []Turn, heard time.Time) Admission {
	slices.SortFunc(waiting, func(a, b Turn) int { return cmp.Or(a.DueAt.Compare(b.DueAt), a.ID.Compare(b.ID)) })
	waiting = slices.CompactFunc(waiting, func(a, b Turn) bool { return a.ID == b.ID })

	holders := map[int64][]ID{}
	hold := func(t Turn) {
		if group, exclusive := p.group(t); exclusive {
			holders[group] = append(holders[group], t.ID)
		}
	}
	for _, t := range active {
		hold(t)
	}
	newest := map[int64]ID{}
	for _, t := range waiting {
		if group, exclusive := p.group(t); exclusive && p.Overlap == OverlapReplace && !t.Patient && !t.ID.Time().After(heard) {
			newest[group] = t.ID
		}
	}

	a := Admission{Skip: map[ID]string{}, Cancel: map[ID]string{}, Unheard: map[ID]time.Time{}}
	left := map[int64][]ID{}
	for _, t := range waiting {
		group, exclusive := p.group(t)
		blocked := exclusive && len(holders[group]) > 0
		yields := !t.Patient && (p.Overlap == OverlapSkip || p.Overlap == OverlapReplace)
		successor, replaced := newest[group]
		switch {
		case yields && replaced && successor.Compare(t.ID) > 0:
			a.Skip[t.ID] = replacedBy(successor)
		case !blocked && (p.MaxRunning == 0 || len(active)+len(a.Start) < p.MaxRunning):
			a.Start = append(a.Start, t.ID)
			hold(t)
		case blocked && yields && heard.Before(latest(t.DueAt, t.ID.Time())):
			a.Unheard[t.ID] = latest(t.DueAt, t.ID.Time())
		case blocked && yields && p.Overlap == OverlapSkip:
			a.Skip[t.ID] = "run " + holders[group][0].String() + " was still live (overlap: skip)"
		case blocked && yields:
			for _, holder := range holders[group] {
				if !slices.Contains(a.Start, holder) {
					a.Cancel[holder] = replacedBy(t.ID)
				}
			}
		case !t.Patient:
			left[t.Lane] = append(left[t.Lane], t.ID)
		}
	}
	for _, ids := range left {
		for _, id := range ids[:max(len(ids)-p.MaxWaiting, 0)] {
			a.Skip[id] = fmt.Sprintf("more than %d"+overflowed, p.MaxWaiting)
		}
	}
	return a
}

func replacedBy(id ID) string { return "replaced by run " + id.String() + " (overlap: replace)" }

// Room says, for a job-wide policy, how many waiting runs are worth a look, and which lanes are not.
func (p *Policy) Room(active []Turn) (busy []int64, room int) {
	if p.JobScope && p.Overlap != OverlapAllow {
		return nil, 1
	}
	for _, t := range active {
		if p.Exclusive(t) {
			busy = append(busy, t.Lane)
		}
	}
	return busy, p.MaxRunning - len(active)
}

// Exclusive reports whether a run must keep clear of any others.
func (p *Policy) Exclusive(t Turn) bool {
	_, exclusive := p.group(t)
	return exclusive
}

// group names the runs that t must not overlap, if there are any.
func (p *Policy) group(t Turn) (id int64, exclusive bool) {
	switch {
	case p.Overlap == OverlapAllow:
		return t.Lane, t.CatchUp
	case p.JobScope:
		return FreeLane, true
	}
	return t.Lane, t.Lane != FreeLane
}
