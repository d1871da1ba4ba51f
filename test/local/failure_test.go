package local

import (
	"testing"

	. "tutti/test/harness"
)

// Open MPI 5 sends this text to its launcher instead of printing it.
func TestOpenMPI5AbortTextIsShown(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("tutti -n 1 %s fail abort 3", OpenMPI5.Program(t)).Exits(3).Mentions("MPI_ABORT was invoked")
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
