package console

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry/belfry/trigger-service/internal/job"
	"github.com/belfry/belfry/trigger-service/internal/service"
)

// Charts are placed in percentages, so they fill any width and their text keeps its size.

func percent(fraction float64) string { return strconv.FormatFloat(100*fraction, 'f', 2, 64) + "%" }

// ceiling is a round number, no less than n, whose half is whole.
func ceiling(n float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range []float64{2, 4, 6, 10} {
			if step*power >= n {
				return step * power
			}
		}
	}
}

// axes are the labels round a chart.
type axes struct {
	top, middle string
	ticks       []tick
}

type tick struct{ x, label string }

// ticks marks six round times on the reader's clock.
func (v *visit) ticks(from time.Time, span time.Duration) (ticks []tick) {
	every := int(span.Minutes()) / 6
	for t := from; t.Before(from.Add(span)); t = t.Add(time.Minute) {
		local, x := t.In(v.zone), float64(t.Sub(from))/float64(span)
		if (local.Hour()*60+local.Minute())%every == 0 && x < 0.97 {
			ticks = append(ticks, tick{percent(x), local.Format("15:04")})
		}
	}
	return ticks
}

// bars is a chart of stacked bars.
type bars struct {
	axes
	columns []column
}

type column struct {
	x, width, title string
	blocks          []block
}

type block struct{ class, y, height string }

// barChart stacks the values of each step, which classes name from the bottom up.
func (v *visit) barChart(a service.Activity, classes []string, top float64, label func(float64) string, step func(job.Activity) ([]int64, string)) bars {
	n := float64(len(a.Steps))
	chart := bars{axes: axes{label(top), label(top / 2), v.ticks(a.From, a.Step*time.Duration(n))}}
	for i, activity := range a.Steps {
		values, words := step(activity)
		c := column{x: percent((float64(i) + 0.12) / n), width: percent(0.76 / n), title: v.minute(a.From.Add(time.Duration(i)*a.Step)) + ": " + words}
		y := 1.0
		for k, value := range values {
			if value > 0 {
				// One failure among thousands must still show.
				height := max(float64(value)/top, 0.015)
				y -= height
				c.blocks = append(c.blocks, block{classes[k], percent(y), percent(height)})
			}
		}
		chart.columns = append(chart.columns, c)
	}
	return chart
}

func (v *visit) minute(t time.Time) string { return t.In(v.zone).Format("Mon 15:04") }

func count(n float64) string { return number(int64(math.Round(n))) }

func total(a service.Activity) (sum job.Activity) {
	for _, step := range a.Steps {
		sum = sum.Plus(step)
	}
	return sum
}

func (v *visit) runsChart(a service.Activity) bars {
	most := slices.MaxFunc(a.Steps, func(a, b job.Activity) int { return cmp.Compare(a.Runs(), b.Runs()) }).Runs()
	return v.barChart(a, []string{"succeeded", "skipped", "failed"}, ceiling(float64(most)), count, func(s job.Activity) ([]int64, string) {
		return []int64{s.Succeeded, s.Other, s.Failed}, fmt.Sprintf("%s succeeded, %s failed, %s other", number(s.Succeeded), number(s.Failed), number(s.Other))
	})
}

func (v *visit) latenessChart(a service.Activity) bars {
	label := func(ms float64) string { return length(time.Duration(ms) * time.Millisecond) }
	top := ceiling(float64(total(a).LateMax))
	for _, unit := range []float64{60_000, 3_600_000} {
		if top > unit {
			top = unit * ceiling(float64(total(a).LateMax)/unit)
		}
	}
	return v.barChart(a, []string{"mean", "worst"}, top, label, func(s job.Activity) ([]int64, string) {
		mean, worst := s.Lateness()
		return []int64{mean.Milliseconds(), (worst - mean).Milliseconds()}, length(mean) + " on average, " + length(worst) + " at worst"
	})
}

// outlook is a forecast as it is drawn: a line for each minute, in a box of 1440 by 100.
type outlook struct {
	axes
	runs           float64
	quiet, crowded string
	crowdedMinutes []int
}

const crowdedShown = 5

func (v *visit) outlookOf(f *job.Forecast) (o outlook) {
	var busy []int
	for i, m := range f.Minutes {
		if o.runs += m.Runs; m.Runs > 0 {
			busy = append(busy, i)
		}
	}
	if len(busy) == 0 {
		return o
	}
	slices.SortStableFunc(busy, func(a, b int) int { return cmp.Compare(f.Minutes[b].Runs, f.Minutes[a].Runs) })
	top := ceiling(f.Minutes[busy[0]].Runs)
	// A crowded minute has several runs, three times the average, and is within reach of the peak.
	crowd := max(5, 3*o.runs/job.ForecastMinutes, f.Minutes[busy[0]].Runs/2)
	var quiet, crowded strings.Builder
	for _, i := range busy {
		path := &quiet
		if f.Minutes[i].Runs >= crowd {
			path, o.crowdedMinutes = &crowded, append(o.crowdedMinutes, i)
		}
		fmt.Fprintf(path, "M%d 100v-%.0f", i, max(100*f.Minutes[i].Runs/top, 2))
	}
	o.axes, o.quiet, o.crowded = axes{count(top), count(top / 2), v.ticks(f.From, 24*time.Hour)}, quiet.String(), crowded.String()
	return o
}
