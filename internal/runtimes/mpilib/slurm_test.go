package mpilib

import (
	"testing"

	"tutti/internal/job"
)

func TestSlurmsLayoutCountsEachNodesRanks(t *testing.T) {
	for want, nodeOf := range map[string][]int{
		"1":         {3},
		"2(x2),1":   {0, 1, 2, 0, 1},
		"1,3,1(x2)": {1, 1, 1, 0, 5, 7},
	} {
		if got := SlurmLayout(job.LayoutOf(nodeOf)); got != "SLURM_STEP_TASKS_PER_NODE="+want {
			t.Errorf("%v: got %s, want %s", nodeOf, got, want)
		}
	}
}
