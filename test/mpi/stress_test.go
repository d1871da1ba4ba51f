package mpi

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// pmodels/mpich#7057: a race turned this failure into status 0.
func TestExitRightAfterInit(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	for range 100 {
		s.Run("tutti -n 2 %s quit 3", MPICH4.Program(t)).Exits(3)
	}
}

func TestNoHangOrWrongStatusBesideABusyLoop(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	busy := s.Start("while :; do :; done")
	for range 50 {
		s.Run("tutti -n 64 true").Succeeds()
	}
	for range 20 {
		s.Run("tutti -n 2 %s hello", OpenMPI416.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
	}
	busy.Signal(syscall.SIGKILL)
	busy.Wait()
}
