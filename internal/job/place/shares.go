package place

import (
	"cmp"
	"slices"

	"tutti/internal/job/topo"
)

// unit is what a rank gets a whole number of: the allowed CPUs of one core, or one hardware thread.
type unit = []topo.CPU

// equalShares divides units among n ranks, with at least some for each. They must fit.
//
// A share is aligned when, at each level, it lies within one object or is made of whole objects.
// The largest aligned size wins. Where alignment would idle half of what could be used, as under a
// ragged CPU mask, the narrowest level is given up first.
func equalShares(units []unit, n, least int) [][]unit {
	even := len(units) / n
	for levels := alignmentLevels(units); ; levels = levels[:len(levels)-1] {
		for size := even; 2*size > even && size >= least; size-- {
			if shares := carve(units, levels, size); len(shares) >= n {
				return choose(shares, n)
			}
		}
	}
}

// sizedShares returns n shares of a given size, as well aligned as can be. They must fit.
func sizedShares(units []unit, n, size int) [][]unit {
	for levels := alignmentLevels(units); ; levels = levels[:len(levels)-1] {
		if shares := carve(units, levels, size); len(shares) >= n {
			return choose(shares, n)
		}
	}
}

// alignmentLevels orders package, NUMA and L3 from the widest. An L3 may hold several NUMA domains or the reverse.
func alignmentLevels(units []unit) []topo.Level {
	levels := []topo.Level{topo.Package, topo.NUMA, topo.L3}
	levels = slices.DeleteFunc(levels, func(level topo.Level) bool { return len(split(units, level)) == 1 })
	slices.SortStableFunc(levels, func(a, b topo.Level) int { return cmp.Compare(len(split(units, a)), len(split(units, b))) })
	return levels
}

// split cuts units where the object at a level changes.
func split(units []unit, level topo.Level) [][]unit {
	var objects [][]unit
	for start, end := 0, 1; start < len(units); end++ {
		if end == len(units) || units[end][0].In[level] != units[start][0].In[level] {
			objects = append(objects, units[start:end])
			start = end
		}
	}
	return objects
}

// carve returns as many aligned shares of a size as fit.
func carve(units []unit, levels []topo.Level, size int) [][]unit {
	if len(levels) == 0 {
		return slices.Collect(slices.Chunk(units[:len(units)-len(units)%size], size))
	}
	var shares [][]unit
	var run [][]unit // adjacent objects, each smaller than a share
	total := 0
	for _, object := range split(units, levels[0]) {
		if len(object) >= size {
			shares = append(shares, carve(object, levels[1:], size)...)
			run, total = nil, 0
			continue
		}
		run, total = append(run, object), total+len(object)
		for total > size {
			run, total = run[1:], total-len(run[0])
		}
		if total == size {
			shares = append(shares, slices.Concat(run...))
			run, total = nil, 0
		}
	}
	return shares
}

// choose picks n shares: those on faster cores first, and otherwise evenly over the node's domains.
func choose(shares [][]unit, n int) [][]unit {
	speeds := make([]int, len(shares))
	for i, share := range shares {
		for _, u := range share {
			speeds[i] += u[0].Speed
		}
	}
	slowest := slices.Sorted(slices.Values(speeds))[len(shares)-n]
	var picked, tied []int
	for i, speed := range speeds {
		if speed > slowest {
			picked = append(picked, i)
		} else if speed == slowest {
			tied = append(tied, i)
		}
	}
	picked = append(picked, spread(shares, tied, n-len(picked))...)
	slices.Sort(picked)
	chosen := make([][]unit, n)
	for i, index := range picked {
		chosen[i] = shares[index]
	}
	return chosen
}

// spread picks n of the candidates so that every cache and domain gets its part, and takes
// the first ones within each so that the result is easy to read.
func spread(shares [][]unit, candidates []int, n int) []int {
	home := func(i int) [3]int { return [3]int(shares[candidates[i]][0][0].In[:topo.L2]) }
	var picked []int
	for start, end := 0, 1; start < len(candidates); end++ {
		if end == len(candidates) || home(end) != home(start) {
			due := (end*n + len(candidates) - 1) / len(candidates)
			picked = append(picked, candidates[start:start+due-len(picked)]...)
			start = end
		}
	}
	return picked
}

func cpusOf(share []unit) topo.Set { return topo.IDs(slices.Concat(share...)) }
