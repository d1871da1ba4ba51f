package test

import (
	"os"
	"strings"
	"testing"

	"tutti/test/testenv"
)

// withMPI4py gives a shell whose python has mpi4py, and a program that runs its argument after some imports.
func withMPI4py(t *testing.T, l library) *shell {
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1").with(quickInit...)
	s.write("app.py", `import os, sys, time, traceback
from mpi4py import MPI
world = MPI.COMM_WORLD
exec(sys.argv[1])
`)
	return s.with("PATH=" + s.env.Get("PATH") + ":" + testenv.Conda(t, string(l)) + "/bin")
}

func TestAnUncaughtPythonExceptionEndsTheJob(t *testing.T) {
	forLibraries(t, []library{openMPI5, mpich5}, func(t *testing.T, l library) {
		s := withMPI4py(t, l)
		const raises = ` app.py 'log = open(f"log{world.rank}", "w"); log.write("kept")
1/(world.rank-1); time.sleep(9999)'`
		s.run("tutti -n 2 python" + raises).exits(1).mentions(`^tutti: rank 1 .* exited with status 1`).
			mentions("^ZeroDivisionError")
		s.run("cat log1").prints("kept")

		s.write("wrapper", "#!/bin/sh\nexport PYTHONPATH=lib:$PYTHONPATH\npython \"$@\"\necho after\n")
		s.run("tutti -n 2 ./wrapper" + raises).exits(1).prints("after\n")
		const driver = `python -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))' python`
		s.run("tutti -n 2 " + driver + raises).exits(1)
		s.run("tutti -n 2 python -m mpi4py" + raises).exits(1).mentions("^tutti: rank 1 .* called MPI_Abort")
	})
}

func TestAPythonRankThatExitsEndsOnlyAJobThatWaitsForIt(t *testing.T) {
	forLibraries(t, []library{openMPI5, mpich5}, func(t *testing.T, l library) {
		s := withMPI4py(t, l)
		// Rank 0 waits for rank 2, which outlasts the first search for a deadlock.
		working := s.start(`tutti -n 3 python app.py 'if world.rank == 2: time.sleep(8); world.send("done", 0)
if world.rank == 0: print(world.recv())
sys.exit(3)'`)

		s.run(`tutti -n 2 sh -c 'python app.py "if world.rank: raise SystemExit(3)
world.Barrier()"'`).exits(3).
			says(`^rank 1 .* exited with status 3`, "stopped the other rank")
		working.wait().exits(3).prints("done\n")
	})
}

// Libraries close parallel files, or call MPI_Finalize, as Python ends.
func TestAFailingPythonRankThatWaitsInAnExitFunctionEndsTheJob(t *testing.T) {
	t.Parallel()
	withMPI4py(t, mpich5).run(`tutti -n 2 python app.py 'import atexit; atexit.register(world.Barrier)
1/(world.rank-1); world.recv()'`).exits(1).says(`^rank 1 .* exited with status 1`, "stopped the other rank")
}

func TestWhatAPythonProgramHandlesEndsNothing(t *testing.T) {
	t.Parallel()
	s := withMPI4py(t, mpich5)
	s.write("handles.py", `import code, os, sys, traceback
from mpi4py import MPI
if MPI.COMM_WORLD.rank == 1:
    code.InteractiveInterpreter().runsource("1/0")
    try:
        sys.exit(3)
    except SystemExit:
        traceback.print_exc()
print(MPI.COMM_WORLD.allreduce(1))
`)
	s.run("tutti -n 2 python handles.py").exits(0).prints("2\n2\n").mentions("ZeroDivisionError")
	s.run("echo 'print(5)' | tutti -n 2 python -i app.py 1/0").exits(0).prints("5\n")
}

func TestAPythonExceptionIsADeathLikeAnyOther(t *testing.T) {
	t.Parallel()
	const goesOn = ` -n 2 python app.py '1/(world.rank-1); input(); print("finished")'`
	job := withMPI4py(t, mpich5).start("exec tutti --keep-going" + goesOn)
	await(t, "rank 1's end", func() bool { return strings.Contains(job.stderr.String(), "tutti: rank 1") })
	job.press("\n")
	job.wait().exits(1).prints("finished\n")
}

func TestANestedLaunchHasItsOwnPythonHook(t *testing.T) {
	t.Parallel()
	const shows = `python -c 'import os, sys; print(os.environ["PYTHONPATH"], any("tutti-%d" in p for p in sys.path))'`
	s := withMPI4py(t, mpich5).with("PYTHONPATH=lib")
	s.run("tutti -n 1 tutti -n 1 "+shows, os.Geteuid()).succeeds().prints("lib False\n")
	s.run(`tutti -n 1 sh -c 'PYTHONPATH=$PYTHONPATH:more exec "$@"' - tutti -n 1 `+shows, os.Geteuid()).
		succeeds().prints("lib:more False\n")
}

// These have no mpi4py here, so a C program gives the hook's notice.
func TestRanksThatWaitAreToldFromRanksThatWork(t *testing.T) {
	forLibraries(t, []library{openMPI4, mpich4, mvapich, intelMPI}, func(t *testing.T, l library) {
		s, program := newShell(t, "TUTTI_OVERSUBSCRIBE=1").with(quickInit...), l.build(t, "waiter")
		s.run("tutti -n 3 env %s wait", program).exits(3).mentions("waited for it in other MPI calls")
		if l == mvapich { // It sleeps between polls, and so is the hardest to tell.
			s.run("tutti -n 3 env %s work", program).exits(3).prints("done\ndone\n")
		}
	})
}
