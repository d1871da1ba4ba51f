package local

import (
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// Open MPI 5 sends this text to its launcher instead of printing it.
func TestOpenMPI5AbortTextIsShown(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("tutti -n 1 %s fail abort 3", OpenMPI5.Program(t)).Exits(3).Mentions("MPI_ABORT was invoked")
}

// pmodels/mpich#7057: a race turned this failure into status 0.
func TestExitRightAfterInit(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("for i in $(seq 100); do tutti --oversubscribe -n 2 %s quit 3 2>/dev/null >&2; echo $?; done | sort -u", MPICH4.Program(t)).Prints("3\n")
}

func TestPlainProgramFails(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.Run(`mkfifo go; tutti -n 1 sh -c 'read x <go; echo last words >&2; exit 3' : -n 1 sh -c 'trap "" TERM; echo >go; sleep 1000'`).
		Exits(3).Mentions(`\Alast words\ntutti: `).Says("rank 0 .* exited with status 3", "stopped the other rank")
	s.Run(`tutti -n 1 sh -c 'printf unfinished >&2; kill -KILL $$'`).Exits(137).Mentions(`\Aunfinished\ntutti: rank 0 .* SIGKILL`)
}

func TestBrokenPMIClient(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run(`tutti --pmi-fd -n 1 bash -c 'echo cmd=dance >&$PMI_FD; head -1 <&$PMI_FD'`).Succeeds().Prints("cmd=dance_result rc=1 msg=unknown_command\n")
	s.Run(`tutti --pmi-fd -n 1 bash -c 'cat /dev/zero >&$PMI_FD'`).Exits(125).Says("rank 0 .* malformed PMI request", "stopped")
	s.Run(`tutti --pmi-fd -n 1 bash -c 'yes cmd=get_maxes >&$PMI_FD'`).Exits(125).Says("does not read the replies", "stopped")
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
