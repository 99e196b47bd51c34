package console

import (
	"fmt"
	"strings"

	"github.com/belfry/belfry/schemas/resource"
)

// The sizes of a flow's graph, in pixels.
const (
	nodeWidth, nodeHeight = 200, 52
	columnStep, rowStep   = nodeWidth + 56, nodeHeight + 16
	nodeLetters           = 24
)

// graph is a flow laid out from left to right, each step a column after its last parent.
type graph struct {
	width, height int
	nodes         []graphNode
	edges         []graphEdge
}

type graphNode struct {
	resource.FlowStep
	x, y int
}

type graphEdge struct {
	path string
	// condition is failed or any, or empty for an edge that awaits success.
	condition string
}

func layOut(steps []resource.FlowStep) (g graph) {
	placed, filled := map[string]graphNode{}, map[int]int{}
	for _, step := range steps {
		node := graphNode{FlowStep: step}
		parents := map[string]string{}
		for _, after := range step.After {
			name, condition, _ := strings.Cut(after, ":")
			if parent, shown := placed[name]; shown {
				parents[name], node.x = condition, max(node.x, parent.x+columnStep)
			}
		}
		node.y = filled[node.x]
		filled[node.x] += rowStep
		for _, parent := range g.nodes {
			if condition, linked := parents[parent.Job]; linked {
				g.edges = append(g.edges, graphEdge{curve(parent, node), condition})
			}
		}
		placed[step.Job], g.nodes = node, append(g.nodes, node)
		g.width, g.height = max(g.width, node.x+nodeWidth), max(g.height, node.y+nodeHeight)
	}
	return g
}

// curve runs straight to the gap before its target, and bends there.
func curve(from, to graphNode) string {
	y1, y2 := from.y+nodeHeight/2, to.y+nodeHeight/2
	const gap = columnStep - nodeWidth
	return fmt.Sprintf("M%d %dH%dC%d %d %[4]d %[6]d %[7]d %[6]d", from.x+nodeWidth, y1, to.x-gap, to.x-gap/2, y1, y2, to.x)
}

func (n graphNode) label() string {
	if len(n.Job) > nodeLetters {
		return "…" + n.Job[len(n.Job)-nodeLetters+1:]
	}
	return n.Job
}
