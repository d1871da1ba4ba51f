package mpilib

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
)

// SlurmLayout gives the variable in which srun counts each node's ranks, as in 4(x2),3. Charliecloud and podman-hpc
// wait for as many to share a container.
func SlurmLayout(layout job.Layout) string {
	onNode := map[int]int{}
	for _, block := range layout {
		for node := block.Node; node < block.Node+block.Nodes; node++ {
			onNode[node] += block.PerNode
		}
	}

	var runs []string
	nodes := slices.Sorted(maps.Keys(onNode))
	for len(nodes) > 0 {
		count := onNode[nodes[0]]
		length := slices.IndexFunc(nodes, func(node int) bool { return onNode[node] != count })
		if length < 0 {
			length = len(nodes)
		}

		run := strconv.Itoa(count)
		if length > 1 {
			run = fmt.Sprintf("%d(x%d)", count, length)
		}
		runs, nodes = append(runs, run), nodes[length:]
	}
	return "SLURM_STEP_TASKS_PER_NODE=" + strings.Join(runs, ",")
}
