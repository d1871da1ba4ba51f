package mpi

import (
	"testing"

	. "tutti/test/harness"
)

func TestMPICH40FinalizesOverTCP(t *testing.T) {
	t.Parallel()
	s, program := NewCluster(t, 2).With(QuickInit...), MPICH4.Build(t, "latecomer")
	for _, launch := range []string{"-host n1:2,n2:2", "--oversubscribe -n 4 unshare --ipc"} {
		s.Run("tutti %s %s", launch, program).Succeeds().Prints("all have finished\n")
	}
}
