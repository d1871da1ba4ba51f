package test

import (
	"fmt"
	"strings"
	"testing"

	"tutti/internal/runtimes/mpilib"
	"tutti/test/testenv"
)

// JuliaParallel/MPI.jl#430: under another MPI's launcher, each rank is a job of its own.
func TestEveryLibraryRunsAsOneJob(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s := newShell(t)
		for _, size := range []int{1, 2, 8} {
			s.run("tutti --oversubscribe -n %d %s hello", size, l.program(t)).succeeds().printsLines(hellos(size)...)
		}
	})
}

func TestBehindAShellScript(t *testing.T) {
	forLibraries(t, allLibraries, func(t *testing.T, l library) {
		s := newShell(t)
		s.write("wrapper", "#!/bin/sh\nexec 3>&1 4>&1 9>/dev/null\n"+l.program(t)+" hello\n")
		s.run("tutti --oversubscribe -n 2 ./wrapper").succeeds().printsLines(hellos(2)...)
	})
}

func TestThroughMPI4py(t *testing.T) {
	forLibraries(t, []library{openMPI5, mpich5}, func(t *testing.T, l library) {
		newShell(t).run(`tutti --oversubscribe -n 3 %s/bin/python -c 'from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1))'`,
			testenv.Conda(t, string(l))).succeeds().prints("3\n3\n3\n")
	})
}

func TestAsAnOrdinaryUser(t *testing.T) {
	needRoot(t)
	forLibraries(t, []library{openMPI4, mpich4}, func(t *testing.T, l library) {
		newShell(t).run(asNobody+"tutti --oversubscribe -n 2 %s hello", l.program(t)).succeeds().printsLines(hellos(2)...)
	})
}

func TestSeveralProgramsInOneWorld(t *testing.T) {
	forLibraries(t, mainLibraries, func(t *testing.T, l library) {
		newShell(t).run("tutti --topology core:8 -n 1 %s attributes : -n 2 %[1]s attributes", l.program(t)).
			exits(125).says(`"core:8" is neither a file nor`, "a description looks like")
		newShell(t).run("tutti --topology 'core:8 pu:1' -n 1 %s attributes : -n 2 %[1]s attributes", l.program(t)).succeeds().
			printsLines("rank 0 app 0 universe 8", "rank 1 app 1 universe 8", "rank 2 app 1 universe 8")
	})
}

func TestEveryLibPMIxServesEveryOpenMPI(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI416, openMPI5}, func(t *testing.T, l library) {
		for _, libpmix := range everyLibPMIx(t) {
			newShell(t).run("tutti --libpmix %s --topology 'package:2 [numa] l3:1 core:2 pu:1' -n 4 %s split", libpmix, l.program(t)).
				exits(0).printsLines(eachRank(4, "rank %d node 4 package 2 numa 2 l3 2 core 1")...)
		}
	})
}

func TestLibPMIxSearchOrder(t *testing.T) {
	t.Parallel()
	five, six := testenv.Conda(t, "openmpi5"), testenv.Conda(t, "pmix6")
	// The agent is the parent of its ranks.
	const loaded = `grep -o -m1 '/[^ ]*/libpmix[^ ]*' /proc/%s/maps`
	s := newShell(t)
	s.write("script", "#!/usr/bin/env python\nimport os\nos.system('''"+fmt.Sprintf(loaded, "%d")+"''' % os.getppid())\n")
	ask := fmt.Sprintf("sh -c \""+loaded+"\"", `\$PPID`)
	for _, c := range []struct{ command, want string }{
		{"tutti -n 1 " + ask, "/usr/lib/"},
		{"PATH=" + five + "/bin:$PATH tutti -n 1 " + ask, five},
		{"tutti -x PATH=" + five + "/bin:$PATH -n 1 " + five + "/bin/python script", five},
		{"PATH=$PATH:" + five + "/bin tutti -n 1 ./script", five},
		{"tutti --libpmix " + six + "/lib/libpmix.so.2 -n 1 " + five + "/bin/python script", six},
	} {
		r := s.run(c.command).succeeds()
		r.check(strings.HasPrefix(r.stdout, c.want), "a libpmix below %s", c.want)
	}
	for l, want := range map[library]string{openMPI5: five, openMPI4: "/usr/lib/"} {
		other := map[library]string{openMPI5: "/usr", openMPI4: five}[l]
		job := s.start("PATH=%s/bin:$PATH exec tutti -n 1 %s idle", other, l.program(t))
		s.run(loaded, job.awaitOutput(`agent (\d+)`, 1)[0][1]).shows("^" + want)
		job.signal(15)
		job.wait()
	}
}

