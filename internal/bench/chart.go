package main

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// panel is one comparison of the chart.
type panel struct {
	title, note string
	bars        []bar
}

type bar struct {
	name, label string
	value       float64
}

// The chart has a background of its own, since a page's theme need not be the system's.
const chartStyle = `<style>
svg{font:13px system-ui,sans-serif}
.page{fill:#fff}text{fill:#1f2328}.note{fill:#59636e;font-weight:400}.peer{fill:#a3adb8}.ours{fill:#0969da}.strong{font-weight:600}
@media(prefers-color-scheme:dark){.page{fill:#0d1117}text{fill:#e6edf3}.note{fill:#9aa4af}.peer{fill:#5c6672}.ours{fill:#4493f8}}
</style>`

func (b *bench) writeChart(path string) error {
	if len(b.panels) == 0 {
		return errors.New("-chart needs the throughput or lateness section")
	}
	return os.WriteFile(path, []byte(drawChart(b.panels, b.machine())), 0o644)
}

// drawChart stacks the panels. Each has a linear scale of its own, from zero.
func drawChart(panels []panel, caption string) string {
	const width, margin, barsAt, longest, line = 640, 16, 156, 376, 22
	var svg strings.Builder
	y := margin
	for _, p := range panels {
		y += line - 8
		fmt.Fprintf(&svg, `<text x="%d" y="%d" class="strong">%s<tspan dx="8" class="note">%s</tspan></text>`+"\n", margin, y, html.EscapeString(p.title), html.EscapeString(p.note))
		top := slices.MaxFunc(p.bars, func(a, b bar) int { return cmp.Compare(a.value, b.value) }).value
		for _, b := range p.bars {
			y += line
			fill, weight, length := "peer", "", max(1, int(longest*b.value/top))
			if strings.HasPrefix(b.name, belfryName) {
				fill, weight = "ours", ` class="strong"`
			}
			fmt.Fprintf(&svg, `<g%s><text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="14" class="%s"/><text x="%d" y="%d">%s</text></g>`+"\n",
				weight, margin, y, html.EscapeString(b.name), barsAt, y-12, length, fill, barsAt+length+6, y, html.EscapeString(b.label))
		}
		y += line
	}
	fmt.Fprintf(&svg, `<text x="%d" y="%d" class="note" font-size="11">%s</text>`, margin, y+6, html.EscapeString(caption))
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Belfry beside its peers</title>
%s
<rect width="100%%" height="100%%" rx="6" class="page"/>
%s
</svg>
`, width, y+6+margin, chartStyle, &svg)
}
