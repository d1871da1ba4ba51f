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
		if got := slurmLayout(job.LayoutOf(nodeOf)); got != "SLURM_STEP_TASKS_PER_NODE="+want {
			t.Errorf("%v: got %s, want %s", nodeOf, got, want)
		}
	}
}

func TestOnlyInASlurmJobIsAnythingCorrected(t *testing.T) {
	layout := job.LayoutOf([]int{0, 0})
	for inherited, want := range map[string]int{"PBS_JOBID=7": 0, "SLURM_JOB_ID=7": 5} {
		env := job.Env{inherited}
		got := append(Identity{Size: 2}.Corrections(env), LayoutCorrections(env, layout)...)
		if len(got) != want {
			t.Errorf("with %s: got %q, want %d variables", inherited, got, want)
		}
	}
}
