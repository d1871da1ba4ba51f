package job

import (
	"iter"
	"sort"

	"tutti/internal/job/topo"
)

// Plan says where each rank of a job runs.
type Plan struct {
	// Counts holds the number of ranks of each App.
	Counts []int
	Layout Layout
	// Nodes lists the nodes that have ranks, in rising order.
	Nodes []NodePlan
	// Policy says in words which rules applied.
	Policy   string
	Warnings []string
}

// Used lists the nodes that have ranks.
func (p *Plan) Used() []int {
	nodes := make([]int, len(p.Nodes))
	for i, part := range p.Nodes {
		nodes[i] = part.Node
	}
	return nodes
}

// NodePlan is one node's part of a Plan.
type NodePlan struct {
	Node int
	// Seats are in rising order of rank, so a seat's index is its local rank.
	Seats []Seat
	// Oversubscribed tells the ranks to yield the processor while they wait.
	Oversubscribed bool
	// HiddenGPUs holds the positions of those that ranks with no GPUs in their seats must not see.
	HiddenGPUs []int
	// Added is what the launcher sets for its ranks, unless they have those variables.
	Added Env
	// Holds is what the job keeps from the user's other launches. Agents have no use for it.
	Holds []GPUHold `cbor:"-"`
}

// GPUHold is the claim of some ranks to one GPU.
type GPUHold struct {
	// GPU is its topo.Device.ID.
	GPU   string
	Ranks int
	// Shared means that the allocation has asked for several tasks on it.
	Shared bool
}

// Plus adds another launch's hold on the same GPU, which may be zero.
func (h GPUHold) Plus(other GPUHold) GPUHold {
	h.Shared = h.Shared && (other.Shared || other.Ranks == 0)
	h.Ranks += other.Ranks
	return h
}

// Seat is one rank's place on its node.
type Seat struct {
	_    struct{} `cbor:",toarray"`
	Rank int
	App  int
	// CPUs holds all allowed CPUs when the rank is not bound. Seats may share one Set.
	CPUs  topo.Set
	Bound bool
	// GPUs holds positions in the node's Topology.GPUs.
	GPUs []int
}

// Layout maps ranks to nodes. It stays small for the regular layouts of large jobs.
type Layout []Block

// Block puts PerNode ranks on each of Nodes consecutive nodes, from rank Rank and node Node.
type Block struct {
	_                          struct{} `cbor:",toarray"`
	Rank, Node, Nodes, PerNode int
}

// LayoutOf compresses a list that gives each rank's node.
func LayoutOf(nodeOf []int) Layout {
	var layout Layout
	for rank := 0; rank < len(nodeOf); {
		node, run := nodeOf[rank], 1
		for rank+run < len(nodeOf) && nodeOf[rank+run] == node {
			run++
		}
		if n := len(layout) - 1; n >= 0 && layout[n].PerNode == run && layout[n].Node+layout[n].Nodes == node {
			layout[n].Nodes++
		} else {
			layout = append(layout, Block{Rank: rank, Node: node, Nodes: 1, PerNode: run})
		}
		rank += run
	}
	return layout
}

// Size returns the number of ranks.
func (l Layout) Size() int {
	if len(l) == 0 {
		return 0
	}
	last := l[len(l)-1]
	return last.Rank + last.Nodes*last.PerNode
}

// NodeOf returns the node of a rank, which must be below Size.
func (l Layout) NodeOf(rank int) int {
	block := l[sort.Search(len(l), func(i int) bool { return l[i].Rank > rank })-1]
	return block.Node + (rank-block.Rank)/block.PerNode
}

// Has reports whether any rank is on the node.
func (l Layout) Has(node int) bool {
	for _, block := range l {
		if block.Node <= node && node < block.Node+block.Nodes {
			return true
		}
	}
	return false
}

// RanksOn yields the ranks of one node, without walking those of the others.
func (l Layout) RanksOn(node int) iter.Seq[int] {
	return func(yield func(rank int) bool) {
		for _, block := range l {
			if node < block.Node || node >= block.Node+block.Nodes {
				continue
			}
			first := block.Rank + (node-block.Node)*block.PerNode
			for i := range block.PerNode {
				if !yield(first + i) {
					return
				}
			}
		}
	}
}

// All yields each rank with its node.
func (l Layout) All() iter.Seq2[int, int] {
	return func(yield func(rank, node int) bool) {
		for _, block := range l {
			for i := range block.Nodes * block.PerNode {
				if !yield(block.Rank+i, block.Node+i/block.PerNode) {
					return
				}
			}
		}
	}
}
