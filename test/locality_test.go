package test

import (
	"fmt"
	"testing"

	"tutti/internal/job/topo"
	"tutti/test/testenv"
)

const showCPUs = `sh -c 'echo $TUTTI_RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2)'`

const twoEPYCs = "package:2 group:4 [numa] l3:4 l2:4 l1d:1 core:1 pu:2(indexes=2*128:1*2)"

func TestRanksGetEqualShares(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	first, second := s.onTwoCores()
	both := topo.SetOf(first, second).String()
	s.run("tutti "+showCPUs).succeeds().printsLines(fmt.Sprint("0 ", first), fmt.Sprint("1 ", second))
	// open-mpi/ompi#13009 and #10761: a lone rank is not confined to one core.
	s.run("OMP_NUM_THREADS=2 tutti -n 1 " + showCPUs).succeeds().printsLines("0 " + both)
	s.run("tutti -n 1 %s & tutti -n 1 %[1]s; wait", showCPUs).succeeds().printsLines("0 "+both, "0 "+both)
	// open-mpi/ompi#7157: the inherited mask is never left.
	s.run("taskset -c %d tutti -n 1 %s", second, showCPUs).succeeds().printsLines(fmt.Sprint("0 ", second))
	s.run("tutti -n 2 --bind-to none " + showCPUs).succeeds().printsLines(eachRank(2, "%d %s", both)...)
	s.run("tutti -n 2 --topology 'core:2 pu:1' " + showCPUs).succeeds().printsLines(eachRank(2, "%d %s", both)...)
	s.run("tutti -n 3 " + showCPUs).exits(0).printsLines(eachRank(3, "%d %s", both)...).says("warning: 3 ranks share 2 cores and run unbound .*--oversubscribe")
	s.run("tutti -n 3 --oversubscribe printenv OMPI_MCA_mpi_oversubscribe").succeeds().prints("1\n1\n1\n")
}

// open-mpi/ompi#8299: without locality, every rank is alone in its NUMA communicator.
func TestOpenMPISplitsOnThisMachine(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI416, openMPI5}, func(t *testing.T, l library) {
		s := newShell(t)
		s.onTwoCores()
		s.run("tutti -n 2 %s split", l.program(t)).succeeds().shows(`^rank 0 node 2 package 2 numa 2 l3 \d core 1$`)
	})
}

func TestOpenMPISplitsOnTwoEPYCs(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI5}, func(t *testing.T, l library) {
		// The ranks outnumber the real cores, which tutti was told not to look at.
		s := newShell(t, "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi,uct", "UCX_MEM_EVENTS=no")
		s.run("tutti --topology '%s' -n 32 %s split", twoEPYCs, l.program(t)).succeeds().
			printsLines(eachRank(32, "rank %d node 32 package 16 numa 4 l3 1 core 1")...)
		s.run("tutti --topology 'package:2 group:2 [numa] l3:2 core:2 pu:2' -n 16 %s split", l.program(t)).succeeds().
			printsLines(eachRank(16, "rank %d node 16 package 8 numa 4 l3 2 core 1")...)
	})
}

func TestUnboundRanksShareOnlyWhatHoldsAllTheirCPUs(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI5}, func(t *testing.T, l library) {
		newShell(t).run("tutti --topology 'package:1 group:2 [numa] l3:1 core:2 pu:1' --bind-to none -n 2 %s split", l.program(t)).
			succeeds().printsLines(eachRank(2, "rank %d node 2 package 2 numa 1 l3 1 core 1")...)
	})
}

