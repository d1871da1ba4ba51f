package place

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// gpuRules is a Policy as it bears on the GPUs of other launches.
type gpuRules job.Policy

// HoldsGPUs reports whether a policy gives GPUs to ranks, which other launches must then leave alone.
// Ranks that merely see their node's GPUs hold none.
func HoldsGPUs(policy job.Policy) bool {
	r := gpuRules(policy)
	return r.ownGPUs() > 0 || r.sharesGPUs()
}

// ownGPUs is how many each rank has to itself.
func (r gpuRules) ownGPUs() int { return cmp.Or(r.GPUsPerRank, r.JobGPUs.OwnGPUs()) }

// sharesGPUs reports whether the allocation has said which of its tasks share each GPU.
func (r gpuRules) sharesGPUs() bool {
	return r.ownGPUs() == 0 && (r.JobGPUs.Kind == job.TasksPerGPU || r.JobGPUs.Kind == job.ListedGPUs)
}

// holdOn returns the other launches' hold on the GPU at a position. It has no ranks if there is none.
func (t *target) holdOn(position int) job.GPUHold {
	if len(t.Held) == 0 {
		return job.GPUHold{}
	}
	return t.Held[t.machine.GPUs[position].ID()]
}

// partGPUs gives the positions of the GPUs that no other launch holds, and of the rest, the least used first.
func (t *target) partGPUs() (free, held []int) {
	for position := range t.machine.GPUs {
		if t.holdOn(position).Ranks == 0 {
			free = append(free, position)
		} else {
			held = append(held, position)
		}
	}
	slices.SortStableFunc(held, func(a, b int) int { return t.holdOn(a).Ranks - t.holdOn(b).Ranks })
	return free, held
}

// first gives the positions of up to size GPUs. Ranks that own theirs get free ones, and held ones only if the
// user lets them.
func (r gpuRules) first(t *target, size int) []int {
	free, held := t.partGPUs()
	usable := free
	if r.Oversubscribe || r.ownGPUs() == 0 {
		usable = slices.Concat(free, held)
	}
	if r.ownGPUs() == 0 { // the allocation's pattern is over its first GPUs, whoever has them
		slices.Sort(usable)
	}
	return slices.Sorted(slices.Values(usable[:min(size, len(usable))]))
}

// sharedPlaces numbers the places that the allocation's pattern makes for its tasks on a node. It parts them into
// the free ones and those that other launches' ranks have taken.
func (r gpuRules) sharedPlaces(t *target, pool []int) (free, taken []int) {
	period := len(r.JobGPUs.Lists)
	if r.JobGPUs.Kind == job.TasksPerGPU {
		period = min(r.JobGPUs.Count*len(pool), job.MaxLocalRanks)
	}

	counted := map[int]int{}
	isTaken := func(position int) bool {
		hold := t.holdOn(position)
		return hold.Ranks > counted[position] || hold.Ranks > 0 && !hold.Shared
	}
	for place := range max(period, t.slots) {
		gpus := t.followGPUBinding(r.JobGPUs, pool, place, nil)
		if !slices.ContainsFunc(gpus, isTaken) {
			free = append(free, place)
			continue
		}

		taken = append(taken, place)
		for _, position := range gpus {
			counted[position]++
		}
	}
	return free, taken
}

// room is how many ranks a node can take without a GPU that is another launch's.
func (r gpuRules) room(t *target) int {
	free, held := t.partGPUs()
	each := min(r.ownGPUs(), len(t.machine.GPUs))
	switch {
	case len(held) == 0 || r.Oversubscribe:
		return math.MaxInt
	case each > 0 && len(t.Running) > 0 && len(free) >= each: // children may share their parents'
		return math.MaxInt
	case each > 0:
		return len(free) / each
	case r.sharesGPUs():
		pool := t.pool
		if pool == nil { // ranks are still being dealt
			pool = r.first(t, cmp.Or(r.JobGPUs.Pool.PerNode, len(t.machine.GPUs)))
		}
		places, _ := r.sharedPlaces(t, pool)
		return len(places)
	}
	return math.MaxInt
}

// gpuShortage is the failure of a deal that needs GPUs which other launches hold.
type gpuShortage struct {
	failure *job.Failure
	// counts holds the number of ranks that each App was dealt.
	counts []int
}

func (s *gpuShortage) Error() string { return s.failure.Error() }

// checkRoom follows the deal of some ranks, of a number of Apps.
func (r gpuRules) checkRoom(nodes []*target, ranks []pick, apps int) error {
	i := slices.IndexFunc(nodes, func(t *target) bool { return len(t.Held) > 0 && t.taken > r.room(t) })
	if i < 0 {
		return nil
	}

	t := nodes[i]
	_, held := t.partGPUs()
	const form = "too few GPUs are free on %s for %s: your other launches hold %d of %d"
	failure := job.Errorf(form, t.Name, wording.Count(t.taken, "rank"), len(held), len(t.machine.GPUs)).
		Advise("`tutti pool` would queue the launches; --oversubscribe shares GPUs, and --gpu-bind none holds none")

	counts := make([]int, apps)
	for _, rank := range ranks {
		counts[rank.app]++
	}
	return &gpuShortage{failure, counts}
}

// counted returns a job that keeps the size which it has when it is alone.
func (s *gpuShortage) counted(spec job.Spec) job.Spec {
	spec.Apps = slices.Clone(spec.Apps)
	for i, count := range s.counts {
		spec.Apps[i].Count = count
	}
	return spec
}

// holds lists what a node's ranks keep from other launches.
func (r gpuRules) holds(t *target) []job.GPUHold {
	if !HoldsGPUs(job.Policy(r)) {
		return nil
	}

	ranks := map[int]int{}
	for _, spot := range t.seating.spots {
		for _, position := range spot.gpus {
			ranks[position]++
		}
	}
	if r.JobGPUs.Pool.PerRank > 0 && r.JobGPUs.Kind != job.GPUsPerTask { // the ranks own the pool together
		for _, position := range t.pool {
			ranks[position] = max(ranks[position], 1)
		}
	}

	var holds []job.GPUHold
	for _, position := range slices.Sorted(maps.Keys(ranks)) {
		id := t.machine.GPUs[position].ID()
		holds = append(holds, job.GPUHold{GPU: id, Ranks: ranks[position], Shared: r.sharesGPUs()})
	}
	return holds
}

// hidden gives the positions, in the whole node, of other jobs' GPUs, for ranks that would otherwise see all.
func (r gpuRules) hidden(t *target) (positions []int) {
	if r.AllGPUs || len(t.seating.spots[0].gpus) > 0 {
		return nil
	}
	for position, gpu := range t.Topology.GPUs {
		leased := t.Part != nil && !t.Part.GPUs.Has(gpu.Index) && !t.Part.SpareGPUs.Has(gpu.Index)
		held := len(t.Held) > 0 && t.Held[gpu.ID()].Ranks > 0 && !r.Oversubscribe
		if leased || held {
			positions = append(positions, position)
		}
	}
	return positions
}
