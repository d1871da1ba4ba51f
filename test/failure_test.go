package test

import (
	"syscall"
	"testing"
)

func TestFirstFailureEndsTheJob(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
		for _, c := range []struct {
			how     string
			status  int
			message string
		}{
			{"segv", 139, `^rank 2 on \S+ was killed by SIGSEGV \(mpitest.\w+, pid \d+\)$`},
			{"abort 42", 42, "^rank 2 .* called MPI_Abort with code 42 "},
			{"exit 0", 1, "^rank 2 .* exited without calling MPI_Finalize "},
		} {
			s.run("tutti -n 3 %s fail %s", l.program(t), c.how).exits(c.status).says(c.message, "^stopped the other 2 ranks$")
		}
	})
}

func TestAbortCodeNeverWrapsToZero(t *testing.T) {
	forLibraries(t, []library{openMPI4, mpich4}, func(t *testing.T, l library) {
		newShell(t).run("tutti --oversubscribe -n 2 %s fail abort 512", l.program(t)).exits(1).says("MPI_Abort with code 512", "stopped")
	})
}

// Open MPI 5 sends this text to its launcher instead of printing it.
func TestOpenMPI5AbortTextIsShown(t *testing.T) {
	t.Parallel()
	newShell(t).run("tutti -n 1 %s fail abort 3", openMPI5.program(t)).exits(3).mentions("MPI_ABORT was invoked")
}

// pmodels/mpich#6124
func TestRankLeavesBeforeInit(t *testing.T) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		newShell(t).run("tutti --oversubscribe -n 1 %s hello : -n 1 true", l.program(t)).exits(1).
			says(`^rank 1 .* exited without calling MPI_Init.*\(true, pid`, "stopped the other rank")
	})
}

func TestSlowRankIsNoFailure(t *testing.T) {
	forLibraries(t, []library{openMPI4, mpich4}, func(t *testing.T, l library) {
		newShell(t).run("tutti --oversubscribe -n 1 %s hello : -n 1 sh -c 'sleep 3; %[1]s hello'", l.program(t)).succeeds().printsLines(hellos(2)...)
	})
}

func TestFailureAfterFinalizeSparesTheOthers(t *testing.T) {
	forLibraries(t, []library{openMPI4, mpich4}, func(t *testing.T, l library) {
		newShell(t).run("tutti --oversubscribe -n 2 %s late", l.program(t)).exits(4).prints("rank 1 finished\n").says("rank 0 .* exited with status 4")
	})
}

// pmodels/mpich#7057: a race turned this failure into status 0.
func TestExitRightAfterInit(t *testing.T) {
	t.Parallel()
	newShell(t).run("for i in $(seq 100); do tutti --oversubscribe -n 2 %s quit 3 2>/dev/null >&2; echo $?; done | sort -u", mpich4.program(t)).prints("3\n")
}

func TestPlainProgramFails(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.run(`mkfifo go; tutti -n 1 sh -c 'read x <go; echo last words >&2; exit 3' : -n 1 sh -c 'trap "" TERM; echo >go; sleep 1000'`).
		exits(3).mentions(`\Alast words\ntutti: `).says("rank 0 .* exited with status 3", "stopped the other rank")
	s.run(`tutti -n 1 sh -c 'printf unfinished >&2; kill -KILL $$'`).exits(137).mentions(`\Aunfinished\ntutti: rank 0 .* SIGKILL`)
}

func TestProgramCannotStart(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	s.write("windows", "#!/bin/sh\r\necho\r\n")
	s.write("garbage", "\x00\x01\x02")
	s.run("touch plain; mkdir dir")
	s.run("tutti -n 4 no-such-program").exits(127).says("^cannot find no-such-program on ", "neither on PATH")
	s.run("tutti -n 1 touch started : -n 1 ./missing; echo $?; ls started").prints("127\n").says("cannot find ./missing")
	s.run("tutti -n 4 ./plain").exits(126).says("cannot run ./plain .* permission denied", "chmod")
	s.run("tutti -n 4 ./dir").exits(126).says("is a directory")
	s.run("tutti -n 4 ./garbage").exits(126).says("exec format error")
	s.run("tutti -n 4 ./windows").exits(126).says("interpreter", "Unix line endings")
	s.run("tutti -wdir missing true").exits(125).says("cannot enter the directory .*/missing", "-wdir")
	s.run("ulimit -n 60; tutti -n 40 sleep 1000").exits(125).says("too many open files", "ulimit -Hn")
}

func TestBrokenPMIClient(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run(`tutti --pmi-fd -n 1 bash -c 'echo cmd=dance >&$PMI_FD; head -1 <&$PMI_FD'`).succeeds().prints("cmd=dance_result rc=1 msg=unknown_command\n")
	s.run(`tutti --pmi-fd -n 1 bash -c 'cat /dev/zero >&$PMI_FD'`).exits(125).says("rank 0 .* malformed PMI request", "stopped")
	s.run(`tutti --pmi-fd -n 1 bash -c 'yes cmd=get_maxes >&$PMI_FD'`).exits(125).says("does not read the replies", "stopped")
}

func TestNoHangOrWrongStatusBesideABusyLoop(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	busy := s.start("while :; do :; done")
	s.run("for i in $(seq 50); do tutti -n 64 true; echo $?; done | sort -u").succeeds().prints("0\n")
	s.run("for i in $(seq 20); do tutti -n 2 %s hello; echo $?; done | sort -u", openMPI416.program(t)).succeeds().printsLines(append(hellos(2), "0")...)
	busy.signal(syscall.SIGKILL)
	busy.wait()
}
