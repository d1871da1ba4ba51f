package debugging

import (
	"regexp"
	"syscall"
	"testing"

	. "tutti/test/harness"
)

// awaitStatus asks until the answer matches, since a rank cannot announce that it has begun to wait.
func awaitStatus(s *Shell, command, pattern string) {
	s.T.Helper()
	var last Result
	defer func() {
		if s.T.Failed() {
			s.T.Log(last)
		}
	}()
	Await(s.T, pattern, func() bool {
		last = s.Run(command)
		return regexp.MustCompile(pattern).MatchString(last.Stdout)
	})
}

func TestStacksFindTheStuckRank(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 3).With(QuickInit...)
	s.Run("tutti status").Succeeds().Prints("you have no running jobs on this machine\n")
	job := s.Start("exec tutti -host n1,n2,n3 %s stuck", OpenMPI4.Program(t))
	job.AwaitOutput("ready", 3)
	s.Run("tutti status").Succeeds().Shows(`^job \d+: .* on n\[1-3\], for \d+s \(pid \d+ on head\)\n  ranks 0-2: running\n$`)
	awaitStatus(s, "tutti status --stacks",
		`ranks 0-1: MPI_Barrier ← stuck at mpitest.c:\d+ ← main at mpitest.c:\d+\n  rank 2 on n3: read ← load_mesh at mpitest.c:\d+`)
	const stranger = "setpriv --reuid 4242 --regid 4242 --clear-groups "
	s.Run(stranger + "tutti status").Succeeds().Shows("no running jobs")
	s.Write("ask", "#!/usr/bin/python3\nimport re, socket\ns = socket.socket(socket.AF_UNIX)\n"+
		"s.connect('\\0' + re.search(r'@(tutti-status\\S+)', open('/proc/net/unix').read())[1])\n"+
		"try: s.send(b'{}'); print(s.recv(3))\nexcept OSError: print(b'')\n")
	s.Run("./ask; " + stranger + "./ask").Succeeds().Prints("b'{\"i'\nb''\n")
	job.Signal(syscall.SIGTERM)
	job.Wait().Exits(143)
}

func TestStallsNameWhoIsAwaited(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, MPICH5}, func(t *testing.T, l Library) {
		s := NewCluster(t, 2).With(QuickInit...)
		job := s.Start("exec tutti -host n1 %s hello : -host n2 sleep 1000 2>&1", l.Program(t))
		awaitStatus(s, "tutti status", `rank 0: in MPI_Init, in a fence that waits for rank 1 on n2\n  rank 1: started, no MPI_Init`)
		job.AwaitOutput("tutti: still waiting for rank 1 on n2 to call MPI_Init", 1)
		job.Signal(syscall.SIGTERM)
		job.Wait().Exits(143)
	})
}

func TestTimeLimitShowsWhereRanksWere(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("tutti --timeout 3 -n 1 true : -n 2 sleep 1000").Exits(124).
		Mentions(`^  rank 0: ended, exited with status 0\n  ranks 1-2: started.*\nstacks:\n  ranks 1-2: .*nanosleep`)
	s.Run("t=$(command -v tutti); PATH=/nowhere $t --timeout 3 -n 1 /bin/sleep 1000").Exits(124).
		Mentions("rank 0: .*nanosleep")
	// A process that is already traced takes no second tracer.
	s.Run(`tutti --timeout 3 --grace 0 -n 1 python3 -c 'import ctypes, time; ctypes.CDLL(None).ptrace(0, 0, 0, 0); time.sleep(1000)'`).
		Exits(124).Mentions("no stack: another debugger has it")
}

func TestSlowLaunchShowsProgress(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2)
	s.Write("slow", "#!/bin/sh\ncase $1 in n2) until [ -e go ]; do sleep .05; done; esac; exec ssh \"$@\"\n")
	screen := s.Terminal()
	screen.Press("TUTTI_SSH=./slow tutti -host n1,n2 echo ran\n")
	screen.AwaitOutput("1 of 2 nodes are ready", 1)
	s.Run("tutti status; touch go").Shows("waiting for n2 to start")
	screen.AwaitOutput("are ready\r?\x1b\\[Kran\\s+ran\\s+\\$ ", 1)
}

func TestStatusFoldsSpawnedJobsThatEnded(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1).On("n1").With(QuickInit...)
	job := s.Start("exec tutti -n 1 %s repeat 15", OpenMPI5.Build(t, "dynamic"))
	job.AwaitOutput("spawned 5", 1)
	awaitStatus(s, "tutti status", `\)\n  rank 0: running\n  5 spawned jobs ended before\n$`)
	job.Press("\n\n")
	job.Wait().Succeeds()
}
