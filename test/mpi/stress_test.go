package mpi

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// pmodels/mpich#7057: a race turned this failure into status 0.
func TestExitRightAfterInit(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("for i in $(seq 100); do tutti --oversubscribe -n 2 %s quit 3 2>/dev/null >&2; echo $?; done | sort -u", MPICH4.Program(t)).Prints("3\n")
}

func TestNoHangOrWrongStatusBesideABusyLoop(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	busy := s.Start("while :; do :; done")
	s.Run("for i in $(seq 50); do tutti -n 64 true; echo $?; done | sort -u").Succeeds().Prints("0\n")
	s.Run("for i in $(seq 20); do tutti -n 2 %s hello; echo $?; done | sort -u", OpenMPI416.Program(t)).Succeeds().PrintsLines(append(Hellos(2), "0")...)
	busy.Signal(syscall.SIGKILL)
	busy.Wait()
}
