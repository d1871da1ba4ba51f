package job

import "tutti/internal/topo"

// Policy says how ranks are placed. The zero value fills the slots in order and gives equal shares.
type Policy struct {
	Map  Mapping
	Rank Ranking
	Bind Binding
	// PerNode, if set, is how many ranks each node gets, however they are mapped within it.
	PerNode int
	// Share fixes the size of equal shares.
	Share Share
	// Threads counts hardware threads where cores would be counted.
	Threads bool
	// CPUSet, unless empty, confines the job to these cores, in logical numbers and in the user's order.
	CPUSet []int
	// Ordered gives each rank one member of CPUSet.
	Ordered bool
	// Rankfile, unless empty, places each rank by itself.
	Rankfile    []RankLine
	GPUsPerRank int
	Memory      Memory

	Oversubscribe bool
	// Strict makes every node's slots a limit, also where nobody stated them.
	Strict bool
	// Wrap deals ranks beyond the slots, or beyond Map.Per, from the first node again, as Hydra does.
	Wrap bool
	// Alternate numbers ranks in turn over the mapped objects, as Open MPI 4 and Hydra do.
	Alternate bool
	// Single starts one rank of a program without a count, where otherwise it would fill the slots.
	Single bool
}

// MapKind is what ranks are dealt over.
type MapKind uint8

// The values of --map-by.
const (
	BySlot MapKind = iota + 1
	ByNode
	ByObject
)

// Mapping is the value of --map-by.
type Mapping struct {
	Kind MapKind
	// Level and Width define the objects of ByObject: runs of Width objects at a level.
	Level topo.Level
	Width int
	// Per, if set, is how many ranks each node or object gets (ppr).
	Per int
	// PE, if set, is how many cores each rank is bound to.
	PE int
	// Span deals over the objects of all nodes as if they were one.
	Span bool
	// NoLocal leaves the launcher's own node out.
	NoLocal bool
}

// Ranking is the value of --rank-by.
type Ranking uint8

// The rankings. Zero lets the mapping choose.
const (
	RankBySlot Ranking = iota + 1
	RankByNode
	RankByFill
	RankBySpan
)

// BindKind is what ranks are bound to.
type BindKind uint8

// The values of --bind-to. Zero lets the mapping choose.
const (
	BindNone BindKind = iota + 1
	BindObject
	BindLists
)

// Binding is the value of --bind-to.
type Binding struct {
	Kind  BindKind
	Level topo.Level
	Width int
	// Lists holds each local rank's CPUs, in the operating system's numbers.
	Lists []topo.Set
	// Overload allows more ranks than the objects have cores.
	Overload bool
}

// Share is a size of equal shares. The zero value means as large as possible.
type Share struct {
	Size int
	// Threads means that Size counts hardware threads.
	Threads bool
	// Source names the flag or variable that gave it.
	Source string
	// Wish means that it gives way when it does not fit.
	Wish bool
}

// RankLine is one rank's line of a rankfile.
type RankLine struct {
	// Host is a name, or empty for the node with the index Node.
	Host  string
	Node  int
	Slots []Slot
}

// Slot is some cores in logical numbers: of the node, or of one package. Empty Cores means all.
type Slot struct {
	Package int // or topo.Absent
	Cores   topo.Set
}

// MemoryMode is a policy for where a rank's pages go.
type MemoryMode uint8

// The values of --membind. Zero leaves the kernel's first touch.
const (
	MemoryBind MemoryMode = iota + 1
	MemoryInterleave
)

// Memory is the value of --membind.
type Memory struct {
	Mode MemoryMode
	// Domains holds the operating system's NUMA numbers, or is empty for those of the rank's CPUs.
	Domains topo.Set
}
