package deffile

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/belfry/belfry/schemas/resource"
)

const (
	// maxDepth leaves room for the deepest payload inside a trigger.
	maxDepth = 100
	// nodeCost is what a value counts for besides its text, so that empty ones are not free.
	nodeCost = 16
)

// extent is how large a node is once its aliases are expanded.
type extent struct{ size, depth int }

// gauge measures documents without expanding them. The library limits aliases
// only when it builds Go values itself.
type gauge struct {
	anchored map[*yaml.Node]extent
	expanded int
}

func checkLimits(roots []*yaml.Node) *Fault {
	g := gauge{anchored: map[*yaml.Node]extent{}}
	for _, root := range roots {
		if _, fault := g.measure(root); fault != nil {
			return fault
		}
	}
	return nil
}

func (g *gauge) measure(node *yaml.Node) (extent, *Fault) {
	if node.Kind == yaml.AliasNode {
		return g.expand(node)
	}
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		return extent{}, faultAt(node.Line, "", "the tag %.40s is not supported; put text that starts with ! in quotes", node.Tag)
	}
	whole := extent{size: nodeCost + len(node.Value)}
	for _, item := range node.Content {
		part, fault := g.measure(item)
		if fault != nil {
			return whole, fault
		}
		whole = extent{whole.size + part.size, max(whole.depth, part.depth+1)}
	}
	if whole.depth > maxDepth {
		return whole, faultAt(node.Line, "", "exceeded max depth of %d", maxDepth)
	}
	if node.Anchor != "" {
		g.anchored[node] = whole
	}
	return whole, nil
}

func (g *gauge) expand(alias *yaml.Node) (extent, *Fault) {
	whole, complete := g.anchored[alias.Alias]
	if !complete {
		return whole, faultAt(alias.Line, "", "the alias *%.40s is inside its own anchor", alias.Value)
	}
	if g.expanded += whole.size; g.expanded > resource.MaxApply {
		return whole, faultAt(alias.Line, "", "aliases expand to more than the limit of %d MiB", resource.MaxApply>>20)
	}
	return whole, nil
}
