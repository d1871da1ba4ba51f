package slurm

import (
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched/schedtest"
)

func TestAJobsEndIsFoundAmongOthers(t *testing.T) {
	for answer, want := range map[string]time.Time{
		"70|5|\n7|1700000000|\n": time.Unix(1700000000, 0),
		"7|NONE|\n":              {},
	} {
		got, err := parseEnd(answer, "7")
		if !got.Equal(want) || err != nil {
			t.Errorf("%q: got %v and %v, want %v", answer, got, err, want)
		}
	}

	for _, answer := range []string{"", "70|5|\n", "7|N/A|\n", "7|2026-01-01T00:00:00|\n"} {
		got, err := parseEnd(answer, "7")
		if err == nil {
			t.Errorf("%q: got %v, want an error", answer, got)
		}
	}
}

func TestTheVariablesGiveAJobsMemoryAndEnd(t *testing.T) {
	for variable, want := range map[string][2]int64{
		"SLURM_MEM_PER_NODE=1000": {1000 << 20, 1000 << 20},
		"SLURM_MEM_PER_CPU=100":   {400 << 20, 800 << 20},
		"SLURM_MEM_PER_NODE=0":    {},
	} {
		env := inJob(t, "far[1-2]", 2).With(job.Env{variable, "SLURM_JOB_CPUS_PER_NODE=4,8", "SLURM_JOB_END_TIME=99"})
		c := expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4, far2:4")
		got := [2]int64{c.Nodes[0].GrantedMemory, c.Nodes[1].GrantedMemory}
		if got != want || c.Allocation.End.Unix() != 99 {
			t.Errorf("%s: got %v until %v, want %v until 99", variable, got, c.Allocation.End.Unix(), want)
		}
	}
}
