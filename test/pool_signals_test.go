package test

import (
	"syscall"
	"testing"
)

func TestAPoolHearsASignalWhileItAsksSlurm(t *testing.T) {
	t.Parallel()
	s := newShell(t, "SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=localhost", "SLURM_JOB_NUM_NODES=1",
		"SLURM_TASKS_PER_NODE=1", "SLURM_JOB_CPUS_PER_NODE=1")
	// This squeue answers only a pool that has not ended it, and so tells of one that waits on.
	for _, name := range []string{"squeue", "sinfo", "scontrol", "srun"} {
		s.write("bin/"+name, "#!/bin/sh\ntouch asked; sleep 10; touch answered\n")
	}
	pool := s.start("PATH=$PWD/bin:$PATH exec tutti pool true")
	await(t, "the question", func() bool { return s.has("asked") })

	pool.signal(syscall.SIGTERM)
	pool.wait().exits(143).says("^interrupted by SIGTERM$")
	s.run("ls").prints("asked\nbin\n")
	s.awaitNothingLeft()
}
