package chart

import (
	"math"
	"sort"
)

const sliceWidth = 4

// Slice sums up the jobs in a short time.
type Slice struct {
	X, W float64
	// Layers has an entry for each kind of job.
	Layers []Layer
}

// Layer is the jobs of one kind in a Slice.
type Layer struct {
	Rect
	// Cores is the mean that they held.
	Cores float64
	// Ended counts those that ended in the slice.
	Ended int
}

// emptySlices cover the plot but for its gaps, which would lower the mean of a slice that reached into one.
func emptySlices(times timeAxis, kinds int) (all []Slice) {
	parts := []Rect{{W: Width}}
	if times.gap > 0 {
		parts = times.parts()
	}

	for _, part := range parts {
		count := max(math.Round(part.W/sliceWidth), 1)
		for i := range int(count) {
			left, right := round(part.X+part.W*float64(i)/count), round(part.X+part.W*float64(i+1)/count)
			all = append(all, Slice{X: left, W: max(round(right-left), 0.01), Layers: make([]Layer, kinds)})
		}
	}
	return all
}

// slice also returns the most cores in a slice.
func slice(times timeAxis, jobs []Job, kinds int) (all []Slice, peak float64) {
	all = emptySlices(times, kinds)
	indexOf := func(x float64) int {
		return max(sort.Search(len(all), func(i int) bool { return all[i].X > x })-1, 0)
	}

	for _, job := range jobs {
		left, right := times.x(job.Run, job.Start), times.x(job.Run, job.End)
		last := indexOf(round(right))
		for _, s := range all[min(indexOf(left), last) : last+1] {
			s.Layers[job.Kind].Cores += job.Cores * max(min(right, s.X+s.W)-max(left, s.X), 0) / s.W
		}
		all[last].Layers[job.Kind].Ended++
	}

	for _, s := range all {
		cores := 0.0
		for _, layer := range s.Layers {
			cores += layer.Cores
		}
		peak = max(peak, cores)
	}
	return all, peak
}

func (s Slice) stack(axis coreAxis) {
	below := 0.0
	for i, layer := range s.Layers {
		top, bottom := axis.y(below+layer.Cores), axis.y(below)
		s.Layers[i].Rect = rect(s.X, top, s.W, bottom-top)
		below += layer.Cores
	}
}
