package slurm

import (
	"testing"

	. "tutti/test/harness"
)

func TestTheCurrentSlurmStaysInsideItsCluster(t *testing.T) {
	t.Parallel()
	const versions = "slurmd -V; getconf GNU_LIBC_VERSION"
	machine := NewShell(t)
	before := machine.Run(versions).Stdout

	s := NewCluster(t, 1, CurrentSlurm)
	for _, line := range []string{"srun --version", "scontrol show node n1 | grep -o 'Version=[0-9.]*' | tr = ' '"} {
		if got := ReleaseIn(t, s.Run(line).Succeeds().Stdout); got < 2411 {
			t.Errorf("%s: got release %d, want 2411 or later", line, got)
		}
	}
	machine.Run(versions).Prints(before)
}
