package test

import (
	"runtime"
	"slices"
	"testing"

	"tutti/internal/runtimes/mpilib"
	"tutti/test/testenv"
)

func TestALargeJobIsOfferedTheSharedStore(t *testing.T) {
	t.Parallel()
	s := newShell(t, "TUTTI_OVERSUBSCRIBE=1")
	const offer = "tutti --libpmix %s/lib/libpmix.so.2 -n %d printenv PMIX_GDS_MODULE PMIX_MCA_gds | sort -u"
	prefix := testenv.Conda(t, string(openMPI5))
	s.run(offer, prefix, 2).prints("hash\n")
	s.run(offer, prefix, mpilib.LargeJob).succeeds().prints("^ds12,ds21\nshmem2,hash\n")
}

// With that same list of stores, a small job is treated as a large one.
func TestEveryOpenMPIWorksAsInALargeJob(t *testing.T) {
	forLibraries(t, []library{openMPI4, openMPI416, openMPI5}, func(t *testing.T, l library) {
		s := newCluster(t, 2).with(quickInit...).with("PMIX_MCA_gds=^ds12,ds21")
		program, dynamic := l.program(t), l.build(t, "dynamic")
		tutti := func(arguments string, args ...any) result {
			const flags = "--libpmix %s/lib/libpmix.so.2 -host n1:2,n2:2 "
			return s.run("tutti "+flags+fill(arguments, args), testenv.Conda(t, string(openMPI5))).succeeds()
		}

		tutti("-n 1 env %s hello : -n 3 %[1]s hello", program).printsLines(hellos(4)...)
		tutti("%s alltoall", program).printsLines(eachRank(4, "rank %d wrong 0")...)
		tutti("%s split", program).shows(`(?s)(rank \d node 2 package 2 numa 2 l3 \d core 1\n){4}`)
		tutti("-n 2 --map-by node %s multiple", dynamic).shows("^child 2 of 3 app 1 .* 'second'")
		if l != openMPI5 {
			return
		}

		tutti("%s sessions", dynamic).printsLines(slices.Repeat([]string{"session of 4 with its sets"}, 4)...)
		s.write("watched", "#!/bin/sh\n"+program+" hello && find $PMIX_SERVER_TMPDIR -name '*shmem2*jobdata*' -printf 'shared\\n'\n")
		tutti("./watched").shows("^shared$")
	})
}

func TestRanksYieldWhenTheyOutnumberTheRealCores(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const yields = "tutti --topology 'core:%d pu:1' -n %d sh -c 'echo ${OMPI_MCA_mpi_oversubscribe-no}' | sort -u"
	cpus := runtime.NumCPU()
	s.run(yields, cpus+1, cpus).succeeds().prints("no\n")
	s.run(yields, cpus+1, cpus+1).succeeds().prints("1\n")
}
