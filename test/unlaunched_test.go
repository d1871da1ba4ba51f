package test

import (
	"testing"

	"tutti/test/testenv"
)

// withMpiexec makes tutti the first mpiexec on a shell's PATH.
func withMpiexec(s *shell) *shell {
	s.t.Helper()
	s.run("mkdir links && ln -s %s/tutti links/mpiexec", binDir).succeeds()
	return s.with("PATH=" + s.dir + "/links:" + s.env.Get("PATH"))
}

func TestAProgramWithoutALauncherIsServed(t *testing.T) {
	forLibraries(t, []library{mpich4, mpich5, mvapich, intelMPI}, func(t *testing.T, l library) {
		s := withMpiexec(newShell(t, "TUTTI_HOST=localhost:5"))
		if l != intelMPI { // It asks no launcher for this.
			s.run("%s universe", l.build(t, "unlaunched")).succeeds().prints("universe 5\n")
		}
		if l != mpich4 { // Debian's build cannot spawn.
			s.with("TUTTI_QUIET=1", "TUTTI_TAG_OUTPUT=1").run("%s spawn %[1]s 2 child", l.build(t, "dynamic")).succeeds().
				shows("^parent has 2 children$").shows(`^\[2,1\]<stdout>: ?child 1 of 2 `)
		}
	})
}

func TestAProgramWithoutALauncherEndsWithItsChildren(t *testing.T) {
	t.Parallel()
	s, program := withMpiexec(newShell(t, "TUTTI_QUIET=1")), mpich5.build(t, "unlaunched")
	s.run("%s abort", program).exits(7).mentions("^tutti: stopped the other rank")

	killed := s.start("exec %s killed", program)
	killed.wait().exits(-1).mentions("^tutti: rank 0 on .* exited without calling MPI_Finalize \\(" + program)
	_ = killed.stdin.Close()
	s.awaitNothingLeft()

	// A site's mpiexec may be a script that stays between the program and tutti.
	s.write("script/mpiexec", "#!/bin/sh\ntutti \"$@\"\nexit\n")
	s.run("PATH=$PWD/script:$PATH %s orphaned; exit", program).exits(143).
		mentions("^tutti: rank 0 of spawned job 2 on .* was killed by SIGKILL")

	s.run("TUTTI_GRACE=soon %s universe; echo $?", program).shows("^1(37|43)$").mentions("^tutti: .*TUTTI_GRACE")
}

func TestFuturesWithoutALauncher(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2).with(overOFI...).with("TUTTI_QUIET=1", "TUTTI_TOPOLOGY=core:2 pu:1")
	python := testenv.Conda(t, "mpich5") + "/bin/python"
	s.write("script.py", `import socket, sys
from mpi4py.futures import MPIPoolExecutor
if __name__ == "__main__":
    with MPIPoolExecutor(*map(int, sys.argv[1:])) as executor:
        print(executor.num_workers, executor.submit(socket.gethostname).result())
`)
	s.run("tutti pool -host n1:2,n2:1 %s script.py 3", python).succeeds().shows("^3 n[12]$")
	s.write("driver.py", `import subprocess
from mpi4py import MPI
MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE)
subprocess.run("mpiexec -n 2 hostname".split())
`)
	s.run("tutti pool -host n1:2 %s driver.py", python).succeeds().prints("n1\nn1\n")

	s = withMpiexec(s)
	s.run("%s script.py", python).succeeds().prints("1 head\n")
	s.run("salloc -Q -N2 --ntasks-per-node=1 bash -o pipefail -c '%s script.py | cat'", python).succeeds().prints("1 n2\n")
}
