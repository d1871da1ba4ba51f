// Package chart lays out pictures of a pool's cores, or a launch's ranks, over time. Their size is bounded, however
// many jobs or ranks there are.
//
// It is a pure core.
package chart

import (
	"fmt"
	"math"
	"strconv"
)

// The plot's size, in the picture's units. Its origin is the top left corner.
const (
	Width  = 1080
	Height = 300
)

// MaxBars is the most jobs that are drawn one by one.
const MaxBars = 1500

// Job is the time for which an attempt held cores.
type Job struct {
	// Run is an index of the runs, and Start and End are seconds since that run began.
	Run        int
	Start, End float64
	// Cores is above 0, and has a fraction if it is a mean.
	Cores float64
	// Kind is the job's layer in a stack, from the bottom.
	Kind int
}

// Run is one life of a pool.
type Run struct {
	Seconds float64
	// Cores is 0 if it is not known.
	Cores int
}

// Rect is a part of the plot.
type Rect struct{ X, Y, W, H float64 }

// Tick is a labelled place on an axis.
type Tick struct {
	At    float64
	Label string
}

// Chart has either Bars or Slices.
type Chart struct {
	// Bars has the rectangles of each job. A job has several if the idle cores were not adjacent.
	Bars   [][]Rect
	Slices []Slice
	// Runs has the part of the plot that each run takes, and Gaps marks where time is left out between them.
	Runs, Gaps []Rect
	// Capacity is an SVG path along the number of cores that the pool had.
	Capacity     string
	Times, Cores []Tick
}

// Draw takes at least one job, whose kinds lie below kinds.
func Draw(runs []Run, jobs []Job, kinds int) (c Chart) {
	times := newTimeAxis(runs)
	c.Runs, c.Gaps, c.Times = times.parts(), times.gaps(), times.ticks()

	var peak float64
	lanes, fits := assignLanes(jobs)
	if fits {
		peak = highestLane(lanes)
	} else {
		c.Slices, peak = slice(times, jobs, kinds)
	}
	for _, run := range runs {
		peak = max(peak, float64(run.Cores))
	}

	cores := coreAxis{top: max(math.Ceil(peak-0.01), 1)}
	c.Cores, c.Capacity = cores.ticks(), capacityPath(runs, c.Runs, cores)
	for i := range lanes {
		c.Bars = append(c.Bars, bar(jobs[i], lanes[i], times, cores))
	}
	for i := range c.Slices {
		c.Slices[i].stack(cores)
	}
	return c
}

func bar(job Job, lanes []span, times timeAxis, cores coreAxis) (rects []Rect) {
	const thinnest = 1.5
	left, right := times.x(job.Run, job.Start), times.x(job.Run, job.End)
	for _, s := range lanes {
		top, bottom := cores.y(inCores(s.high)), cores.y(inCores(s.low))
		rects = append(rects, rect(left, top, max(right-left, thinnest), bottom-top))
	}
	return rects
}

func rect(x, y, w, h float64) Rect { return Rect{round(x), round(y), round(w), round(h)} }

// round keeps the numbers in a page short.
func round(x float64) float64 { return math.Round(x*100) / 100 }

// coreAxis goes from no cores at the bottom of the plot to top.
type coreAxis struct{ top float64 }

func (a coreAxis) y(cores float64) float64 { return Height * (1 - cores/a.top) }

func (a coreAxis) ticks() (ticks []Tick) {
	const most = 8
	step := 1.0
	for a.top/step > most {
		step *= 2 // nodes and jobs mostly have a power of two
	}
	for cores := 0.0; cores <= a.top; cores += step {
		ticks = append(ticks, Tick{round(a.y(cores)), strconv.FormatFloat(cores, 'f', 0, 64)})
	}
	return ticks
}

// capacityPath has at most one piece for each unit of the width.
func capacityPath(runs []Run, parts []Rect, cores coreAxis) (path string) {
	from := 0.0
	for i, run := range runs {
		to := round(parts[i].X + parts[i].W)
		continues := i+1 < len(runs) && (runs[i+1].Cores == run.Cores || to-from < 1)
		if continues {
			continue
		}
		if run.Cores > 0 {
			path += fmt.Sprintf("M%v %vH%v", from, round(cores.y(float64(run.Cores))), to)
		}
		if i+1 < len(runs) {
			from = parts[i+1].X
		}
	}
	return path
}
