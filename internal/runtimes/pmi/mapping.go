package pmi

import (
	"fmt"
	"strings"

	"tutti/internal/job"
)

// processMapping gives PMI_process_mapping, from which MPICH learns which ranks share a node.
// Clients repeat the list until all ranks are placed, so a cyclic layout needs only its first round.
// A layout too irregular for one value gives "", and clients then compare host names.
func processMapping(layout job.Layout) string {
	// MPICH wants nodes numbered without gaps, in the order of their first ranks.
	number := map[int]int{}
	nodeOf := make([]int, 0, layout.Size())
	for _, node := range layout.All() {
		if _, seen := number[node]; !seen {
			number[node] = len(number)
		}
		nodeOf = append(nodeOf, number[node])
	}
	if text := vector(nodeOf); text != "" {
		return text
	}
	return vector(nodeOf[:period(nodeOf)])
}

func vector(nodeOf []int) string {
	var text strings.Builder
	for _, block := range job.LayoutOf(nodeOf) {
		if fmt.Fprintf(&text, ",(%d,%d,%d)", block.Node, block.Nodes, block.PerNode); text.Len() > maxValue-16 {
			return ""
		}
	}
	return "(vector" + text.String() + ")"
}

// period returns the length of the shortest prefix whose repetition starts with the whole list.
func period(list []int) int {
	border := make([]int, len(list))
	for i := 1; i < len(list); i++ {
		k := border[i-1]
		for k > 0 && list[i] != list[k] {
			k = border[k-1]
		}
		if list[i] == list[k] {
			k++
		}
		border[i] = k
	}
	return len(list) - border[len(list)-1]
}
