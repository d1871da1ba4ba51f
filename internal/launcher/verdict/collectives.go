package verdict

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/launcher/control"
)

// collectives are the calls that all ranks of a communicator must make in one order, and in which a rank can wait.
const collectives = `Allgather Allgatherv Allreduce Alltoall Alltoallv Alltoallw Barrier Bcast Exscan Gather Gatherv
	Reduce Reduce_scatter Reduce_scatter_block Scan Scatter Scatterv Neighbor_allgather Neighbor_allgatherv
	Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw Cart_create Cart_sub Comm_create Comm_dup Comm_split
	Comm_split_type Dist_graph_create Dist_graph_create_adjacent Graph_create Win_allocate Win_allocate_shared
	Win_create Win_create_dynamic Win_fence Win_free File_open File_close File_set_view File_sync File_read_all
	File_read_at_all File_write_all File_write_at_all Finalize`

// collectiveNames gives C's name for each of those in lower case, as which Fortran's are looked up too.
func collectiveNames() map[string]string {
	names := map[string]string{}
	for name := range strings.FieldsSeq(collectives) {
		names["mpi_"+strings.ToLower(name)] = "MPI_" + name
	}
	return names
}

// callOf gives the MPI call at the inner end of a stack, in lower case and without its binding's suffix, or "".
func callOf(stack []string) string {
	if len(stack) == 0 {
		return ""
	}
	function, _, _ := strings.Cut(strings.ToLower(stack[0]), " ")
	function = strings.TrimRight(strings.TrimPrefix(function, "p"), "_")
	if !strings.HasPrefix(function, "mpi_") {
		return ""
	}

	for _, suffix := range []string{"_large", "_f08ts", "_f08", "_c"} {
		function = strings.TrimSuffix(function, suffix)
	}
	return function
}

// onlyCallOf is "" unless exactly one of a rank's threads is seen in MPI.
func onlyCallOf(rank diagnosis.RankOverview) string {
	only := callOf(rank.Stack)
	for _, threads := range rank.Threads {
		call := callOf(threads.Stack)
		switch {
		case call == "":
		case only != "" || threads.Count > 1:
			return ""
		default:
			only = call
		}
	}
	return only
}

// ranksByCollective is nil unless each living rank is in one, and all are of one job. A rank that is anywhere else may
// be what all the others wait for, each in the right call.
func ranksByCollective(ranks iter.Seq[diagnosis.RankOverview]) map[string][]job.Proc {
	names, groups := collectiveNames(), map[string][]job.Proc{}
	for r := range ranks {
		if r.State == "ended" || r.State == "finalized" {
			continue
		}
		name := names[onlyCallOf(r)]
		if name == "" || r.State == "stopped" || r.Job != job.First {
			return nil
		}
		groups[name] = append(groups[name], job.Proc{Job: r.Job, Rank: r.Rank})
	}
	return groups
}

// mismatch is the line for a job of which most ranks are in one collective, and the rest in others. Stacks show neither
// a call's communicator nor how long it has lasted, so the line says when that is a fault.
func (s Snapshot) mismatch() string {
	groups := ranksByCollective(s.rankOverviews())
	if len(groups) < 2 {
		return ""
	}

	bySize := func(a, b string) int { return cmp.Or(len(groups[b])-len(groups[a]), cmp.Compare(a, b)) }
	calls := slices.SortedFunc(maps.Keys(groups), bySize)
	usual, odd := calls[0], calls[1:]
	few := map[job.Proc]bool{}
	for _, call := range odd {
		for _, proc := range groups[call] {
			few[proc] = true
		}
	}
	if len(few) >= len(groups[usual]) {
		return ""
	}

	verb, where := "are", "other collectives"
	if len(few) == 1 {
		verb = "is"
	}
	if len(odd) <= 2 {
		where = strings.Join(odd, " or ")
	}
	isOdd := func(r control.RankState) bool { return few[r.Proc] }
	const form = "%s %s in %s, and the other %d in %s: a mismatch, if they stay there and share a communicator\n"
	return fmt.Sprintf(form, s.rankList(isOdd), verb, where, len(groups[usual]), usual)
}
