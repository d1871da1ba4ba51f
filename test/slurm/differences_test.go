package slurm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/job/topo"
	"tutti/internal/sched/slurm"
)

// The reasons for deliberate differences. Each starts a row of the table in docs/slurm.md.
const (
	srunListsNoGPUs    = "srun sets no list of GPUs"
	srunLeavesLoneTask = "srun does not bind a lone task's GPUs"
	srunLeavesCounts   = "srun departs from the job's tasks per node"
)

// noGPUs is what a rank has when neither of its lists is set.
const noGPUs = "- -"

// difference is one between srun and tutti. A deliberate one has a reason.
type difference struct{ what, reason string }

func differ(format string, args ...any) []difference {
	return []difference{{what: fmt.Sprintf(format, args...)}}
}

func (o *srunComparison) differences() []difference {
	complaints := o.complaints
	if o.has("--overcommit") {
		complaints = regexp.MustCompile(`tutti: warning: \d+ ranks share .*\n`).ReplaceAllString(complaints, "")
	}
	if complaints != "" || len(o.tutti) == 0 {
		return differ("tutti says: %s", o.complaints)
	}
	found := o.beyondTheJob()
	if len(o.srun) == 0 {
		return found
	}

	moved := o.inLayout()
	if moved != nil {
		return append(found, moved...)
	}
	return slices.Concat(found, o.inGPUs(), o.inCPUs())
}

// beyondTheJob compares with what the controller says that the job holds.
func (o *srunComparison) beyondTheJob() []difference {
	for rank, got := range o.tutti {
		if !o.held[got.node].cpus.Holds(got.cpus) {
			return differ("rank %d has CPUs that are not the job's", rank)
		}
	}
	for rank, got := range o.unbound {
		// An exclusive job holds GPUs that it did not ask for. With no list, a rank sees them all.
		unlisted := got.gpus == noGPUs && !o.has("--gpus") && !o.has("--gres")
		if got.gpus != o.held[got.node].gpus && !unlisted {
			return differ("with --gpu-bind none, rank %d sees %s", rank, got.gpus)
		}
	}
	return nil
}

func (o *srunComparison) inLayout() []difference {
	if len(o.tutti) != len(o.srun) {
		return differ("there are %d ranks", len(o.tutti))
	}
	mayDepart := o.has("--overcommit") || strings.Contains(o.sbatchOptions.String(), ",Pack")
	if mayDepart && !o.fitsTheSlots(o.srun) && o.fitsTheSlots(o.tutti) {
		return []difference{{reason: srunLeavesCounts}}
	}

	for rank, got := range o.tutti {
		if got.node != o.srun[rank].node {
			return differ("rank %d is on %s", rank, got.node)
		}
	}
	return nil
}

// fitsTheSlots reports whether each node has a rank, and no more than SLURM_TASKS_PER_NODE gives it.
func (o *srunComparison) fitsTheSlots(ranks []rankResources) bool {
	nodes := slices.Sorted(maps.Keys(o.held))
	stated := regexp.MustCompile(`(?m)^SLURM_TASKS_PER_NODE=(.*)`).FindStringSubmatch(o.file("env"))
	slots, err := slurm.ExpandCounts(stated[1], len(nodes))
	if err != nil {
		return false
	}

	for i, node := range nodes {
		if count := countOn(ranks, node); count == 0 || count > slots[i] {
			return false
		}
	}
	return true
}

func countOn(ranks []rankResources, node string) int {
	count := 0
	for _, rank := range ranks {
		if rank.node == node {
			count++
		}
	}
	return count
}

func (o *srunComparison) inGPUs() []difference {
	var found []difference
	for rank, got := range o.tutti {
		want := o.srun[rank].gpus
		alone := countOn(o.srun, got.node) == 1 && o.has("--gpu-bind")

		switch {
		case got.gpus == want:
		case want == noGPUs && amongGPUs(got.gpus, o.held[got.node].gpus):
			found = append(found, difference{reason: srunListsNoGPUs})
		case alone && !o.bindsLoneTasks && amongGPUs(got.gpus, want):
			found = append(found, difference{reason: srunLeavesLoneTask})
		default:
			return differ("rank %d sees the GPUs %s", rank, got.gpus)
		}
	}
	slices.SortFunc(found, func(a, b difference) int { return strings.Compare(a.reason, b.reason) })
	return slices.Compact(found)
}

// amongGPUs reports whether one rank's lists name only GPUs that another's do.
func amongGPUs(some, all string) bool {
	split := func(lists string) []string { return strings.Split(strings.ReplaceAll(lists, " ", ","), ",") }
	return !slices.ContainsFunc(split(some), func(gpu string) bool { return !slices.Contains(split(all), gpu) })
}

// inCPUs lets tutti choose which of the job's CPUs a rank has. Where srun gives ranks their own, so must tutti,
// and no fewer.
func (o *srunComparison) inCPUs() []difference {
	for rank, got := range o.tutti {
		want, threads := o.srun[rank], threadsOf(got.node)
		oneThreadEach := o.has("--hint=nomultithread") || o.has("--threads-per-core=1")
		switch {
		case overlap(o.srun, got.node):
		case overlap(o.tutti, got.node):
			return differ("rank %d shares its CPUs", rank)
		case got.cpus.Len() < want.cpus.Len():
			return differ("rank %d has fewer CPUs", rank)
		case o.has("--cpus-per-task") && cores(got.cpus, threads) > cores(want.cpus, threads):
			return differ("rank %d has more cores", rank)
		case oneThreadEach && got.cpus.Len() > cores(got.cpus, threads) && want.cpus.Len() == cores(want.cpus, threads):
			return differ("rank %d has both threads of a core", rank)
		}
	}
	return nil
}

func threadsOf(node string) int { return unevenNodes[node[1]-'1'].threads }

func cores(cpus topo.Set, threads int) int {
	var touched topo.Set
	for cpu := range cpus.All() {
		touched.Add(cpu / threads)
	}
	return touched.Len()
}

// overlap reports whether some ranks on a node share a CPU.
func overlap(ranks []rankResources, node string) bool {
	var taken topo.Set
	for _, rank := range ranks {
		if rank.node != node {
			continue
		}
		if taken.Overlaps(rank.cpus) {
			return true
		}
		taken = taken.Union(rank.cpus)
	}
	return false
}
