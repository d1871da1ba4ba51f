package test

import (
	"strings"
	"syscall"
	"testing"

	"tutti/test/testenv"
)

var lastWords = []string{"before", "before", "step 1\t\r\x04\xff", "step 1\t\r\x04\xff"}

func TestLinesSurviveACrash(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
		program := l.build(t, "lastwords")
		for _, command := range []string{program, "env " + program} {
			s.run("ulimit -c 0; tutti -n 2 %s abort >out; cat out", command).printsLines(lastWords...)
		}
		testenv.Tool(t, "gfortran")
		s.run("tutti -n 1 %s >out; cat out", l.build(t, "lastwords.f90")).prints("step 1\n")
	})
}

func TestLinesBeforeMPIInitSurviveACrash(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI416, openMPI5}, func(t *testing.T, l library) {
		s, program := newShell(t), l.build(t, "firstwords")
		s.write("wrapper", "#!/bin/sh\n"+program+"\n")
		s.run("{ head -c 300000 /dev/urandom; echo; } >in").succeeds()

		for _, command := range []string{program, "env " + program, "./wrapper", "sh wrapper", "nice ./wrapper"} {
			s.run("ulimit -c 0; tutti -n 1 %s <in >out; cmp in out", command).exits(0).mentions("SIGSEGV|status 139")
		}
		s.run("ulimit -c 0; echo lost | tutti --stream-buffering full -n 1 %s", program).exits(139).prints("")
	})
}

func TestAScriptsStdoutIsWhatTheLauncherOnPathWouldGiveIt(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("script", "#!/bin/sh\ntest -t 1 && echo terminal || echo pipe\n")
	withMPICH := "PATH=" + testenv.Conda(t, "mpich5") + "/bin:$PATH "

	s.run("tutti -n 1 ./script").prints("terminal\n")
	s.run(withMPICH + "tutti -n 1 ./script").prints("pipe\n")
	s.run("tutti -n 1 ./script %s", mpich5.build(t, "solver")).prints("pipe\n")
	s.run("tutti -n 1 --stream-buffering full ./script").prints("pipe\n")
	s.run("tutti -n 1 sh -c 'egrep -q . script; test -p /dev/stdout'").succeeds()
}

func TestPythonsLinesSurviveACrash(t *testing.T) {
	forLibraries(t, []library{openMPI5, mpich5}, func(t *testing.T, l library) {
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
		s.write("app.py", `import os
from mpi4py import MPI
print("step 1")
MPI.COMM_WORLD.Barrier()
os.kill(os.getpid(), 9)
`)
		python := testenv.Conda(t, string(l)) + "/bin/python"
		s.run("tutti -n 2 %s app.py", python).exits(137).prints("step 1\nstep 1\n")
		s.run("PYTHONUNBUFFERED= tutti -n 2 %s app.py", python).exits(137).prints("")
	})
}

func TestLinesArriveWhileTheJobHangs(t *testing.T) {
	forTransports(t, 2, func(t *testing.T, s *shell, via transport) {
		job := s.with(quickInit...).start(via.tutti(2, "%s hang", openMPI4.build(t, "lastwords")))
		job.awaitOutput("step 1", 4)
		must(t, syscall.Kill(childNamed(t, job.cmd.Process.Pid, "tutti"), syscall.SIGTERM))
		job.wait().exits(143)
	})
}

func TestTheUserChoosesTheBuffering(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI5}, func(t *testing.T, l library) {
		s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
		crash := " -n 2 " + l.build(t, "lastwords") + " abort"
		for _, choice := range []string{
			"tutti --stream-buffering full", "tutti --stream-buffering 2", "tutti --mca ompi_stream_buffering 2",
			"OMPI_MCA_ess_base_stream_buffering=2 tutti", "stdbuf -o1M tutti",
			"mkdir .openmpi; echo ompi_stream_buffering=2 >.openmpi/mca-params.conf; tutti",
		} {
			s.run("ulimit -c 0; " + choice + crash).exits(134).prints("")
		}
		for _, mode := range []string{"none", "0", "LINE", "1"} {
			s.run("ulimit -c 0; tutti --stream-buffering " + mode + crash).exits(134).printsLines(lastWords...)
		}
	})
}

func TestLineBufferWorksForAnyProgram(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const perl = ` -n 1 perl -e 'print "one\r\n"; kill 9, $$'`
	s.run("tutti" + perl).exits(137).prints("") // the control
	s.run("tutti --line-buffer" + perl).exits(137).prints("one\r\n").says("SIGKILL")
	s.run("head -c 5000000 /dev/urandom >in; tutti --line-buffer -n 1 cat in | cmp - in").succeeds()
	s.run("tutti -n 1 test -p /dev/stdout").succeeds()
	s.run("tutti --stream-buffering some true").exits(125).mentions("--stream-buffering: .*some")
}

func TestSpawnedJobEndsWithAnOpenLine(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2).with(quickInit...)
	dynamic := openMPI4.build(t, "dynamic")
	// The line is long, and has a writer that outlives the child's rank.
	s.write("child", "#!/bin/sh\n"+dynamic+` "$@" >/dev/null; (sleep .2; head -c 200000 /dev/zero | tr '\0' x) &`+"\n")
	r := s.run("tutti -host n1,n2 -n 1 sh -c '%s spawn ./child 1 child host n2; sleep 1'", dynamic).succeeds()
	r.check(strings.Count(r.stdout, "x") >= 200000, "the whole line")
}
