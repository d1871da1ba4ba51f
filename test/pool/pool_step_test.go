package pool

import (
	"testing"

	. "tutti/test/harness"
)

// Charliecloud, which a wrapper may call unseen, would put the ranks of all jobs with one such name in one image.
func TestAPoolsJobsDoNotShareTheNameOfALaunch(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	s.Run(`salloc -Q -N 1 tutti pool tutti -n 1 sh -c 'echo ${SLURM_STEP_ID-none} $SLURM_STEPID'`).Succeeds().
		Prints("none 0\n")
}

func TestAPoolsJobsGetNoVariableThatItsDaemonSetForItself(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1)
	s.Write("both", `#!/bin/sh
tutti -n 1 env | cut -d= -f1 | sort >alone
tutti pool tutti -n 1 env | cut -d= -f1 | sort >pooled
grep -x PATH pooled; comm -13 alone pooled | grep -v TUTTI_
`)
	s.Run("salloc -Q -N 1 ./both").Prints("PATH\n")
}
