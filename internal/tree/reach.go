package tree

import (
	"maps"
	"slices"

	"tutti/internal/job"
	"tutti/internal/tree/wire"
)

// span says where some ranks are, as seen from here.
type span struct {
	// within holds the branches that have any of them alive. The nil branch is the owner's own node.
	within []*branch
	// beyond means that some are outside this subtree. It ignores deaths, so that all agents always agree on it.
	beyond bool
}

// reach is what the tree remembers of a job.
type reach struct {
	layout job.Layout
	// outline is its Launch for a node that has none of its ranks.
	outline *wire.Launch
	beyond  bool
	// alive counts the ranks in each branch that are not known to be dead.
	alive map[*branch]int
	dead  map[int]bool
}

// branchOf reports whether a node is in this subtree, and in which branch.
func (t *Tree) branchOf(node int) (b *branch, within bool) {
	b = t.route[node]
	return b, b != nil || node == t.config.Self
}

// reachOf takes time in proportion to this subtree, not to the job: every agent does it.
func (t *Tree) reachOf(layout job.Layout) *reach {
	r := &reach{layout: layout, alive: map[*branch]int{}, dead: map[int]bool{}}
	count := func(node, ranks int) {
		if b, within := t.branchOf(node); within {
			r.alive[b] += ranks
		} else {
			r.beyond = true
		}
	}

	for _, block := range layout {
		if block.Nodes <= len(t.route)+1 {
			for i := range block.Nodes {
				count(block.Node+i, block.PerNode)
			}
			continue
		}
		r.beyond = true
		for _, node := range append(slices.Collect(maps.Keys(t.route)), t.config.Self) {
			if block.Node <= node && node < block.Node+block.Nodes {
				count(node, block.PerNode)
			}
		}
	}
	return r
}

// spanOf locates ranks. Those of a job that is unknown here are nowhere.
func (t *Tree) spanOf(members []job.Proc) span {
	within, beyond := map[*branch]bool{}, false
	for _, member := range members {
		switch r := t.jobs[member.Job]; {
		case r == nil:
		case member.Rank == job.AllRanks:
			for b := range r.alive {
				within[b] = true
			}
			beyond = beyond || r.beyond
		case member.Rank >= 0 && member.Rank < r.layout.Size():
			b, here := t.branchOf(r.layout.NodeOf(member.Rank))
			if here && !r.dead[member.Rank] {
				within[b] = true
			}
			beyond = beyond || !here
		}
	}
	return span{slices.Collect(maps.Keys(within)), beyond}
}

// NodeOf returns the node of a rank, if there is such a rank and it is not known to be dead.
func (t *Tree) NodeOf(proc job.Proc) (node int, known bool) {
	node, known = t.HomeOf(proc)
	if !known || t.jobs[proc.Job].dead[proc.Rank] {
		return 0, false
	}
	return node, true
}

// HomeOf is NodeOf for the dead too.
func (t *Tree) HomeOf(proc job.Proc) (node int, known bool) {
	r := t.jobs[proc.Job]
	if r == nil || proc.Rank < 0 || proc.Rank >= r.layout.Size() {
		return 0, false
	}
	return r.layout.NodeOf(proc.Rank), true
}

func (t *Tree) bury(proc job.Proc) {
	node, known := t.NodeOf(proc)
	if !known {
		return
	}
	r := t.jobs[proc.Job]
	r.dead[proc.Rank] = true

	if b, within := t.branchOf(node); within {
		r.alive[b]--
		if r.alive[b] == 0 {
			delete(r.alive, b)
		}
	}
}
