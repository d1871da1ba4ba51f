package mpi

import (
	"fmt"
	"strings"
	"testing"

	"tutti/internal/runtimes/mpilib"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

// JuliaParallel/MPI.jl#430: under another MPI's launcher, each rank is a job of its own.
func TestEveryLibraryRunsAsOneJob(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s := NewShell(t)
		for _, size := range []int{1, 2, 8} {
			s.Run("tutti --oversubscribe -n %d %s hello", size, l.Program(t)).Succeeds().PrintsLines(Hellos(size)...)
		}
	})
}

func TestBehindAShellScript(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s := NewShell(t)
		s.Write("wrapper", "#!/bin/sh\nexec 3>&1 4>&1 9>/dev/null\n"+l.Program(t)+" hello\n")
		s.Run("tutti --oversubscribe -n 2 ./wrapper").Succeeds().PrintsLines(Hellos(2)...)
	})
}

func TestThroughMPI4py(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI5, MPICH5}, func(t *testing.T, l Library) {
		NewShell(t).Run(`tutti --oversubscribe -n 3 %s/bin/python -c 'from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1))'`,
			testenv.Conda(t, string(l))).Succeeds().Prints("3\n3\n3\n")
	})
}

func TestAsAnOrdinaryUser(t *testing.T) {
	NeedRoot(t)
	ForLibraries(t, []Library{OpenMPI4, MPICH4}, func(t *testing.T, l Library) {
		NewShell(t).Run(AsNobody+"tutti --oversubscribe -n 2 %s hello", l.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
	})
}

func TestSeveralProgramsInOneWorld(t *testing.T) {
	ForLibraries(t, MainLibraries, func(t *testing.T, l Library) {
		NewShell(t).Run("tutti --topology core:8 -n 1 %s attributes : -n 2 %[1]s attributes", l.Program(t)).
			Exits(125).Says(`"core:8" is neither a file nor`, "a description looks like")
		NewShell(t).Run("tutti --topology 'core:8 pu:1' -n 1 %s attributes : -n 2 %[1]s attributes", l.Program(t)).Succeeds().
			PrintsLines("rank 0 app 0 universe 8", "rank 1 app 1 universe 8", "rank 2 app 1 universe 8")
	})
}

func TestEveryLibPMIxServesEveryOpenMPI(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI416, OpenMPI5}, func(t *testing.T, l Library) {
		for _, libpmix := range EveryLibPMIx(t) {
			NewShell(t).Run("tutti --libpmix %s --topology 'package:2 [numa] l3:1 core:2 pu:1' -n 4 %s split", libpmix, l.Program(t)).
				Exits(0).PrintsLines(EachRank(4, "rank %d node 4 package 2 numa 2 l3 2 core 1")...)
		}
	})
}

func TestLibPMIxSearchOrder(t *testing.T) {
	t.Parallel()
	five, six := testenv.Conda(t, "openmpi5"), testenv.Conda(t, "pmix6")
	// The agent is the parent of its ranks.
	const loaded = `grep -o -m1 '/[^ ]*/libpmix[^ ]*' /proc/%s/maps`
	s := NewShell(t)
	s.Write("script", "#!/usr/bin/env python\nimport os\nos.system('''"+fmt.Sprintf(loaded, "%d")+"''' % os.getppid())\n")
	ask := fmt.Sprintf("sh -c \""+loaded+"\"", `\$PPID`)
	for _, c := range []struct{ command, want string }{
		{"tutti -n 1 " + ask, "/usr/lib/"},
		{"PATH=" + five + "/bin:$PATH tutti -n 1 " + ask, five},
		{"tutti -x PATH=" + five + "/bin:$PATH -n 1 " + five + "/bin/python script", five},
		{"PATH=$PATH:" + five + "/bin tutti -n 1 ./script", five},
		{"tutti --libpmix " + six + "/lib/libpmix.so.2 -n 1 " + five + "/bin/python script", six},
	} {
		r := s.Run(c.command).Succeeds()
		r.Check(strings.HasPrefix(r.Stdout, c.want), "a libpmix below %s", c.want)
	}
	for l, want := range map[Library]string{OpenMPI5: five, OpenMPI4: "/usr/lib/"} {
		other := map[Library]string{OpenMPI5: "/usr", OpenMPI4: five}[l]
		job := s.Start("PATH=%s/bin:$PATH exec tutti -n 1 %s idle", other, l.Program(t))
		s.Run(loaded, job.AwaitOutput(`agent (\d+)`, 1)[0][1]).Shows("^" + want)
		job.Signal(15)
		job.Wait()
	}
}

