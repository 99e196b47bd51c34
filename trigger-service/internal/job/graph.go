package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfry/belfry/schemas"
	"github.com/belfry/belfry/trigger-service/internal/suggest"
)

// Await says which ends of a parent let a dependent start.
type Await string

const (
	AwaitSuccess Await = "succeeded"
	AwaitFailure Await = "failed"
	AwaitAny     Await = "any"
)

// Parent is a job that another comes after.
type Parent struct {
	Job   string
	Await Await
}

const maxParents = 20

func (c *checker) parents(after []string) []Parent {
	if len(after) > maxParents {
		c.Addf("after", "names %d jobs; the limit is %d", len(after), maxParents)
		return nil
	}
	var parents []Parent
	for i, text := range after {
		field := fmt.Sprintf("after[%d]", i)
		name, await, _ := strings.Cut(text, ":")
		if err := schemas.CheckName(name); err != nil {
			c.Addf(field, "%v", err)
		} else if slices.ContainsFunc(parents, func(p Parent) bool { return p.Job == name }) {
			c.Addf(field, "names %s twice", name)
		}
		parents = append(parents, Parent{name, choose(c, field, strings.TrimSpace(await), AwaitSuccess, AwaitFailure, AwaitAny)})
	}
	return parents
}

// Graph is every job that exists, by name.
type Graph map[string]*Job

// Check finds, by job, what would keep a dependent from ever starting. In a
// graph with no fault, each job has exactly one root.
func (g Graph) Check() map[string]string {
	faults := map[string]string{}
	// lineage holds a path from each job's root down to it, and nil for a job that has none.
	lineage := map[string]*step{}
	onPath := map[string]bool{}
	var path []string
	var trace func(name string) *step
	trace = func(name string) *step {
		if known, done := lineage[name]; done {
			return known
		}
		if onPath[name] {
			cycle := append(slices.Clone(path[slices.Index(path, name):]), name)
			faults[name] = "the jobs come after one another in a circle: " + strings.Join(cycle, " after ")
			return nil
		}
		onPath[name], path = true, append(path, name)
		defer func() { onPath[name], path = false, path[:len(path)-1] }()

		own := &step{name: name, root: name}
		for _, p := range g[name].Parents {
			var above *step
			switch parent := g[p.Job]; {
			case parent == nil:
				faults[name] = fmt.Sprintf("%s comes after %s, and there is no such job%s", name, p.Job, suggest.Hint(p.Job, g))
			case parent.NoResults:
				faults[name] = fmt.Sprintf("%s comes after %s, which has results: false, so its end is never known", name, p.Job)
			default:
				above = trace(p.Job)
			}
			if above != nil && own.above != nil && above.root != own.root {
				faults[name] = fmt.Sprintf("the parents of %s share no root, so they are never in one flow: %s, but %s", name, own.above, above)
				above = nil
			}
			if above == nil {
				own = nil
				break
			}
			own.above, own.root = above, above.root
		}
		lineage[name] = own
		return own
	}
	for _, name := range slices.Sorted(maps.Keys(g)) {
		if len(g[name].Parents) > 0 {
			trace(name)
		}
	}
	return faults
}

type step struct {
	name, root string
	above      *step
}

func (s *step) String() string {
	if s.above == nil {
		return s.name + " is a root"
	}
	names := []string{}
	for ; s != nil; s = s.above {
		names = append(names, s.name)
	}
	return strings.Join(names, " after ")
}

// Dependents lists, by job, the jobs that come directly after it.
func (g Graph) Dependents() map[string][]string {
	dependents := map[string][]string{}
	for name, j := range g {
		for _, p := range j.Parents {
			dependents[p.Job] = append(dependents[p.Job], name)
		}
	}
	for _, names := range dependents {
		slices.Sort(names)
	}
	return dependents
}

// From lists a job and all that come after it, parents before their dependents.
func (g Graph) From(name string) []*Job {
	var order []*Job
	seen := map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		if j := g[name]; j != nil && !seen[name] {
			seen[name] = true
			for _, dependent := range slices.Backward(j.Dependents) {
				visit(dependent)
			}
			order = append(order, j)
		}
	}
	visit(name)
	slices.Reverse(order)
	return order
}
