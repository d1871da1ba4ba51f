package mpi

import (
	"os"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// withMPI4py gives a shell whose python has mpi4py, and a program that runs its argument after some imports.
func withMPI4py(t *testing.T, l Library) *Shell {
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
	s.Write("app.py", `import os, sys, time, traceback
from mpi4py import MPI
world = MPI.COMM_WORLD
exec(sys.argv[1])
`)
	return s.With("PATH=" + s.Env.Get("PATH") + ":" + testenv.Conda(t, string(l)) + "/bin")
}

func TestAnUncaughtPythonExceptionEndsTheJob(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI5, MPICH5}, func(t *testing.T, l Library) {
		s := withMPI4py(t, l)
		const raises = ` app.py 'log = open(f"log{world.rank}", "w"); log.write("kept")
1/(world.rank-1); time.sleep(9999)'`
		s.Run("tutti -n 2 python" + raises).Exits(1).Mentions(`^tutti: rank 1 .* exited with status 1`).
			Mentions("^ZeroDivisionError")
		s.Run("cat log1").Prints("kept")

		s.Write("wrapper", "#!/bin/sh\nexport PYTHONPATH=lib:$PYTHONPATH\npython \"$@\"\necho after\n")
		s.Run("tutti -n 2 ./wrapper" + raises).Exits(1).Prints("after\n")
		const driver = `python -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))' python`
		s.Run("tutti -n 2 " + driver + raises).Exits(1)
		s.Run("tutti -n 2 python -m mpi4py" + raises).Exits(1).Mentions("^tutti: rank 1 .* called MPI_Abort")
	})
}

func TestAPythonRankThatExitsEndsOnlyAJobThatWaitsForIt(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI5, MPICH5}, func(t *testing.T, l Library) {
		s := withMPI4py(t, l)
		// Rank 0 waits for rank 2, which outlasts the first search for a deadlock.
		working := s.Start(`tutti -n 3 python app.py 'if world.rank == 2: time.sleep(8); world.send("done", 0)
if world.rank == 0: print(world.recv())
sys.exit(3)'`)

		s.Run(`tutti -n 2 sh -c 'python app.py "if world.rank: raise SystemExit(3)
world.Barrier()"'`).Exits(3).
			Says(`^rank 1 .* exited with status 3`, "stopped the other rank")
		working.Wait().Exits(3).Prints("done\n")
	})
}

// Libraries close parallel files, or call MPI_Finalize, as Python ends.
func TestAFailingPythonRankThatWaitsInAnExitFunctionEndsTheJob(t *testing.T) {
	t.Parallel()
	withMPI4py(t, MPICH5).Run(`tutti -n 2 python app.py 'import atexit; atexit.register(world.Barrier)
1/(world.rank-1); world.recv()'`).Exits(1).Says(`^rank 1 .* exited with status 1`, "stopped the other rank")
}

func TestWhatAPythonProgramHandlesEndsNothing(t *testing.T) {
	t.Parallel()
	s := withMPI4py(t, MPICH5)
	s.Write("handles.py", `import code, os, sys, traceback
from mpi4py import MPI
if MPI.COMM_WORLD.rank == 1:
    code.InteractiveInterpreter().runsource("1/0")
    try:
        sys.exit(3)
    except SystemExit:
        traceback.print_exc()
print(MPI.COMM_WORLD.allreduce(1))
`)
	s.Run("tutti -n 2 python handles.py").Exits(0).Prints("2\n2\n").Mentions("ZeroDivisionError")
	s.Run("echo 'print(5)' | tutti -n 2 python -i app.py 1/0").Exits(0).Prints("5\n")
}

func TestAPythonExceptionIsADeathLikeAnyOther(t *testing.T) {
	t.Parallel()
	const goesOn = ` -n 2 python app.py '1/(world.rank-1); input(); print("finished")'`
	job := withMPI4py(t, MPICH5).Start("exec tutti --keep-going" + goesOn)
	Await(t, "rank 1's end", func() bool { return strings.Contains(job.Stderr.String(), "tutti: rank 1") })
	job.Press("\n")
	job.Wait().Exits(1).Prints("finished\n")
}

func TestANestedLaunchHasItsOwnPythonHook(t *testing.T) {
	t.Parallel()
	const shows = `python -c 'import os, sys; print(os.environ["PYTHONPATH"], any("tutti-%d" in p for p in sys.path))'`
	s := withMPI4py(t, MPICH5).With("PYTHONPATH=lib")
	s.Run("tutti -n 1 tutti -n 1 "+shows, os.Geteuid()).Succeeds().Prints("lib False\n")
	s.Run(`tutti -n 1 sh -c 'PYTHONPATH=$PYTHONPATH:more exec "$@"' - tutti -n 1 `+shows, os.Geteuid()).
		Succeeds().Prints("lib:more False\n")
}

// These have no mpi4py here, so a C program gives the hook's notice.
func TestRanksThatWaitAreToldFromRanksThatWork(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, MPICH4, MVAPICH, IntelMPI}, func(t *testing.T, l Library) {
		s, program := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...), l.Build(t, "waiter")
		s.Run("tutti -n 3 env %s wait", program).Exits(3).Mentions("waited for it in other MPI calls")
		if l == MVAPICH { // It sleeps between polls, and so is the hardest to tell.
			s.Run("tutti -n 3 env %s work", program).Exits(3).Prints("done\ndone\n")
		}
	})
}