func TestOpenMPIWithoutLibPMIx(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI416, OpenMPI5}, func(t *testing.T, l Library) {
		s := NewShell(t)
		s.Run("tutti --oversubscribe --libpmix none -n 2 %s hello", l.Program(t)).Exits(125).Prints("").
			Says("uses Open MPI, which needs libpmix", "install libpmix 4.2 or later")
		s.Run("tutti --libpmix /bin/sh %s hello", l.Program(t)).Exits(125).Says("--libpmix on ", "name a libpmix.so")
		r := s.Run("tutti --oversubscribe --libpmix none -n 2 sh -c '%s hello'", l.Program(t)).Prints("").Mentions(mpilib.MissingPMIx)
		r.Check(r.Status != 0, "a failure")
		s.Run("rm -rf $TMPDIR/ompi.*") // the failed ranks' own, made before they could learn of ours
	})
}

func TestMPICHNeedsNoLibPMIx(t *testing.T) {
	t.Parallel()
	NewShell(t).Run("tutti --oversubscribe --libpmix none -n 2 sh -c '%s hello'", MPICH4.Program(t)).Succeeds().PrintsLines(Hellos(2)...)
}

func TestPMI2(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "MPIR_CVAR_PMI_VERSION=2", "TUTTI_OVERSUBSCRIBE=1")
	s.Run("tutti -n 3 %s hello", MVAPICH.Program(t)).Succeeds().PrintsLines(Hellos(3)...)
	s.Run("tutti -n 2 %s fail abort 9", MVAPICH.Program(t)).Exits(9).Says("rank 1 .* called MPI_Abort with code 9", "stopped")
	client := Compile(t, testenv.Tool(t, "gcc"), "pmi2", "pmi2", "-lpmi2")
	s.Run("tutti -n 3 %s", client).Succeeds().PrintsLines(EachRank(3, "rank %d of 3 sum 3 node a;b map (vector,(0,1,3))")...)
}

func TestNestedLaunch(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, MPICH4}, func(t *testing.T, l Library) {
		NewShell(t, "TUTTI_OVERSUBSCRIBE=1").Run("tutti -n 2 tutti -n 3 %s hello", l.Program(t)).Succeeds().PrintsLines(append(Hellos(3), Hellos(3)...)...)
	})
}

// Open MPI 5 makes a PMIx group for this.
func TestCommunicatorOfASubset(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI5, MPICH4}, func(t *testing.T, l Library) {
		NewShell(t).Run("tutti --oversubscribe -n 3 %s subset", l.Program(t)).Succeeds().PrintsLines("rank 0 sum 2", "rank 1 sum -1", "rank 2 sum 2")
	})
}

func TestAgentSkipsHwlocsPlugInForX(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	r := s.Run("tutti -n 1 sh -c 'cat /proc/$PPID/maps'").Shows("libhwloc")
	r.Check(!strings.Contains(r.Stdout, "hwloc_gl"), "no plug-in for X")
	s.Run("tutti -n 1 printenv HWLOC_PLUGINS_BLACKLIST").Prints("")
}

func TestMixedLibrariesAreRefused(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
	for _, c := range []struct {
		one, other Library
		names      string
	}{
		{OpenMPI4, MPICH5, "Open MPI 4 .* MPICH"},
		{MPICH4, OpenMPI5, "MPICH 4.0 .* Open MPI 5"},
		{OpenMPI4, OpenMPI416, "Open MPI 4 .* Open MPI 4 with its own PMIx 3"},
		{OpenMPI416, OpenMPI4, "Open MPI 4 with its own PMIx 3 .* Open MPI 4 "},
		{MPICH5, IntelMPI, "MPICH .* Intel MPI"},
		{MPICH5, MVAPICH, "MPICH .*/mpich5/.* MPICH .*/mvapich/"},
	} {
		one, other := c.one.Program(t), c.other.Program(t)
		const refusal, advice = "^one job cannot mix MPI libraries: .*", "the same MPI"
		s.Run("tutti -n 1 %s hello : -n 1 touch started : -n 1 %s hello; s=$?; ls; exit $s", one, other).
			Exits(125).Prints("").Says(refusal+c.names, advice)
		s.Run(`tutti -n 2 sh -c 'if [ $TUTTI_RANK = 0 ]; then %s hello; else env %s hello; fi; true'`, one, other).
			Exits(125).Says(refusal+"rank 0 uses "+c.names, advice, "stopped 2 ranks")
	}
}

func TestASpawnedJobMayHaveAnotherPMIx(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1").With(QuickInit...)
	s.Run("tutti -n 1 %s spawn %s 1 child", OpenMPI4.Build(t, "dynamic"), OpenMPI416.Build(t, "dynamic")).
		Exits(0).Shows("^parent has 1 children")
}

func TestMixedLibrariesOnSeparateNodes(t *testing.T) {
	t.Parallel()
	s := NewCluster(t, 2).With(QuickInit...)
	s.Write("either", fmt.Sprintf("#!/bin/sh\n[ $TUTTI_RANK = 0 ] && exec %s hello\nexec %s hello\n",
		OpenMPI5.Program(t), MPICH5.Program(t)))
	for _, launcher := range []string{"tutti -host n1,n2", "srun -Q --mpi=pmi2 -N2 tutti"} {
		s.Run(launcher + " ./either").Exits(125).Mentions("^tutti: .*rank 0 uses Open MPI 5 .* rank 1 uses MPICH")
	}
}
