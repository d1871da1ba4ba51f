package chart

import (
	"fmt"
	"math"
	"strconv"
)

const (
	gapWidth = 16
	// maxGaps is the most that are marked. More runs than that follow each other directly.
	maxGaps = 20
	// shortestRun gives a width to a run that took no time.
	shortestRun = 0.001
	tickSpacing = 80
)

// timeAxis puts the runs side by side, on one scale.
type timeAxis struct {
	// edges has the left edge of each run.
	edges          []float64
	perSecond, gap float64
}

func newTimeAxis(runs []Run) (a timeAxis) {
	if len(runs)-1 <= maxGaps {
		a.gap = gapWidth
	}
	seconds := 0.0
	for _, run := range runs {
		seconds += max(run.Seconds, shortestRun)
	}
	a.perSecond = (Width - a.gap*float64(len(runs)-1)) / seconds

	edge := 0.0
	for _, run := range runs {
		a.edges = append(a.edges, edge)
		edge += max(run.Seconds, shortestRun)*a.perSecond + a.gap
	}
	return a
}

func (a timeAxis) x(run int, seconds float64) float64 { return a.edges[run] + seconds*a.perSecond }

func (a timeAxis) end(run int) float64 {
	if run+1 < len(a.edges) {
		return a.edges[run+1] - a.gap
	}
	return Width
}

func (a timeAxis) parts() (parts []Rect) {
	for run, edge := range a.edges {
		parts = append(parts, rect(edge, 0, a.end(run)-edge, Height))
	}
	return parts
}

func (a timeAxis) gaps() (gaps []Rect) {
	if a.gap == 0 {
		return nil
	}
	for _, edge := range a.edges[1:] {
		gaps = append(gaps, rect(edge-a.gap, 0, a.gap, Height))
	}
	return gaps
}

// ticks count from the start of each run, or through all of them if their gaps are not marked.
func (a timeAxis) ticks() (ticks []Tick) {
	if a.gap == 0 {
		a.edges = a.edges[:1]
	}

	const labelWidth = 40
	step, unit := chooseStep(tickSpacing / a.perSecond)
	for run := range a.edges {
		for seconds := 0.0; a.x(run, seconds) <= a.end(run); seconds += step {
			at := round(a.x(run, seconds))
			for len(ticks) > 0 && at-ticks[len(ticks)-1].At < labelWidth {
				ticks = ticks[:len(ticks)-1]
			}
			ticks = append(ticks, Tick{at, unit.label(seconds)})
		}
	}
	return ticks
}

type timeUnit struct {
	name    string
	seconds float64
	steps   []float64
}

func (u timeUnit) label(seconds float64) string {
	if seconds == 0 {
		return "0"
	}
	return fmt.Sprintf("%s %s", strconv.FormatFloat(seconds/u.seconds, 'f', 0, 64), u.name)
}

// chooseStep returns the first round time that is no shorter than some seconds.
func chooseStep(least float64) (float64, timeUnit) {
	for _, unit := range []timeUnit{
		{"ms", 0.001, []float64{1, 2, 5, 10, 20, 50, 100, 200, 500}},
		{"s", 1, []float64{1, 2, 5, 10, 20, 30}},
		{"min", 60, []float64{1, 2, 5, 10, 20, 30}},
		{"h", 3600, []float64{1, 2, 3, 6, 12}},
	} {
		for _, step := range unit.steps {
			if step*unit.seconds >= least {
				return step * unit.seconds, unit
			}
		}
	}

	day := timeUnit{name: "d", seconds: 24 * 3600}
	return math.Ceil(least/day.seconds) * day.seconds, day
}
