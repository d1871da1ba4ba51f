package mpi

import (
	"testing"

	. "tutti/test/harness"
)

func TestFirstFailureEndsTheJob(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
		for _, c := range []struct {
			how     string
			status  int
			message string
		}{
			{"segv", 139, `^rank 2 on \S+ was killed by SIGSEGV \(mpitest.\w+, pid \d+\)$`},
			{"abort 42", 42, "^rank 2 .* called MPI_Abort with code 42 "},
			{"exit 0", 1, "^rank 2 .* exited without calling MPI_Finalize "},
		} {
			s.Run("tutti -n 3 %s fail %s", l.Program(t), c.how).Exits(c.status).Says(c.message, "^stopped the other 2 ranks$")
		}
	})
}

func TestAbortCodeNeverWrapsToZero(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, MPICH4}, func(t *testing.T, l Library) {
		NewShell(t).Run("tutti --oversubscribe -n 2 %s fail abort 512", l.Program(t)).Exits(1).Says("MPI_Abort with code 512", "stopped")
	})
}

// pmodels/mpich#6124
func TestRankLeavesBeforeInit(t *testing.T) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		NewShell(t).Run("tutti --oversubscribe -n 1 %s hello : -n 1 true", l.Program(t)).Exits(1).
			Says(`^rank 1 .* exited without calling MPI_Init.*\(true, pid`, "stopped the other rank")
	})
}

func TestSlowRankIsNoFailure(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, MPICH4}, func(t *testing.T, l Library) {
		NewShell(t).Run("tutti --oversubscribe -n 1 %s hello : -n 1 sh -c 'sleep 3; %[1]s hello'", l.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
	})
}

func TestFailureAfterFinalizeSparesTheOthers(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, MPICH4}, func(t *testing.T, l Library) {
		NewShell(t).Run("tutti --oversubscribe -n 2 %s late", l.Program(t)).Exits(4).Prints("rank 1 finished\n").Says("rank 0 .* exited with status 4")
	})
}
