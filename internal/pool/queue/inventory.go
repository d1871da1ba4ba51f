package queue

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

// stock is an amount of cores and GPUs.
type stock struct{ cores, gpus int }

// inventory is what is free on each node. Nodes with equal stocks are kept together, so that finding room for an
// ordinary job does not walk them all.
type inventory struct {
	stock
	nodes []*node
	// byStock holds the nodes that are in use, in rising order.
	byStock map[stock][]int
}

func newInventory(shapes []*shape) *inventory {
	v := &inventory{byStock: map[stock][]int{}}
	for i, s := range shapes {
		v.nodes = append(v.nodes, newNode(s))
		v.file(i)
	}
	return v
}

func (v *inventory) file(i int) {
	free := v.nodes[i].free
	at, _ := slices.BinarySearch(v.byStock[free], i)
	v.byStock[free] = slices.Insert(v.byStock[free], at, i)
	v.cores, v.gpus = v.cores+free.cores, v.gpus+free.gpus
}

func (v *inventory) unfile(i int) {
	free := v.nodes[i].free
	at, _ := slices.BinarySearch(v.byStock[free], i)
	v.byStock[free] = slices.Delete(v.byStock[free], at, at+1)
	if len(v.byStock[free]) == 0 {
		delete(v.byStock, free)
	}
	v.cores, v.gpus = v.cores-free.cores, v.gpus-free.gpus
}

func (v *inventory) remove(i int) {
	if !v.nodes[i].lost {
		v.unfile(i)
		v.nodes[i].lost = true
	}
}

// take returns the parts of each need, or nil, and then takes nothing.
func (v *inventory) take(needs []need, avoid map[int]bool) (all [][]leasing.Part) {
	for _, n := range needs {
		var parts []leasing.Part
		if n.Ranks <= v.cores/n.Cores {
			parts = pack(n.Ranks, v.groups(n, avoid))
		}
		if parts == nil {
			v.giveBack(all)
			return nil
		}

		for i := range parts {
			v.unfile(parts[i].Node)
			v.nodes[parts[i].Node].take(&parts[i], n)
			v.file(parts[i].Node)
		}
		all = append(all, parts)
	}
	return all
}

func (v *inventory) takeGPU(node, position int) {
	v.unfile(node)
	v.nodes[node].gpuTaken[position] = true
	v.nodes[node].free.gpus--
	v.file(node)
}

func (v *inventory) giveBack(parts [][]leasing.Part) {
	for _, part := range slices.Concat(parts...) {
		if n := v.nodes[part.Node]; !n.lost {
			v.unfile(part.Node)
			n.giveBack(part)
			v.file(part.Node)
		}
	}
}

// group is nodes that can each take the same number of a need's ranks.
type group struct {
	stock
	ranks int
	// last means that one of them can only take the rest of a job, as it has less room than the pattern asks.
	last  bool
	nodes []int
}

func groupOf(n need, s *shape, free stock, most int, nodes []int) group {
	g := group{stock: free, ranks: min(n.holds(free), most), nodes: nodes}
	if pattern := n.pattern(s); pattern > 0 {
		g.ranks, g.last = min(g.ranks, pattern), g.ranks < pattern
	}
	return g
}

// groups returns those with room, the roomiest last.
func (v *inventory) groups(n need, avoid map[int]bool) []group {
	var groups []group
	if n.hosts == nil && !n.Whole && len(avoid) == 0 {
		for free, nodes := range v.byStock {
			groups = append(groups, groupOf(n, v.nodes[nodes[0]].shape, free, math.MaxInt, nodes))
		}
	} else {
		groups = v.oneByOne(n, avoid)
	}

	groups = slices.DeleteFunc(groups, func(g group) bool { return g.ranks == 0 })
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(a.ranks-b.ranks, a.cores-b.cores, a.gpus-b.gpus, a.nodes[0]-b.nodes[0])
	})
	return mergeLike(groups)
}

// mergeLike has like nodes taken in rising order.
func mergeLike(groups []group) (merged []group) {
	for _, g := range groups {
		i := len(merged) - 1
		if i >= 0 && merged[i].stock == g.stock && merged[i].ranks == g.ranks && merged[i].last == g.last {
			merged[i].nodes = append(merged[i].nodes, g.nodes...)
		} else {
			merged = append(merged, g)
		}
	}
	return merged
}

func (v *inventory) oneByOne(n need, avoid map[int]bool) (groups []group) {
	hosts := n.hosts
	for i := 0; n.hosts == nil && i < len(v.nodes); i++ {
		hosts = append(hosts, host{i, math.MaxInt})
	}
	for _, h := range hosts {
		node := v.nodes[h.node]
		if !node.lost && !avoid[h.node] && (!n.Whole || node.isIdle()) {
			groups = append(groups, groupOf(n, node.shape, node.free, h.most, []int{h.node}))
		}
	}
	return groups
}

// pack uses as few nodes as it can, and for the rest of the ranks the tightest that holds them. It gives nil if they
// do not fit.
func pack(ranks int, groups []group) (parts []leasing.Part) {
	for len(groups) > 0 && ranks > 0 {
		roomiest := &groups[len(groups)-1]
		if roomiest.ranks >= ranks {
			tightest := slices.IndexFunc(groups, func(g group) bool { return g.ranks >= ranks })
			return append(parts, leasing.Part{Node: groups[tightest].nodes[0], Ranks: ranks})
		}
		if roomiest.last {
			return nil
		}

		parts = append(parts, leasing.Part{Node: roomiest.nodes[0], Ranks: roomiest.ranks})
		ranks -= roomiest.ranks
		roomiest.nodes = roomiest.nodes[1:]
		if len(roomiest.nodes) == 0 {
			groups = groups[:len(groups)-1]
		}
	}
	return nil
}

// capacity is how many ranks of a need there is room for.
func (v *inventory) capacity(n need) (ranks int) {
	for _, g := range v.groups(n, nil) {
		if !g.last {
			ranks += g.ranks * len(g.nodes)
		}
	}
	return ranks
}

func (v *inventory) describe() string {
	nodes := 0
	for _, members := range v.byStock {
		nodes += len(members)
	}
	return fmt.Sprintf("%s and %s on %s", wording.Count(v.cores, "core"), wording.Count(v.gpus, "GPU"), wording.Count(nodes, "node"))
}
