package mpi

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

// withMpiexec makes tutti the first mpiexec on a shell's PATH.
func withMpiexec(s *Shell) *Shell {
	s.T.Helper()
	s.Run("mkdir links && ln -s %s/tutti links/mpiexec", BinDir).Succeeds()
	return s.With("PATH=" + s.Dir + "/links:" + s.Env.Get("PATH"))
}

func TestAProgramWithoutALauncherIsServed(t *testing.T) {
	ForLibraries(t, []Library{MPICH4, MPICH5, MVAPICH, IntelMPI}, func(t *testing.T, l Library) {
		s := withMpiexec(NewShell(t, "TUTTI_HOST=localhost:5"))
		if l != IntelMPI { // It asks no launcher for this.
			s.Run("%s universe", l.Build(t, "unlaunched")).Succeeds().Prints("universe 5\n")
		}
		if l != MPICH4 { // Debian's build cannot spawn.
			s.With("TUTTI_QUIET=1", "TUTTI_TAG_OUTPUT=1").Run("%s spawn %[1]s 2 child", l.Build(t, "dynamic")).Succeeds().
				Shows("^parent has 2 children$").Shows(`^\[2,1\]<stdout>: ?child 1 of 2 `)
		}
	})
}

func TestAProgramWithoutALauncherEndsWithItsChildren(t *testing.T) {
	t.Parallel()
	s, program := withMpiexec(NewShell(t, "TUTTI_QUIET=1")), MPICH5.Build(t, "unlaunched")
	s.Run("%s abort", program).Exits(7).Mentions("^tutti: stopped the other rank")

	killed := s.Start("exec %s killed", program)
	killed.Wait().Exits(-1).Mentions("^tutti: rank 0 on .* exited without calling MPI_Finalize \\(" + program)
	_ = killed.Stdin.Close()
	s.AwaitNothingLeft()

	// A site's mpiexec may be a script that stays between the program and tutti.
	s.Write("script/mpiexec", "#!/bin/sh\ntutti \"$@\"\nexit\n")
	s.Run("PATH=$PWD/script:$PATH %s orphaned; exit", program).Exits(143).
		Mentions("^tutti: rank 0 of spawned job 2 on .* was killed by SIGKILL")

	s.Run("TUTTI_GRACE=soon %s universe; echo $?", program).Shows("^1(37|43)$").Mentions("^tutti: .*TUTTI_GRACE")
}

func TestFuturesWithoutALauncher(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2).With(OverOFI...).With("TUTTI_QUIET=1", "TUTTI_TOPOLOGY=core:2 pu:1")
	python := testenv.Conda(t, "mpich5") + "/bin/python"
	s.Write("script.py", `import socket, sys
from mpi4py.futures import MPIPoolExecutor
if __name__ == "__main__":
    with MPIPoolExecutor(*map(int, sys.argv[1:])) as executor:
        print(executor.num_workers, executor.submit(socket.gethostname).result())
`)
	s.Run("tutti pool -host n1:2,n2:1 %s script.py 3", python).Succeeds().Shows("^3 n[12]$")
	s.Write("driver.py", `import subprocess
from mpi4py import MPI
MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE)
subprocess.run("mpiexec -n 2 hostname".split())
`)
	s.Run("tutti pool -host n1:2 %s driver.py", python).Succeeds().Prints("n1\nn1\n")

	s = withMpiexec(s)
	s.Run("%s script.py", python).Succeeds().Prints("1 head\n")
	s.Run("salloc -Q -N2 --ntasks-per-node=1 bash -o pipefail -c '%s script.py | cat'", python).Succeeds().Prints("1 n2\n")
}
