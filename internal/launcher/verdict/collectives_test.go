package verdict

import (
	"strings"
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/launcher/control"
	"tutti/internal/tree/wire"
)

// snapshotIn has a rank for each word, and the last on a node of its own. A plus joins the calls of a rank's threads.
func snapshotIn(calls string) Snapshot {
	var ranks []control.RankState
	var found []wire.RankFindings
	for rank, word := range strings.Fields(calls) {
		threads := strings.Split(word, "+")
		seen := wire.RankFindings{Proc: rankOf(rank), Met: true, Stack: threads[:1]}
		for _, call := range threads[1:] {
			seen.Threads = append(seen.Threads, diagnosis.Threads{Count: 1, Stack: []string{call}})
		}
		ranks, found = append(ranks, joined(rank, 0)), append(found, seen)
	}
	ranks[len(ranks)-1].Node = 1

	s := snapshotOf(ranks...)
	s.Answers = map[int]*wire.Findings{0: {Ranks: found}, 1: {}}
	return s
}

func TestAFewRanksInAnotherCollectiveAreNamed(t *testing.T) {
	const one = "rank 2 on n2 is in MPI_Bcast, and the other 2 in MPI_Allreduce"
	for calls, want := range map[string]string{
		"MPI_Allreduce MPI_Allreduce MPI_Bcast":             one,
		"MPI_ALLREDUCE MPI_Allreduce_c pmpi_bcast_f08ts_":   one,
		"MPI_Allreduce+pause mpi_allreduce_ join+MPI_Bcast": one,
		"MPI_Scan MPI_Barrier MPI_Barrier MPI_Barrier MPI_Finalize": "ranks 0,4 on n[1-2] are in MPI_Finalize or " +
			"MPI_Scan, and the other 3 in MPI_Barrier",

		"MPI_Allreduce MPI_ALLREDUCE MPI_Allreduce_c":         "",
		"MPI_Barrier MPI_Barrier MPI_Recv":                    "",
		"MPI_Waitall MPI_Waitall MPI_Barrier":                 "",
		"MPI_Barrier MPI_Barrier MPI_Bcast MPI_Bcast":         "",
		"MPI_Barrier MPI_Barrier MPI_Barrier MPI_Reduce work": "",
		"MPI_Barrier MPI_Barrier MPI_Bcast+MPI_Barrier":       "",
	} {
		got, _, _ := strings.Cut(snapshotIn(calls).mismatch(), ":")
		if got != want {
			t.Errorf("%s: got %q, want %q", calls, got, want)
		}
	}
}

func TestOddRanksComeWithTheirHosts(t *testing.T) {
	expect(t, snapshotIn("MPI_Barrier MPI_Barrier MPI_Bcast+pause").AtTimeLimit(),
		"at the time limit:",
		"  ranks 0-2: running",
		"stacks:",
		"  ranks 0-1: MPI_Barrier",
		"  rank 2 on n2: MPI_Bcast",
		"other threads:",
		"  rank 2 on n2: 1 thread in pause",
		"rank 2 on n2 is in MPI_Bcast, and the other 2 in MPI_Barrier: "+
			"a mismatch, if they stay there and share a communicator")
}