func TestOpenMPIWithoutLibPMIx(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI416, openMPI5}, func(t *testing.T, l library) {
		s := newShell(t)
		s.run("tutti --oversubscribe --libpmix none -n 2 %s hello", l.program(t)).exits(125).prints("").
			says("uses Open MPI, which needs libpmix", "install libpmix 4.2 or later")
		s.run("tutti --libpmix /bin/sh %s hello", l.program(t)).exits(125).says("--libpmix on ", "name a libpmix.so")
		r := s.run("tutti --oversubscribe --libpmix none -n 2 sh -c '%s hello'", l.program(t)).prints("").mentions(mpilib.MissingPMIx)
		r.check(r.status != 0, "a failure")
		s.run("rm -rf $TMPDIR/ompi.*") // the failed ranks' own, made before they could learn of ours
	})
}

func TestMPICHNeedsNoLibPMIx(t *testing.T) {
	t.Parallel()
	newShell(t).run("tutti --oversubscribe --libpmix none -n 2 sh -c '%s hello'", mpich4.program(t)).succeeds().printsLines(hellos(2)...)
}

func TestPMI2(t *testing.T) {
	t.Parallel()
	s := newShell(t, "MPIR_CVAR_PMI_VERSION=2", "TUTTI_OVERSUBSCRIBE=1")
	s.run("tutti -n 3 %s hello", mvapich.program(t)).succeeds().printsLines(hellos(3)...)
	s.run("tutti -n 2 %s fail abort 9", mvapich.program(t)).exits(9).says("rank 1 .* called MPI_Abort with code 9", "stopped")
	client := compile(t, testenv.Tool(t, "gcc"), "pmi2", "pmi2", "-lpmi2")
	s.run("tutti -n 3 %s", client).succeeds().printsLines(eachRank(3, "rank %d of 3 sum 3 node a;b map (vector,(0,1,3))")...)
}

func TestNestedLaunch(t *testing.T) {
	forLibraries(t, []library{openMPI4, mpich4}, func(t *testing.T, l library) {
		newShell(t, "TUTTI_OVERSUBSCRIBE=1").run("tutti -n 2 tutti -n 3 %s hello", l.program(t)).succeeds().printsLines(append(hellos(3), hellos(3)...)...)
	})
}

// Open MPI 5 makes a PMIx group for this.
func TestCommunicatorOfASubset(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI5, mpich4}, func(t *testing.T, l library) {
		newShell(t).run("tutti --oversubscribe -n 3 %s subset", l.program(t)).succeeds().printsLines("rank 0 sum 2", "rank 1 sum -1", "rank 2 sum 2")
	})
}

func TestAgentSkipsHwlocsPlugInForX(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	r := s.run("tutti -n 1 sh -c 'cat /proc/$PPID/maps'").shows("libhwloc")
	r.check(!strings.Contains(r.stdout, "hwloc_gl"), "no plug-in for X")
	s.run("tutti -n 1 printenv HWLOC_PLUGINS_BLACKLIST").prints("")
}

func TestMixedLibrariesAreRefused(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1").with(quickInit...)
	for _, c := range []struct {
		one, other library
		names      string
	}{
		{openMPI4, mpich5, "Open MPI 4 .* MPICH"},
		{mpich4, openMPI5, "MPICH 4.0 .* Open MPI 5"},
		{openMPI4, openMPI416, "Open MPI 4 .* Open MPI 4 with its own PMIx 3"},
		{openMPI416, openMPI4, "Open MPI 4 with its own PMIx 3 .* Open MPI 4 "},
		{mpich5, intelMPI, "MPICH .* Intel MPI"},
		{mpich5, mvapich, "MPICH .*/mpich5/.* MPICH .*/mvapich/"},
	} {
		one, other := c.one.program(t), c.other.program(t)
		const refusal, advice = "^one job cannot mix MPI libraries: .*", "the same MPI"
		s.run("tutti -n 1 %s hello : -n 1 touch started : -n 1 %s hello; s=$?; ls; exit $s", one, other).
			exits(125).prints("").says(refusal+c.names, advice)
		s.run(`tutti -n 2 sh -c 'if [ $TUTTI_RANK = 0 ]; then %s hello; else env %s hello; fi; true'`, one, other).
			exits(125).says(refusal+"rank 0 uses "+c.names, advice, "stopped 2 ranks")
	}
}

func TestASpawnedJobMayHaveAnotherPMIx(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1").with(quickInit...)
	s.run("tutti -n 1 %s spawn %s 1 child", openMPI4.build(t, "dynamic"), openMPI416.build(t, "dynamic")).
		exits(0).shows("^parent has 1 children")
}

func TestMixedLibrariesOnSeparateNodes(t *testing.T) {
	t.Parallel()
	s := newCluster(t, 2).with(quickInit...)
	s.write("either", fmt.Sprintf("#!/bin/sh\n[ $TUTTI_RANK = 0 ] && exec %s hello\nexec %s hello\n",
		openMPI5.program(t), mpich5.program(t)))
	for _, launcher := range []string{"tutti -host n1,n2", "srun -Q --mpi=pmi2 -N2 tutti"} {
		s.run(launcher + " ./either").exits(125).mentions("^tutti: .*rank 0 uses Open MPI 5 .* rank 1 uses MPICH")
	}
}
