package queue

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

// stock is an amount of cores, GPUs and bytes of memory.
type stock struct {
	cores, gpus int
	memory      int64
}

func (s stock) plus(other stock) stock {
	return stock{s.cores + other.cores, s.gpus + other.gpus, s.memory + other.memory}
}

func (s stock) minus(other stock) stock {
	return stock{s.cores - other.cores, s.gpus - other.gpus, s.memory - other.memory}
}

// vacancy is what is free on a node, and whether that is all of it.
type vacancy struct {
	stock
	idle bool
}

func (n *node) vacancy() vacancy { return vacancy{n.free, n.isIdle()} }

// inventory is what is free on each node. Nodes with equal vacancies are kept together, so that finding room for an
// ordinary job does not walk them all.
type inventory struct {
	stock
	nodes []*node
	// byVacancy holds the nodes that are in use, in rising order.
	byVacancy map[vacancy][]int
}

func newInventory(shapes []*shape) *inventory {
	v := &inventory{byVacancy: map[vacancy][]int{}}
	for i, s := range shapes {
		v.nodes = append(v.nodes, newNode(s))
		v.file(i)
	}
	return v
}

func (v *inventory) file(i int) {
	free := v.nodes[i].vacancy()
	at, _ := slices.BinarySearch(v.byVacancy[free], i)
	v.byVacancy[free] = slices.Insert(v.byVacancy[free], at, i)
	v.stock = v.plus(free.stock)
}

func (v *inventory) unfile(i int) {
	free := v.nodes[i].vacancy()
	at, _ := slices.BinarySearch(v.byVacancy[free], i)
	v.byVacancy[free] = slices.Delete(v.byVacancy[free], at, at+1)
	if len(v.byVacancy[free]) == 0 {
		delete(v.byVacancy, free)
	}
	v.stock = v.minus(free.stock)
}

func (v *inventory) remove(i int) {
	if !v.nodes[i].lost {
		v.unfile(i)
		v.nodes[i].lost = true
	}
}

// take returns the parts of each need, or nil, and then takes nothing.
func (v *inventory) take(needs []need, within scope) (all [][]leasing.Part) {
	for _, n := range needs {
		var parts []leasing.Part
		if n.Ranks <= n.holds(v.stock) {
			parts = pack(n.Ranks, v.groups(n, within), within)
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

// fits reports whether there is room for a request, and takes nothing.
func (v *inventory) fits(r request) bool {
	parts := v.take(r.needs, r.scope())
	v.giveBack(parts)
	return parts != nil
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

// groups returns those with room, the roomiest last. The first node of each is within the scope.
func (v *inventory) groups(n need, within scope) []group {
	if n.hosts != nil || n.PerObject > 0 || len(within.only) > 0 {
		return mergeLike(byRoom(v.oneByOne(n, within)))
	}

	var groups []group
	for free, nodes := range v.byVacancy {
		if n.Whole && !free.idle || n.holds(free.stock) == 0 {
			continue
		}
		nodes = fromFirstIn(within, nodes)
		if len(nodes) > 0 {
			groups = append(groups, groupOf(n, v.nodes[nodes[0]].shape, free.stock, math.MaxInt, nodes))
		}
	}
	return byRoom(groups)
}

func fromFirstIn(within scope, nodes []int) []int {
	for len(nodes) > 0 && !within.has(nodes[0]) {
		nodes = nodes[1:]
	}
	return nodes
}

func byRoom(groups []group) []group {
	groups = slices.DeleteFunc(groups, func(g group) bool { return g.ranks == 0 })
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(a.ranks-b.ranks, a.cores-b.cores, a.gpus-b.gpus, cmp.Compare(a.memory, b.memory),
			a.nodes[0]-b.nodes[0])
	})
	return groups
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

func (v *inventory) oneByOne(n need, within scope) (groups []group) {
	for _, h := range v.hostsFor(n, within) {
		node := v.nodes[h.node]
		if !node.lost && within.has(h.node) && (!n.Whole || node.isIdle()) {
			groups = append(groups, groupOf(n, node.shape, node.free, h.most, []int{h.node}))
		}
	}
	return groups
}

// hostsFor lists at least those that a need may use within a scope.
func (v *inventory) hostsFor(n need, within scope) (hosts []host) {
	switch {
	case n.hosts != nil:
		return n.hosts
	case len(within.only) > 0:
		for i := range within.only.All() {
			hosts = append(hosts, host{i, math.MaxInt})
		}
	default:
		for i := range v.nodes {
			hosts = append(hosts, host{i, math.MaxInt})
		}
	}
	return hosts
}

// pack uses as few nodes as it can, and for the rest of the ranks the tightest that holds them. It gives nil if they
// do not fit.
func pack(ranks int, groups []group, within scope) (parts []leasing.Part) {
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
		roomiest.nodes = fromFirstIn(within, roomiest.nodes[1:])
		if len(roomiest.nodes) == 0 {
			groups = groups[:len(groups)-1]
		}
	}
	return nil
}

// capacity is how many ranks of a need there is room for.
func (v *inventory) capacity(n need, within scope) (ranks int) {
	for _, g := range v.oneByOne(n, within) {
		if !g.last {
			ranks += g.ranks
		}
	}
	return ranks
}

// hasMemoryFor reports whether the memory would hold each of some needs, if cores and GPUs were shared.
func (v *inventory) hasMemoryFor(needs []need, within scope) bool {
	return !slices.ContainsFunc(needs, func(n need) bool {
		return n.Memory > 0 && v.roomInMemory(n, within) < max(n.Ranks, 1)
	})
}

func (v *inventory) roomInMemory(n need, within scope) (ranks int) {
	for _, h := range v.hostsFor(n, within) {
		if node := v.nodes[h.node]; !node.lost && within.has(h.node) {
			ranks += int(node.free.memory / n.Memory)
		}
	}
	return ranks
}

func (v *inventory) describe() string {
	nodes := 0
	for _, members := range v.byVacancy {
		nodes += len(members)
	}
	return fmt.Sprintf("%s and %s on %s", wording.Count(v.cores, "core"), wording.Count(v.gpus, "GPU"), wording.Count(nodes, "node"))
}

func (v *inventory) describeMemory() string {
	var most int64
	for free := range v.byVacancy {
		most = max(most, free.memory)
	}
	if most == v.memory {
		return wording.Size(most) + " of memory"
	}
	return fmt.Sprintf("%s of memory, at most %s on a node", wording.Size(v.memory), wording.Size(most))
}
