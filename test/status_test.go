package test

import (
	"regexp"
	"syscall"
	"testing"
)

// awaitStatus asks until the answer matches, since a rank cannot announce that it has begun to wait.
func awaitStatus(s *shell, command, pattern string) {
	s.t.Helper()
	var last result
	defer func() {
		if s.t.Failed() {
			s.t.Log(last)
		}
	}()
	await(s.t, pattern, func() bool {
		last = s.run(command)
		return regexp.MustCompile(pattern).MatchString(last.stdout)
	})
}

func TestStacksFindTheStuckRank(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 3).with(quickInit...)
	s.run("tutti status").succeeds().prints("you have no running jobs on this machine\n")
	job := s.start("exec tutti -host n1,n2,n3 %s stuck", openMPI4.program(t))
	job.awaitOutput("ready", 3)
	s.run("tutti status").succeeds().shows(`^job \d+: .* on n\[1-3\], for \d+s \(pid \d+ on head\)\n  ranks 0-2: running\n$`)
	awaitStatus(s, "tutti status --stacks",
		`ranks 0-1: MPI_Barrier ← stuck at mpitest.c:\d+ ← main at mpitest.c:\d+\n  rank 2: read ← load_mesh at mpitest.c:\d+`)
	const stranger = "setpriv --reuid 4242 --regid 4242 --clear-groups "
	s.run(stranger + "tutti status").succeeds().shows("no running jobs")
	s.write("ask", "#!/usr/bin/python3\nimport re, socket\ns = socket.socket(socket.AF_UNIX)\n"+
		"s.connect('\\0' + re.search(r'@(tutti-status\\S+)', open('/proc/net/unix').read())[1])\n"+
		"try: s.send(b'{}'); print(s.recv(3))\nexcept OSError: print(b'')\n")
	s.run("./ask; " + stranger + "./ask").succeeds().prints("b'{\"i'\nb''\n")
	job.signal(syscall.SIGTERM)
	job.wait().exits(143)
}

func TestStallsNameWhoIsAwaited(t *testing.T) {
	forLibraries(t, []library{openMPI4, mpich5}, func(t *testing.T, l library) {
		s := newCluster(t, 2).with(quickInit...)
		job := s.start("exec tutti -host n1 %s hello : -host n2 sleep 1000 2>&1", l.program(t))
		awaitStatus(s, "tutti status", `rank 0: in MPI_Init, in a fence that waits for rank 1 on n2\n  rank 1: started, no MPI_Init`)
		job.awaitOutput("tutti: still waiting for rank 1 on n2 to call MPI_Init", 1)
		job.signal(syscall.SIGTERM)
		job.wait().exits(143)
	})
}

func TestTimeLimitShowsWhereRanksWere(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("tutti --timeout 3 -n 1 true : -n 2 sleep 1000").exits(124).
		mentions(`^  rank 0: ended, exited with status 0\n  ranks 1-2: started.*\nstacks:\n  ranks 1-2: .*nanosleep`)
	s.run("t=$(command -v tutti); mkdir gdb; ln -s /usr/bin/gdb gdb; PATH=$PWD/gdb $t --timeout 3 -n 1 /bin/sleep 1000").exits(124).mentions("rank 0: .*(nanosleep|gdb took too long)")
	s.run("t=$(command -v tutti); PATH=/nowhere $t --timeout 3 -n 1 /bin/sleep 1000").exits(124).mentions("no stack: install eu-stack")
	// A process that is already traced takes no second tracer.
	s.run(`tutti --timeout 3 --grace 0 -n 1 python3 -c 'import ctypes, time; ctypes.CDLL(None).ptrace(0, 0, 0, 0); time.sleep(1000)'`).
		exits(124).mentions("no stack: another debugger has it")
}

func TestSlowLaunchShowsProgress(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2)
	s.write("slow", "#!/bin/sh\ncase $1 in n2) until [ -e go ]; do sleep .05; done; esac; exec ssh \"$@\"\n")
	screen := s.terminal()
	screen.press("TUTTI_SSH=./slow tutti -host n1,n2 echo ran\n")
	screen.awaitOutput("1 of 2 nodes are ready", 1)
	s.run("tutti status; touch go").shows("waiting for n2 to start")
	screen.awaitOutput("are ready\r?\x1b\\[Kran\\s+ran\\s+\\$ ", 1)
}

func TestStatusFoldsSpawnedJobsThatEnded(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1).on("n1").with(quickInit...)
	job := s.start("exec tutti -n 1 %s repeat 15", openMPI5.build(t, "dynamic"))
	job.awaitOutput("spawned 5", 1)
	awaitStatus(s, "tutti status", `\)\n  rank 0: running\n  5 spawned jobs ended before\n$`)
	job.press("\n\n")
	job.wait().succeeds()
}
