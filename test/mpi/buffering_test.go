package mpi

import (
	"strings"
	"syscall"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

var lastWords = []string{"before", "before", "step 1\t\r\x04\xff", "step 1\t\r\x04\xff"}

func TestLinesSurviveACrash(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
		program := l.Build(t, "lastwords")
		for _, command := range []string{program, "env " + program} {
			s.Run("ulimit -c 0; tutti -n 2 %s abort >out; cat out", command).PrintsLines(lastWords...)
		}
		testenv.Tool(t, "gfortran")
		s.Run("tutti -n 1 %s >out; cat out", l.Build(t, "lastwords.f90")).Prints("step 1\n")
	})
}

func TestLinesBeforeMPIInitSurviveACrash(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI416, OpenMPI5}, func(t *testing.T, l Library) {
		s, program := NewShell(t), l.Build(t, "firstwords")
		s.Write("wrapper", "#!/bin/sh\n"+program+"\n")
		s.Run("{ head -c 300000 /dev/urandom; echo; } >in").Succeeds()

		for _, command := range []string{program, "env " + program, "./wrapper", "sh wrapper", "nice ./wrapper"} {
			s.Run("ulimit -c 0; tutti -n 1 %s <in >out; cmp in out", command).Exits(0).Mentions("SIGSEGV|status 139")
		}
		s.Run("ulimit -c 0; echo lost | tutti --stream-buffering full -n 1 %s", program).Exits(139).Prints("")
	})
}

func TestAScriptsStdoutIsWhatTheLauncherOnPathWouldGiveIt(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Write("script", "#!/bin/sh\ntest -t 1 && echo terminal || echo pipe\n")
	withMPICH := "PATH=" + testenv.Conda(t, "mpich5") + "/bin:$PATH "

	s.Run("tutti -n 1 ./script").Prints("terminal\n")
	s.Run(withMPICH + "tutti -n 1 ./script").Prints("pipe\n")
	s.Run("tutti -n 1 ./script %s", MPICH5.Build(t, "solver")).Prints("pipe\n")
	s.Run("tutti -n 1 --stream-buffering full ./script").Prints("pipe\n")
	s.Run("tutti -n 1 sh -c 'egrep -q . script; test -p /dev/stdout'").Succeeds()
}

func TestPythonsLinesSurviveACrash(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI5, MPICH5}, func(t *testing.T, l Library) {
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
		s.Write("app.py", `import os
from mpi4py import MPI
print("step 1")
MPI.COMM_WORLD.Barrier()
os.kill(os.getpid(), 9)
`)
		python := testenv.Conda(t, string(l)) + "/bin/python"
		s.Run("tutti -n 2 %s app.py", python).Exits(137).Prints("step 1\nstep 1\n")
		s.Run("PYTHONUNBUFFERED= tutti -n 2 %s app.py", python).Exits(137).Prints("")
	})
}

func TestLinesArriveWhileTheJobHangs(t *testing.T) {
	ForTransports(t, 2, func(t *testing.T, s *Shell, via Transport) {
		job := s.With(QuickInit...).Start(via.Tutti(2, "%s hang", OpenMPI4.Build(t, "lastwords")))
		job.AwaitOutput("step 1", 4)
		Must(t, syscall.Kill(ChildNamed(t, job.Cmd.Process.Pid, "tutti"), syscall.SIGTERM))
		job.Wait().Exits(143)
	})
}

func TestTheUserChoosesTheBuffering(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI5}, func(t *testing.T, l Library) {
		s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
		crash := " -n 2 " + l.Build(t, "lastwords") + " abort"
		for _, choice := range []string{
			"tutti --stream-buffering full", "tutti --stream-buffering 2", "tutti --mca ompi_stream_buffering 2",
			"OMPI_MCA_ess_base_stream_buffering=2 tutti", "stdbuf -o1M tutti",
			"mkdir .openmpi; echo ompi_stream_buffering=2 >.openmpi/mca-params.conf; tutti",
		} {
			s.Run("ulimit -c 0; " + choice + crash).Exits(134).Prints("")
		}
		for _, mode := range []string{"none", "0", "LINE", "1"} {
			s.Run("ulimit -c 0; tutti --stream-buffering " + mode + crash).Exits(134).PrintsLines(lastWords...)
		}
	})
}

func TestLineBufferWorksForAnyProgram(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const perl = ` -n 1 perl -e 'print "one\r\n"; kill 9, $$'`
	s.Run("tutti" + perl).Exits(137).Prints("") // the control
	s.Run("tutti --line-buffer" + perl).Exits(137).Prints("one\r\n").Says("SIGKILL")
	s.Run("head -c 5000000 /dev/urandom >in; tutti --line-buffer -n 1 cat in | cmp - in").Succeeds()
	s.Run("tutti -n 1 test -p /dev/stdout").Succeeds()
	s.Run("tutti --stream-buffering some true").Exits(125).Mentions("--stream-buffering: .*some")
}

func TestSpawnedJobEndsWithAnOpenLine(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2).With(QuickInit...)
	dynamic := OpenMPI4.Build(t, "dynamic")
	// The line is long, and has a writer that outlives the child's rank.
	s.Write("child", "#!/bin/sh\n"+dynamic+` "$@" >/dev/null; (sleep .2; head -c 200000 /dev/zero | tr '\0' x) &`+"\n")
	r := s.Run("tutti -host n1,n2 -n 1 sh -c '%s spawn ./child 1 child host n2; sleep 1'", dynamic).Succeeds()
	r.Check(strings.Count(r.Stdout, "x") >= 200000, "the whole line")
}
