package mpi

import (
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestASpawnAddsHosts(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI5}, func(t *testing.T, l Library) {
		s := NewCluster(t, 2).With("TUTTI_OVERSUBSCRIBE=0", "TUTTI_QUIET=1")
		spawn := l.Build(t, "dynamic") + " spawn " + l.Build(t, "dynamic")
		s.Run(DockerBridge, "172.17.0.1/16").Succeeds()
		s.Write("more", "n2 slots=2\r\n")

		s.Run("tutti -n 1 --output-filename out %s 2 child add-hostfile more", spawn).Exits(0).
			Shows("^child 0 of 2 app 0 on n2 ").Shows("^child 1 of 2 app 0 on n2 ").Shows("^parent has 2 children$")

		s = s.With(QuickInit...)
		s.Run("tutti -host n1:2 -n 1 %s 3 child add-host n2:1,localhost:1,head:1", spawn).Exits(0).
			Shows("^child 0 of 3 app 0 on n2 ").Shows("^child 1 of 3 app 0 on n1 ").Shows("^child 2 of 3 app 0 on head ")
		s.Run("tutti -host head:2 -n 1 env %s 2 child add-host n1:1", spawn).Exits(0).
			Shows("^child 0 of 2 app 0 on n1 ").Shows("^child 1 of 2 app 0 on head ")
		s.Run("tutti -host head:2 -n 1 --map-by node %s 1 child add-host n1:1", spawn).Exits(0).
			Shows("^child 0 of 1 app 0 on n1 ")
		s.Run("tutti -n 1 %s 1 crash add-host n1", spawn).Exits(139).
			Mentions("^tutti: rank 0 of spawned job 2 on n1 was killed by SIGSEGV")

		const refused = "^tutti: MPI_Comm_spawn was refused: "
		s.Run("tutti -n 1 %s 1 child add-host nowhere", spawn).Exits(0).Prints("spawn failed\n").
			Mentions(refused + "cannot reach nowhere")
		s.Run("salloc -Q -w n1 -n 2 tutti -n 1 %s 1 child add-host n2", spawn).Exits(0).Prints("spawn failed\n").
			Mentions(refused + "n2 is not one of this launch's hosts")
	})
}

func TestAnEmbeddedPMIxAddsAHostToALoneNode(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1).With(QuickInit...)
	s.Write("more", "n1 slots=1\n")

	// A wrapper names its program, or the MPI on PATH stands for that.
	grow := OpenMPI416.Build(t, "grow")
	s.Write("job", "#!/bin/sh\nexec $PROGRAM\n")
	onPath := s.With("PATH=" + testenv.Conda(t, string(OpenMPI416)) + "/bin:" + s.Env.Get("PATH"))
	s.Run("tutti -n 1 %s n1", grow).Succeeds().Prints("child on n1\n")
	s.Run("tutti -n 1 env %s n1", grow).Succeeds().Prints("child on n1\n")
	onPath.Run("PROGRAM='%s n1' tutti -n 1 ./job", grow).Succeeds().Prints("child on n1\n")
	onPath.Run("PROGRAM='%s n1' tutti -n 1 ./job", OpenMPI5.Build(t, "grow")).Exits(0).Prints("child on n1\n")

	s.Run("tutti -n 1 %s spawn %[1]s 1 child add-hostfile more", OpenMPI416.Build(t, "dynamic")).Succeeds().
		Shows("^child 0 of 1 app 0 on n1 ")
}

// Debian's build knows IPv6, and the other cannot read such an address.
func TestTwoBuildsMeetOnALoneNodeThatHasIPv6(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 1).With(QuickInit...)
	with, without := OpenMPI4.Build(t, "dynamic"), OpenMPI416.Build(t, "dynamic")
	s.Run("ip addr add fd00::1/64 dev eth0 nodad").Succeeds()

	s.Run("tutti -n 1 %s spawn %s 1 quiet", with, without).Exits(0).Prints("parent has 1 children\n")
	s.Run("tutti -n 1 %s spawn %s 1 quiet", without, with).Exits(0).Prints("parent has 1 children\n")
	s.Run("tutti -n 1 env %s spawn %s 1 quiet", with, without).Exits(0).Prints("parent has 1 children\n")
	s.Run("tutti -n 1 %s spawn %[1]s 1 child add-host n1", with).Exits(0).Shows("^child 0 of 1 app 0 on n1 ")
}

func TestAnExecutorDoesNotWaitForRefusedWorkers(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI5, MPICH5}, func(t *testing.T, l Library) {
		s, python := NewShell(t, QuickInit...), testenv.Conda(t, string(l))+"/bin/python"
		s.Write("script.py", `from mpi4py.futures import MPIPoolExecutor
if __name__ == "__main__":
    print(MPIPoolExecutor(4).submit(abs, -1).result())
`)
		const hopeless = "^tutti: rank 0 would wait for ever for the workers of its MPIPoolExecutor"
		s.Run("tutti -host localhost:2 -n 1 %s script.py", python).Exits(125).
			Mentions("^tutti: MPI_Comm_spawn was refused: 4 ranks do not fit").Mentions(hopeless)
		if l == MPICH5 {
			withMpiexec(s).Run("TUTTI_NO_SPAWN=1 %s script.py; exit", python).Exits(143).Mentions(hopeless)
		}
	})
}
