package profile

import (
	"maps"
	"math"
	"slices"
)

const firstStep = 0.25

// Cell is the sums of some ranks within one step.
type Cell struct {
	_ struct{} `cbor:",toarray"`
	// Seconds is the length of their windows, and Memory their RSS times that.
	Seconds, CPU, Memory float32
	Unwound, InMPI       float32
}

func (c Cell) plus(other Cell, part float32) Cell {
	return Cell{
		Seconds: c.Seconds + part*other.Seconds, CPU: c.CPU + part*other.CPU, Memory: c.Memory + part*other.Memory,
		Unwound: c.Unwound + part*other.Unwound, InMPI: c.InMPI + part*other.InMPI,
	}
}

// Timeline is a History that can still be added to. Its steps double in length whenever they run out.
type Timeline struct {
	// Size is that of the first job.
	Size      int
	Doublings int
	Rows      map[int][]Cell
}

func (t *Timeline) step() float64 { return math.Ldexp(firstStep, t.Doublings) }

func (t *Timeline) ranksPerRow() int { return (t.Size + MaxRows - 1) / MaxRows }

// add spreads a cell over the seconds before a time.
func (t *Timeline) add(rank int, at, seconds float64, cell Cell) {
	for at > MaxSteps*t.step() {
		t.double()
	}

	step, from := t.step(), max(at-seconds, 0)
	for i := int(from / step); float64(i)*step < at; i++ {
		overlap := min(at, float64(i+1)*step) - max(from, float64(i)*step)
		t.addTo(rank/t.ranksPerRow(), i, cell, float32(ratio(overlap, at-from)))
	}
}

func (t *Timeline) addTo(row, step int, cell Cell, part float32) {
	if t.Rows == nil {
		t.Rows = map[int][]Cell{}
	}
	for len(t.Rows[row]) <= step {
		t.Rows[row] = append(t.Rows[row], Cell{})
	}
	t.Rows[row][step] = t.Rows[row][step].plus(cell, part)
}

func (t *Timeline) double() {
	finer := *t
	t.Doublings, t.Rows = t.Doublings+1, nil
	t.merge(finer)
}

func (t *Timeline) merge(other Timeline) {
	t.Size = max(t.Size, other.Size)
	for t.Doublings < other.Doublings {
		t.double()
	}
	for row, cells := range other.Rows {
		for i, cell := range cells {
			t.addTo(row, i>>(t.Doublings-other.Doublings), cell, 1)
		}
	}
}

// History is nil if nothing was measured.
func (t *Timeline) History() *History {
	steps := 0
	for _, cells := range t.Rows {
		steps = max(steps, len(cells))
	}
	if steps == 0 {
		return nil
	}

	h := &History{StepSeconds: t.step()}
	for _, index := range slices.Sorted(maps.Keys(t.Rows)) {
		first := index * t.ranksPerRow()
		row := Row{
			FirstRank: first, LastRank: min(first+t.ranksPerRow(), t.Size) - 1,
			MPIShare: make([]*float64, steps), CPUPercent: make([]*float64, steps), RSS: make([]*float64, steps),
		}
		for i, cell := range t.Rows[index] {
			row.MPIShare[i] = mean(cell.InMPI, cell.Unwound, 1000)
			row.CPUPercent[i] = mean(100*cell.CPU, cell.Seconds, 10)
			row.RSS[i] = mean(cell.Memory, cell.Seconds, 1)
		}
		h.Rows = append(h.Rows, row)
	}
	return h
}

// mean is rounded to some parts of one, and nil if there is no time to divide by.
func mean(sum, seconds float32, parts float64) *float64 {
	if seconds <= 0 {
		return nil
	}
	return new(rounded(float64(sum/seconds), parts))
}

func rounded(value, parts float64) float64 { return math.Round(value*parts) / parts }
