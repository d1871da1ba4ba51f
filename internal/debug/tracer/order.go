package tracer

import (
	"cmp"
	"slices"
)

// rareFirst orders the threads of a process by how many of them are at the same place, after the main one. Hundreds of
// idle workers sleep at one place, and so cannot use up the time before one that is stuck has been read.
func rareFirst(pid int, threads []int, placeOf func(thread int) string) []int {
	places, crowds := map[int]string{}, map[string]int{}
	for _, thread := range threads {
		places[thread] = placeOf(thread)
		crowds[places[thread]]++
	}

	crowdOf := func(thread int) int {
		if thread == pid {
			return 0
		}
		return crowds[places[thread]]
	}
	return slices.SortedStableFunc(slices.Values(threads), func(a, b int) int {
		return cmp.Compare(crowdOf(a), crowdOf(b))
	})
}
