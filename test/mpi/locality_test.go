package mpi

import (
	"fmt"
	"testing"

	"tutti/internal/job/topo"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

const twoEPYCs = "package:2 group:4 [numa] l3:4 l2:4 l1d:1 core:1 pu:2(indexes=2*128:1*2)"

func TestRanksGetEqualShares(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	first, second := s.OnTwoCores()
	both := topo.SetOf(first, second).String()
	s.Run("tutti "+ShowCPUs).Succeeds().PrintsLines(fmt.Sprint("0 ", first), fmt.Sprint("1 ", second))
	// open-mpi/ompi#13009 and #10761: a lone rank is not confined to one core.
	s.Run("OMP_NUM_THREADS=2 tutti -n 1 " + ShowCPUs).Succeeds().PrintsLines("0 " + both)
	s.Run("tutti -n 1 %s & tutti -n 1 %[1]s; wait", ShowCPUs).Succeeds().PrintsLines("0 "+both, "0 "+both)
	// open-mpi/ompi#7157: the inherited mask is never left.
	s.Run("taskset -c %d tutti -n 1 %s", second, ShowCPUs).Succeeds().PrintsLines(fmt.Sprint("0 ", second))
	s.Run("tutti -n 2 --bind-to none " + ShowCPUs).Succeeds().PrintsLines(EachRank(2, "%d %s", both)...)
	s.Run("tutti -n 2 --topology 'core:2 pu:1' " + ShowCPUs).Succeeds().PrintsLines(EachRank(2, "%d %s", both)...)
	s.Run("tutti -n 3 " + ShowCPUs).Exits(0).PrintsLines(EachRank(3, "%d %s", both)...).Says("warning: 3 ranks share 2 cores and run unbound .*--oversubscribe")
	s.Run("tutti -n 3 --oversubscribe printenv OMPI_MCA_mpi_oversubscribe").Succeeds().Prints("1\n1\n1\n")
}

// open-mpi/ompi#8299: without locality, every rank is alone in its NUMA communicator.
func TestOpenMPISplitsOnThisMachine(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI416, OpenMPI5}, func(t *testing.T, l Library) {
		s := NewShell(t)
		s.OnTwoCores()
		s.Run("tutti -n 2 %s split", l.Program(t)).Succeeds().Shows(`^rank 0 node 2 package 2 numa 2 l3 \d core 1$`)
	})
}

func TestOpenMPISplitsOnTwoEPYCs(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI5}, func(t *testing.T, l Library) {
		// The ranks outnumber the real cores, which tutti was told not to look at.
		s := NewShell(t, "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi,uct", "UCX_MEM_EVENTS=no")
		s.Run("tutti --topology '%s' -n 32 %s split", twoEPYCs, l.Program(t)).Succeeds().
			PrintsLines(EachRank(32, "rank %d node 32 package 16 numa 4 l3 1 core 1")...)
		s.Run("tutti --topology 'package:2 group:2 [numa] l3:2 core:2 pu:2' -n 16 %s split", l.Program(t)).Succeeds().
			PrintsLines(EachRank(16, "rank %d node 16 package 8 numa 4 l3 2 core 1")...)
	})
}

func TestUnboundRanksShareOnlyWhatHoldsAllTheirCPUs(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI5}, func(t *testing.T, l Library) {
		NewShell(t).Run("tutti --topology 'package:1 group:2 [numa] l3:1 core:2 pu:1' --bind-to none -n 2 %s split", l.Program(t)).
			Succeeds().PrintsLines(EachRank(2, "rank %d node 2 package 2 numa 1 l3 1 core 1")...)
	})
}

