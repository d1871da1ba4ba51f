package mpi

import (
	"runtime"
	"slices"
	"testing"

	"tutti/internal/runtimes/mpilib"
	. "tutti/test/harness"
	"tutti/test/testenv"
)

func TestALargeJobIsOfferedTheSharedStore(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	const offer = "tutti --libpmix %s/lib/libpmix.so.2 -n %d printenv PMIX_GDS_MODULE PMIX_MCA_gds | sort -u"
	prefix := testenv.Conda(t, string(OpenMPI5))
	s.Run(offer, prefix, 2).Prints("hash\n")
	s.Run(offer, prefix, mpilib.LargeJob).Succeeds().Prints("^ds12,ds21\nshmem2,hash\n")
}

// With that same list of stores, a small job is treated as a large one.
func TestEveryOpenMPIWorksAsInALargeJob(t *testing.T) {
	ForLibraries(t, []Library{OpenMPI4, OpenMPI416, OpenMPI5}, func(t *testing.T, l Library) {
		s := NewCluster(t, 2).With(QuickInit...).With("PMIX_MCA_gds=^ds12,ds21")
		program, dynamic := l.Program(t), l.Build(t, "dynamic")
		tutti := func(arguments string, args ...any) Result {
			const flags = "--libpmix %s/lib/libpmix.so.2 -host n1:2,n2:2 "
			return s.Run("tutti "+flags+Fill(arguments, args), testenv.Conda(t, string(OpenMPI5))).Succeeds()
		}

		tutti("-n 1 env %s hello : -n 3 %[1]s hello", program).PrintsLines(Hellos(4)...)
		tutti("%s alltoall", program).PrintsLines(EachRank(4, "rank %d wrong 0")...)
		tutti("%s split", program).Shows(`(?s)(rank \d node 2 package 2 numa 2 l3 \d core 1\n){4}`)
		tutti("-n 2 --map-by node %s multiple", dynamic).Shows("^child 2 of 3 app 1 .* 'second'")
		if l != OpenMPI5 {
			return
		}

		tutti("%s sessions", dynamic).PrintsLines(slices.Repeat([]string{"session of 4 with its sets"}, 4)...)
		s.Write("watched", "#!/bin/sh\n"+program+" hello && find $PMIX_SERVER_TMPDIR -name '*shmem2*jobdata*' -printf 'shared\\n'\n")
		tutti("./watched").Shows("^shared$")
	})
}

func TestRanksYieldWhenTheyOutnumberTheRealCores(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	const yields = "tutti --topology 'core:%d pu:1' -n %d sh -c 'echo ${OMPI_MCA_mpi_oversubscribe-no}' | sort -u"
	cpus := runtime.NumCPU()
	s.Run(yields, cpus+1, cpus).Succeeds().Prints("no\n")
	s.Run(yields, cpus+1, cpus+1).Succeeds().Prints("1\n")
}
