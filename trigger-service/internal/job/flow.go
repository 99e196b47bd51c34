package job

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/belfry/belfry/schemas"
)

// Head is what the run that began a flow remembers about it.
type Head struct {
	// Reached lists the jobs that have had their run, which retention may since have removed.
	Reached []int64 `json:"reached,omitempty"`
	// ClosedAt is when the last of them ended. Until then the root is not pruned.
	ClosedAt time.Time `json:"closed_at,omitzero"`
	// Cancelled is the reason that no more of the flow is to start.
	Cancelled string `json:"cancelled,omitempty"`
}

// Flow is a run and the runs of the jobs that come after its job.
type Flow struct {
	Root *Run
	// Jobs starts with the root's, and has parents before their dependents.
	Jobs []*Job
	// Runs is by the name of the job.
	Runs map[string]*Run
}

// RunID is the id that a job's run has in the flow, which is what makes it the only one.
func (f *Flow) RunID(j *Job) ID {
	if j.ID == f.Root.Lane.Job {
		return f.Root.ID
	}
	return dependentID(f.Root.ID, j.ID)
}

// Advance starts the dependents whose parents have ended as awaited, and records
// why the others never will. It returns the runs to store, the root among them.
// It goes by how things stand and not by what has just happened, so it also
// releases the dependents of a parent that has since been retried.
func (f *Flow) Advance(now time.Time) []*Run {
	if f.Root.State == schemas.Skipped {
		f.Root.Head = &Head{ClosedAt: now}
		return []*Run{f.Root}
	}
	head, open := f.Root.head(), !f.Root.State.Final()
	changed := []*Run{f.Root}
	for _, j := range f.Jobs[1:] {
		r, reached := f.Runs[j.Name], slices.Contains(head.Reached, j.ID)
		if r == nil && !reached || r != nil && r.Withheld {
			verdict, reason := f.judge(j)
			if verdict == schemas.Waiting || r == nil && verdict != "" {
				r = f.dependent(j, verdict, reason, now)
				f.Runs[j.Name], changed = r, append(changed, r)
			}
		}
		if r != nil && !reached {
			head.Reached = append(head.Reached, j.ID)
		}
		open = open || r == nil && !reached || r != nil && !r.State.Final()
	}
	if head.ClosedAt = now; open {
		head.ClosedAt = time.Time{}
	}
	return changed
}

func (r *Run) head() *Head {
	if r.Head == nil {
		r.Head = &Head{}
	}
	return r.Head
}

// judge gives waiting if the job can start, a final state if it never can, and nothing if it is too soon to say.
func (f *Flow) judge(j *Job) (verdict schemas.State, reason string) {
	if cancelled := f.Root.Head.Cancelled; cancelled != "" {
		return schemas.Cancelled, "its flow was " + cancelled
	}
	verdict = schemas.Waiting
	for _, p := range j.Parents {
		i := slices.IndexFunc(f.Jobs, func(other *Job) bool { return other.Name == p.Job })
		switch r := f.Runs[p.Job]; {
		case i < 0:
			return schemas.Skipped, fmt.Sprintf("its parent %s is not part of this flow, which began at %s", p.Job, f.Jobs[0].Name)
		case r == nil && slices.Contains(f.Root.Head.Reached, f.Jobs[i].ID):
			return schemas.Skipped, fmt.Sprintf("the run of its parent %s is past its retention", p.Job)
		case r == nil || !r.State.Final():
			verdict = ""
		case r.State == schemas.Cancelled:
			return schemas.Cancelled, fmt.Sprintf("its parent %s was cancelled", p.Job)
		case !p.Await.met(r.State):
			return schemas.Skipped, p.unmet(r)
		}
	}
	return verdict, ""
}

func (a Await) met(state schemas.State) bool {
	switch a {
	case AwaitSuccess:
		return state == schemas.Succeeded
	case AwaitFailure:
		return state == schemas.Failed || state == schemas.Expired
	}
	return true
}

func (p Parent) unmet(r *Run) string {
	switch r.State {
	case schemas.Succeeded:
		return fmt.Sprintf("its parent %s succeeded, and it runs only after a failure", p.Job)
	case schemas.Skipped:
		return fmt.Sprintf("its parent %s was skipped: %s", p.Job, r.Reason)
	}
	return fmt.Sprintf("its parent %s %s: %s", p.Job, r.State, r.Reason)
}

// dependent keeps the root's lane, so it overlaps the runs that the same trigger led to.
func (f *Flow) dependent(j *Job, verdict schemas.State, reason string, now time.Time) *Run {
	root := f.Root
	r := newRun(f.RunID(j), j, nil, CauseDependent, now)
	r.Lane.ID, r.Trigger, r.Owner, r.PreviousAt, r.Flow, r.Payload = root.Lane.ID, root.Trigger, root.Owner, root.PreviousAt, root.ID, j.Definition.Payload
	switch {
	case verdict != schemas.Waiting:
		r.end(verdict, reason, now)
		r.Withheld = true
	case j.Pause != nil:
		r.end(schemas.Skipped, j.Pause.String(), now)
	default:
		r.Inputs = map[string]json.RawMessage{}
		for _, p := range j.Parents {
			r.Inputs[p.Job] = OrNull(f.Runs[p.Job].Output)
		}
		r.wait(j, now, now)
	}
	return r
}

// After lists the jobs that come after one, directly or not.
func (f *Flow) After(name string) []*Job {
	behind := map[string]bool{name: true}
	var jobs []*Job
	for _, j := range f.Jobs {
		if slices.ContainsFunc(j.Parents, func(p Parent) bool { return behind[p.Job] }) {
			behind[j.Name], jobs = true, append(jobs, j)
		}
	}
	return jobs
}

// RetriedWith lists the jobs after one whose runs a retry of its run takes in. A run behind
// another that is retried is left alone: if it has started, the failure being undone started it.
func (f *Flow) RetriedWith(name string) []*Job {
	again := func(name string) bool { return f.Runs[name] != nil && f.Runs[name].retriable() }
	unsettled := map[string]bool{name: again(name)}
	return slices.DeleteFunc(f.After(name), func(j *Job) bool {
		behind := slices.ContainsFunc(j.Parents, func(p Parent) bool { return unsettled[p.Job] })
		unsettled[j.Name] = behind || again(j.Name)
		return behind
	})
}

// HoldFlow stops any more of a root's flow from starting, or with no reason lets it go on.
func (r *Run) HoldFlow(reason string) bool {
	if r.Flow != r.ID || r.head().Cancelled == reason || reason != "" && !r.Head.ClosedAt.IsZero() {
		return false
	}
	r.Head.Cancelled, r.Attend = reason, true
	return true
}

// KeptFrom is the time that a finished run's retention counts from.
func (r *Run) KeptFrom() time.Time {
	switch {
	case r.Flow != r.ID:
		return r.EndedAt
	case r.Head == nil || r.Head.ClosedAt.IsZero():
		return Never
	}
	return r.Head.ClosedAt
}
