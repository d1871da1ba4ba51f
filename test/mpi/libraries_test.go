package mpi

import (
	"testing"

	. "tutti/test/harness"
)

func TestServerThatCannotStartIsExplained(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1", "PMIX_MCA_gds=none")
	s.Run("tutti -n 2 %s hello", OpenMPI5.Program(t)).Exits(125).Says("uses Open MPI, which needs libpmix, and .* has none that works .start the PMIx server", "--libpmix")
	s.Run("tutti -n 2 sh -c 'echo $OMPI_MCA_schizo$PMIX_RANK'").Exits(0).Prints("\n\n")
}

func TestLibpmixIsGivenTheTopology(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	for _, l := range []Library{OpenMPI4, OpenMPI5} { // hwloc is loaded after libpmix for the one, and beside it for the other
		s.Run("tutti doctor %s", l.Program(t)).Shows("hwloc +the one that libpmix uses")
	}
}