// MPICH places a rank by its real mask within the topology that it was given. Here that is a made-up one
// of two packages, and a wrapper binds two ranks to each.
func TestMPICHGuidedSplit(t *testing.T) {
	ForLibraries(t, []Library{MPICH4, MPICH5, MVAPICH}, func(t *testing.T, l Library) {
		s := NewShell(t)
		first, second := s.OnTwoCores()
		s.Run("tutti -n 2 %s split", l.Program(t)).Succeeds().Shows(`^rank 1 node 2 .* core 1$`)
		s.Write("bind", fmt.Sprintf("#!/bin/sh\nexec taskset -c $((TUTTI_RANK < 2 ? %d : %d)) %s split\n", first, second, l.Program(t)))
		run := fmt.Sprintf("tutti --oversubscribe --topology 'package:2 [numa] l3:1 core:1 pu:1(indexes=%d,%d)' -n 4 ", first, second)
		if l == MPICH4 { // the wrapper hides that it needs the variable
			run += "--share-topology env "
		}
		s.Run(run + "./bind").Succeeds().PrintsLines(EachRank(4, "rank %d node 4 package 2 numa 2 l3 2 core 2")...)
		s.Run(run + "--share-topology off ./bind").Succeeds().Shows("^rank 0 node 4 package 0 numa 0 ")
	})
}

func TestRanksDoNotRediscoverTheTopology(t *testing.T) {
	testenv.Tool(t, "strace")
	ForLibraries(t, []Library{OpenMPI4, OpenMPI416, OpenMPI5, MPICH5, MVAPICH}, func(t *testing.T, l Library) {
		s := NewShell(t)
		opens := func(sharing string) int {
			return Number(t, s.Run(`tutti -n 2 --oversubscribe --share-topology %s sh -c 'exec strace -f -e trace=open,openat -o trace$TUTTI_RANK %s split' >/dev/null
				grep -c 'sys/devices/system/cpu' trace1 || true`, sharing, l.Program(t)).Exits(0).Stdout)
		}
		if shared := opens("auto"); shared > 20 {
			t.Errorf("a rank opened %d files below /sys/devices/system/cpu", shared)
		}
		// The control. Open MPI 4 loads no topology at all once it knows that it is bound.
		if l != OpenMPI4 && l != OpenMPI416 && opens("off") <= 20 {
			t.Error("the count does not notice a discovery")
		}
	})
}

func TestHwlocVariable(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const show = ` -n 1 sh -c 'echo ${HWLOC_XMLFILE##*/} $HWLOC_THISSYSTEM'`
	s.Run("tutti" + show).Succeeds().Prints("\n")
	s.Run("tutti --share-topology env" + show).Succeeds().Prints("topology.xml 1\n")
	s.Run("%s --of xml own.xml && HWLOC_XMLFILE=own.xml tutti --share-topology=env"+show, testenv.Tool(t, "lstopo-no-graphics")).
		Succeeds().Prints("own.xml\n")
	s.Run("tutti --share-topology env --topology 'package:3 core:1 pu:1' -n 1 hwloc-calc -N package all").Succeeds().Prints("3\n")
	for l, want := range map[Library]string{MPICH4: "1\n", IntelMPI: "1\n", MVAPICH: "0\n", MPICH5: "0\n", OpenMPI4: "0\n"} {
		job := s.Start("exec tutti -n 1 %s idle", l.Program(t))
		s.Run("grep -zc ^HWLOC_XMLFILE= /proc/%s/environ", job.AwaitOutput(`pid (\d+)`, 1)[0][1]).Prints(want)
		job.Signal(15)
		job.Wait()
	}
}

func TestTopologyFileHoweverSaved(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("%s -i 'package:3 core:1 pu:1' --of xml plain.xml", testenv.Tool(t, "lstopo-no-graphics")).Exits(0)
	s.Run(`{ printf '\357\273\277'; sed 's/$/\r/' plain.xml; } >windows.xml; iconv -t UTF-16 plain.xml >wide.xml; head -c 300 plain.xml >cut.xml`)
	for _, file := range []string{"plain.xml", "windows.xml", "wide.xml"} {
		s.Run("tutti --topology %s printenv TUTTI_SIZE", file).Succeeds().Prints("3\n3\n3\n")
	}
	s.Run("tutti --topology cut.xml true").Exits(125).Says("not XML that hwloc can read", "lstopo")
	s.Run("tutti --topology missing.xml true").Exits(125).Says("cannot read missing.xml: no such file")
}
