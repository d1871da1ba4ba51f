package profile

import (
	"maps"
	"slices"
)

// levels holds the time for which a count of cores has had each value.
type levels map[int]float64

// peak is the highest that was reached for a twentieth of the time. Libraries such as OpenBLAS keep all cores busy for
// a moment as they start.
func (l levels) peak() int {
	var all, above float64
	for _, seconds := range l {
		all += seconds
	}

	for _, level := range slices.Backward(slices.Sorted(maps.Keys(l))) {
		above += l[level]
		if above >= all/20 {
			return level
		}
	}
	return 0
}
