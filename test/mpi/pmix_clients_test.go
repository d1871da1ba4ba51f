package mpi

import (
	"path/filepath"
	"strings"
	"testing"

	. "tutti/test/harness"
	"tutti/test/testenv"
)

func familyClient(t *testing.T) string {
	includes, _ := filepath.Glob("/usr/lib/*/pmix2/include")
	return Compile(t, testenv.Tool(t, "gcc"), "family", "family", "-I"+strings.Join(includes, ""), "-lpmix")
}

func TestAPMIxClientKnowsItsParentAndItsPlace(t *testing.T) {
	t.Parallel()
	s := NewShell(t, "TUTTI_OVERSUBSCRIBE=1")
	for _, libpmix := range EveryLibPMIx(t) {
		s.Run("tutti --libpmix %s -n 2 %s spawn", libpmix, familyClient(t)).Exits(0).PrintsLines(
			"parent none spawned 0 rank 0 global 0 offset 0 app 0 node 2 listed 2 own 1",
			"parent none spawned 0 rank 1 global 1 offset 0 app 1 node 2 listed 2 own 1",
			"parent 1 spawned 1 rank 0 global 2 offset 2 app 0 node 5 listed 5 own 1",
			"parent 1 spawned 1 rank 1 global 3 offset 2 app 0 node 5 listed 5 own 1",
			"parent 1 spawned 1 rank 2 global 4 offset 2 app 1 node 5 listed 5 own 1",
		)
	}
}

func TestTheMessageOfPMIxAbortIsShown(t *testing.T) {
	t.Parallel()
	s := NewShell(t)
	s.Run("tutti -l -n 1 %s abort 'the mesh is torn'", familyClient(t)).Exits(7).Prints("").
		Mentions(`^\[0\] the mesh is torn\ntutti: rank 0 .* code 7`)

	r := s.With(QuickInit...).Run("tutti -n 1 %s fail abort 3", OpenMPI4.Program(t)).Exits(3)
	r.Check(!strings.Contains(r.Stderr, "N/A"), "none of Open MPI's stand-in for a message")
}
