package queue

import (
	"cmp"
	"math"
	"slices"

	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
)

// shape is what a pool has of a node. Like nodes share one.
type shape struct {
	cores   []core
	gpus    []topo.Device
	memory  int64
	objects [topo.Levels]int
}

type core struct {
	cpus topo.Set
	// first is one of cpus, and domain its NUMA domain.
	first, domain int
}

func shapesOf(nodes []place.Node) []*shape {
	type kind struct {
		topology *topo.Topology
		limit    int
		memory   int64
	}
	known := map[kind]*shape{}
	shapes := make([]*shape, len(nodes))
	for i, node := range nodes {
		k := kind{node.Topology, coreLimit(node), node.Memory()}
		if known[k] == nil {
			known[k] = shapeOf(k.topology, k.limit, k.memory)
		}
		shapes[i] = known[k]
	}
	return shapes
}

// coreLimit is for a node of which the pool has less than its agent sees. A bare name stands for the whole node.
func coreLimit(node place.Node) int {
	limit := math.MaxInt
	if quota := node.Topology.Quota; quota > 0 {
		limit = int(math.Ceil(quota))
	}
	if node.Slots > 0 && !node.Bare {
		limit = min(limit, max(node.CPUs, node.Slots))
	}
	return limit
}

func shapeOf(topology *topo.Topology, limit int, memory int64) *shape {
	s := &shape{gpus: topology.GPUs, memory: memory}
	cores := topology.Objects(topo.Core)
	cores = cores[:min(len(cores), limit)]
	for _, threads := range cores {
		s.cores = append(s.cores, core{topo.IDs(threads), threads[0].ID, threads[0].In[topo.NUMA]})
	}

	usable := topology.Restrict(topo.IDs(slices.Concat(cores...)))
	for level := range topo.Levels {
		s.objects[level] = max(len(usable.Objects(level)), 1)
	}
	return s
}

func (s *shape) all() stock { return stock{len(s.cores), len(s.gpus), s.memory} }

// node is what is taken of a shape.
type node struct {
	*shape
	free                stock
	coreTaken, gpuTaken []bool
	// gpuViewers counts the jobs that see each GPU without a lease of it.
	gpuViewers []int
	lost       bool
}

func newNode(s *shape) *node {
	return &node{
		shape: s, free: s.all(),
		coreTaken: make([]bool, len(s.cores)), gpuTaken: make([]bool, len(s.gpus)),
		gpuViewers: make([]int, len(s.gpus)),
	}
}

func (n *node) isIdle() bool { return n.free == n.all() }

// take fills in a part for which there is room.
func (n *node) take(part *leasing.Part, asked need) {
	wanted := stock{part.Ranks * asked.Cores, part.Ranks * asked.GPUs, int64(part.Ranks) * asked.Memory}
	if asked.Whole {
		wanted = n.free
	}
	n.free = n.free.minus(wanted)
	part.Memory = wanted.memory

	var near topo.Set
	free := n.freeGPUs()
	for _, i := range free[:wanted.gpus] {
		n.gpuTaken[i], near = true, near.Union(n.gpus[i].Near)
		part.GPUs.Add(n.gpus[i].Index)
	}
	if wanted.gpus == 0 && asked.seesSpareGPUs {
		for _, i := range free {
			n.gpuViewers[i]++
			part.SpareGPUs.Add(n.gpus[i].Index)
		}
	}

	part.Cores = wanted.cores
	for _, i := range n.chooseCores(wanted.cores, near) {
		n.coreTaken[i], part.CPUs = true, part.CPUs.Union(n.cores[i].cpus)
	}
}

// freeGPUs lists first those that no job sees. The others follow from the last, since a program that was given no GPU
// and uses one mostly takes the first.
func (n *node) freeGPUs() []int {
	var unseen, seen []int
	for i := range n.gpus {
		switch {
		case n.gpuTaken[i]:
		case n.gpuViewers[i] == 0:
			unseen = append(unseen, i)
		default:
			seen = append(seen, i)
		}
	}
	slices.Reverse(seen)
	return append(unseen, seen...)
}

// chooseCores takes those near the GPUs first, and of each kind as few NUMA domains as it can.
func (n *node) chooseCores(count int, near topo.Set) (chosen []int) {
	for _, isNear := range []bool{true, false} {
		domains := n.freeDomains(func(c core) bool { return near.Has(c.first) == isNear })
		for len(domains) > 0 && len(chosen) < count {
			lacking := count - len(chosen)
			i := slices.IndexFunc(domains, func(cores []int) bool { return len(cores) >= lacking })
			if i < 0 {
				i = len(domains) - 1
			}
			chosen = append(chosen, domains[i][:min(lacking, len(domains[i]))]...)
			domains = slices.Delete(domains, i, i+1)
		}
	}
	return chosen
}

// freeDomains groups some free cores by NUMA domain, the smallest group first.
func (n *node) freeDomains(wanted func(core) bool) (domains [][]int) {
	for i, c := range n.cores {
		if n.coreTaken[i] || !wanted(c) {
			continue
		}
		if len(domains) == 0 || n.cores[domains[len(domains)-1][0]].domain != c.domain {
			domains = append(domains, nil)
		}
		domains[len(domains)-1] = append(domains[len(domains)-1], i)
	}
	slices.SortStableFunc(domains, func(a, b []int) int { return cmp.Compare(len(a), len(b)) })
	return domains
}

func (n *node) giveBack(part leasing.Part) {
	n.free.memory += part.Memory
	for i, c := range n.cores {
		if part.CPUs.Has(c.first) {
			n.coreTaken[i] = false
			n.free.cores++
		}
	}
	for i, gpu := range n.gpus {
		if part.GPUs.Has(gpu.Index) {
			n.gpuTaken[i] = false
			n.free.gpus++
		}
		if part.SpareGPUs.Has(gpu.Index) {
			n.gpuViewers[i]--
		}
	}
}