// MPICH places a rank by its real mask within the topology that it was given. Here that is a made-up one
// of two packages, and a wrapper binds two ranks to each.
func TestMPICHGuidedSplit(t *testing.T) {
	forLibraries(t, []library{mpich4, mpich5, mvapich}, func(t *testing.T, l library) {
		s := newShell(t)
		first, second := s.onTwoCores()
		s.run("tutti -n 2 %s split", l.program(t)).succeeds().shows(`^rank 1 node 2 .* core 1$`)
		s.write("bind", fmt.Sprintf("#!/bin/sh\nexec taskset -c $((TUTTI_RANK < 2 ? %d : %d)) %s split\n", first, second, l.program(t)))
		run := fmt.Sprintf("tutti --oversubscribe --topology 'package:2 [numa] l3:1 core:1 pu:1(indexes=%d,%d)' -n 4 ", first, second)
		if l == mpich4 { // the wrapper hides that it needs the variable
			run += "--share-topology env "
		}
		s.run(run + "./bind").succeeds().printsLines(eachRank(4, "rank %d node 4 package 2 numa 2 l3 2 core 2")...)
		s.run(run + "--share-topology off ./bind").succeeds().shows("^rank 0 node 4 package 0 numa 0 ")
	})
}

func TestRanksDoNotRediscoverTheTopology(t *testing.T) {
	testenv.Tool(t, "strace")
	forLibraries(t, []library{openMPI4, openMPI416, openMPI5, mpich5, mvapich}, func(t *testing.T, l library) {
		s := newShell(t)
		opens := func(sharing string) int {
			return number(t, s.run(`tutti -n 2 --oversubscribe --share-topology %s sh -c 'exec strace -f -e trace=open,openat -o trace$TUTTI_RANK %s split' >/dev/null
				grep -c 'sys/devices/system/cpu' trace1 || true`, sharing, l.program(t)).exits(0).stdout)
		}
		if shared := opens("auto"); shared > 20 {
			t.Errorf("a rank opened %d files below /sys/devices/system/cpu", shared)
		}
		// The control. Open MPI 4 loads no topology at all once it knows that it is bound.
		if l != openMPI4 && l != openMPI416 && opens("off") <= 20 {
			t.Error("the count does not notice a discovery")
		}
	})
}

func TestHwlocVariable(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const show = ` -n 1 sh -c 'echo ${HWLOC_XMLFILE##*/} $HWLOC_THISSYSTEM'`
	s.run("tutti" + show).succeeds().prints("\n")
	s.run("tutti --share-topology env" + show).succeeds().prints("topology.xml 1\n")
	s.run("%s --of xml own.xml && HWLOC_XMLFILE=own.xml tutti --share-topology=env"+show, testenv.Tool(t, "lstopo-no-graphics")).
		succeeds().prints("own.xml\n")
	s.run("tutti --share-topology env --topology 'package:3 core:1 pu:1' -n 1 hwloc-calc -N package all").succeeds().prints("3\n")
	for l, want := range map[library]string{mpich4: "1\n", intelMPI: "1\n", mvapich: "0\n", mpich5: "0\n", openMPI4: "0\n"} {
		job := s.start("exec tutti -n 1 %s idle", l.program(t))
		s.run("grep -zc ^HWLOC_XMLFILE= /proc/%s/environ", job.awaitOutput(`pid (\d+)`, 1)[0][1]).prints(want)
		job.signal(15)
		job.wait()
	}
}

func TestTopologyFileHoweverSaved(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.run("%s -i 'package:3 core:1 pu:1' --of xml plain.xml", testenv.Tool(t, "lstopo-no-graphics")).exits(0)
	s.run(`{ printf '\357\273\277'; sed 's/$/\r/' plain.xml; } >windows.xml; iconv -t UTF-16 plain.xml >wide.xml; head -c 300 plain.xml >cut.xml`)
	for _, file := range []string{"plain.xml", "windows.xml", "wide.xml"} {
		s.run("tutti --topology %s printenv TUTTI_SIZE", file).succeeds().prints("3\n3\n3\n")
	}
	s.run("tutti --topology cut.xml true").exits(125).says("not XML that hwloc can read", "lstopo")
	s.run("tutti --topology missing.xml true").exits(125).says("cannot read missing.xml: no such file")
}
