package pmi

import (
	"fmt"
	"strconv"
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

// MappingKey is the one under which a job's store has its layout.
const MappingKey = "PMI_process_mapping"

// ParseMapping reads a PMI_process_mapping as it stands, and does not repeat it.
func ParseMapping(text string) (job.Layout, error) {
	list, opened := strings.CutPrefix(strings.TrimSpace(text), "(vector,(")
	list, closed := strings.CutSuffix(list, "))")
	if !opened || !closed {
		return nil, fmt.Errorf("%.40q is no %s", text, MappingKey)
	}

	var layout job.Layout
	for triple := range strings.SplitSeq(list, "),(") {
		block, valid := parseBlock(triple)
		block.Rank = layout.Size()
		layout = append(layout, block)
		if !valid || layout.Size() > job.MaxRanks {
			return nil, fmt.Errorf("%s has the block %.40q", MappingKey, triple)
		}
	}
	return layout, nil
}

func parseBlock(triple string) (block job.Block, valid bool) {
	const bits = 30 // No product of two such numbers overflows.
	var numbers []int
	for word := range strings.SplitSeq(triple, ",") {
		n, err := strconv.ParseUint(word, 10, bits)
		if err != nil {
			return job.Block{}, false
		}
		numbers = append(numbers, int(n))
	}

	if len(numbers) != 3 || numbers[1] == 0 || numbers[2] == 0 {
		return job.Block{}, false
	}
	return job.Block{Node: numbers[0], Nodes: numbers[1], PerNode: numbers[2]}, true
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
