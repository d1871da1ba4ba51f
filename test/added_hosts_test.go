package test

import (
	"testing"

	"tutti/test/testenv"
)

func TestASpawnAddsHosts(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI5}, func(t *testing.T, l library) {
		s := newCluster(t, 2).with("TUTTI_OVERSUBSCRIBE=0", "TUTTI_QUIET=1")
		spawn := l.build(t, "dynamic") + " spawn " + l.build(t, "dynamic")
		s.run(dockerBridge, "172.17.0.1/16").succeeds()
		s.write("more", "n2 slots=2\r\n")

		s.run("tutti -n 1 --output-filename out %s 2 child add-hostfile more", spawn).exits(0).
			shows("^child 0 of 2 app 0 on n2 ").shows("^child 1 of 2 app 0 on n2 ").shows("^parent has 2 children$")

		s = s.with(quickInit...)
		s.run("tutti -host n1:2 -n 1 %s 3 child add-host n2:1,localhost:1,head:1", spawn).exits(0).
			shows("^child 0 of 3 app 0 on n2 ").shows("^child 1 of 3 app 0 on n1 ").shows("^child 2 of 3 app 0 on head ")
		s.run("tutti -host head:2 -n 1 env %s 2 child add-host n1:1", spawn).exits(0).
			shows("^child 0 of 2 app 0 on n1 ").shows("^child 1 of 2 app 0 on head ")
		s.run("tutti -host head:2 -n 1 --map-by node %s 1 child add-host n1:1", spawn).exits(0).
			shows("^child 0 of 1 app 0 on n1 ")
		s.run("tutti -n 1 %s 1 crash add-host n1", spawn).exits(139).
			mentions("^tutti: rank 0 of spawned job 2 on n1 was killed by SIGSEGV")

		const refused = "^tutti: MPI_Comm_spawn was refused: "
		s.run("tutti -n 1 %s 1 child add-host nowhere", spawn).exits(0).prints("spawn failed\n").
			mentions(refused + "cannot reach nowhere")
		s.run("salloc -Q -w n1 -n 2 tutti -n 1 %s 1 child add-host n2", spawn).exits(0).prints("spawn failed\n").
			mentions(refused + "n2 is not one of this launch's hosts")
	})
}

func TestAnEmbeddedPMIxAddsAHostToALoneNode(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1).with(quickInit...)
	s.write("more", "n1 slots=1\n")

	// The first program has the info key among its constants, and the second gets it as an argument.
	s.run("tutti -n 1 %s n1", openMPI416.build(t, "grow")).succeeds().prints("child on n1\n")
	s.run("tutti -n 1 %s spawn %[1]s 1 child add-hostfile more", openMPI416.build(t, "dynamic")).succeeds().
		shows("^child 0 of 1 app 0 on n1 ")
}

// Debian's build knows IPv6, and the other cannot read such an address.
func TestTwoBuildsMeetOnALoneNodeThatHasIPv6(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 1).with(quickInit...)
	with, without := openMPI4.build(t, "dynamic"), openMPI416.build(t, "dynamic")
	s.run("ip addr add fd00::1/64 dev eth0 nodad").succeeds()

	s.run("tutti -n 1 %s spawn %s 1 quiet", with, without).exits(0).prints("parent has 1 children\n")
	s.run("tutti -n 1 %s spawn %s 1 quiet", without, with).exits(0).prints("parent has 1 children\n")
	s.run("tutti -n 1 env %s spawn %s 1 quiet", with, without).exits(0).prints("parent has 1 children\n")
	s.run("tutti -n 1 %s spawn %[1]s 1 child add-host n1", with).exits(0).shows("^child 0 of 1 app 0 on n1 ")
}

func TestAnExecutorDoesNotWaitForRefusedWorkers(t *testing.T) {
	forLibraries(t, []library{openMPI5, mpich5}, func(t *testing.T, l library) {
		s, python := newShell(t, quickInit...), testenv.Conda(t, string(l))+"/bin/python"
		s.write("script.py", `from mpi4py.futures import MPIPoolExecutor
if __name__ == "__main__":
    print(MPIPoolExecutor(4).submit(abs, -1).result())
`)
		const hopeless = "^tutti: rank 0 would wait for ever for the workers of its MPIPoolExecutor"
		s.run("tutti -host localhost:2 -n 1 %s script.py", python).exits(125).
			mentions("^tutti: MPI_Comm_spawn was refused: 4 ranks do not fit").mentions(hopeless)
		if l == mpich5 {
			withMpiexec(s).run("TUTTI_NO_SPAWN=1 %s script.py; exit", python).exits(143).mentions(hopeless)
		}
	})
}
