package sched_test

import (
	"fmt"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sched/schedtest"
	"tutti/internal/sys/proc"
)

func TestReadAllocation(t *testing.T) {
	const inJob = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-3] SLURM_JOB_CPUS_PER_NODE=8(x3) "
	for env, want := range map[string]string{
		inJob + "SLURM_TASKS_PER_NODE=5,1(x2)":                        "n1:5 n2:1 n3:1",
		inJob + "SLURM_CPUS_PER_TASK=4":                               "n1:2 n2:2 n3:2",
		inJob + "SLURM_TASKS_PER_NODE=1 SLURM_STEP_ID=0":              "n1:8 n2:8 n3:8",
		inJob + "SLURM_TASKS_PER_NODE=2(x3) SLURM_STEP_ID=4294967290": "n1:2 n2:2 n3:2",
		inJob + "SLURM_TASKS_PER_NODE=2(x99999999999)":                "does not describe 3 nodes",
		"SLURM_JOB_ID=--help SLURM_JOB_NODELIST=n1":                   `SLURM_JOB_ID is "--help"`,
		"LSB_HOSTS=a":               "a:1",
		"PBS_NODEFILE=/nonexistent": "cannot read the PBS allocation",
	} {
		command := schedtest.CommandOf(append(strings.Fields(env), "PATH="+t.TempDir()), job.Automatic)
		a, err := known().Find(t.Context(), command, proc.Alone{})
		got := fmt.Sprint(err)
		if err == nil {
			got = ""
			for _, host := range a.Hosts {
				got += fmt.Sprintf("%s:%d ", host.Name, host.Slots)
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", env, got)
		}
	}
}
