package place

import (
	"cmp"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// Lacking is the error of a plan that needs the topologies of more nodes. Both lists hold indexes, in rising order.
type Lacking struct {
	// Sure are needed whatever they turn out to be like, and Likely as well if they are like a node that is known.
	Sure, Likely []int
	// Ranks holds, by node, how many the job would have there, as far as is known.
	Ranks map[int]int
}

func (*Lacking) Error() string { return "the plan needs nodes that have no agent yet" }

// boundless stands for a node with no Topology. It takes all that its slots allow, so if it is dealt no rank, the real
// node would have got none either.
func boundless() *machine {
	return &machine{Topology: &topo.Topology{}, slots: job.MaxLocalRanks, mapped: make([]object, 1), unknown: true}
}

// lacking follows a deal and its error. It returns nil if that deal stands.
func (p *planner) lacking(err error) *Lacking {
	if err != nil && job.AsFailure(err).Cause == job.CauseNoSlots && !LacksMemory(err) { // no node can have more than was assumed
		return nil
	}

	var sure, others []int
	for _, t := range p.nodes {
		switch {
		case !t.machine.unknown:
		case t.taken > 0, err != nil && !t.Spare: // a refusal counts what all nodes have
			sure = append(sure, t.index)
		default:
			others = append(others, t.index)
		}
	}
	if sure == nil {
		return nil
	}
	lacking := &Lacking{Sure: sure, Likely: p.likely(others), Ranks: map[int]int{}}
	for _, t := range p.nodes {
		if t.taken > 0 {
			lacking.Ranks[t.index] = t.taken
		}
	}
	return lacking
}

// likely picks from some unknown nodes.
func (p *planner) likely(unknown []int) []int {
	nodes := p.plainNodes()
	guess, err := newPlanner(p.spec, guessed(nodes))
	if err != nil || len(unknown) == 0 {
		return nil
	}

	guess.order, guess.dealsByGPUs = p.order, p.dealsByGPUs
	_, err = guess.pickNodes()
	return slices.DeleteFunc(unknown, func(i int) bool {
		return guess.nodes[i].taken == 0 && (err == nil || nodes[i].Spare)
	})
}

// guessed takes each unknown node for one like the last known before it, or else like the first.
func guessed(nodes []Node) []Node {
	first := slices.IndexFunc(nodes, func(node Node) bool { return node.Topology != nil })
	if first < 0 {
		return nodes
	}

	nodes, like := slices.Clone(nodes), nodes[first].Topology
	for i := range nodes {
		like = cmp.Or(nodes[i].Topology, like)
		nodes[i].Topology = like
	}
	return nodes
}

// claimUnknown marks the unknown nodes among some offers as needed, and reports whether there were any.
func claimUnknown(offers []*offer) (some bool) {
	for _, o := range offers {
		if o.machine.unknown {
			o.taken++
			some = true
		}
	}
	return some
}

// spread is how many objects ranks are mapped over.
func (r rules) spread(m *machine) int {
	if m.unknown && r.Map.Kind == job.ByObject {
		return job.MaxLocalRanks
	}
	return len(m.mapped)
}
