package job

import "tutti/internal/job/topo"

// Policy says how ranks are placed. The zero value fills the slots in order and gives equal shares.
type Policy struct {
	Map  Mapping
	Rank Ranking
	Bind Binding
	// PerNode, if set, is how many ranks each node gets, however they are mapped within it.
	PerNode int
	// PerDevice, if set, has each node's own count of those take the place of PerNode.
	PerDevice Devices
	// Share fixes the size of equal shares.
	Share Share
	// Threads counts hardware threads where cores would be counted.
	Threads bool
	// Unthreaded means that the ranks only pass OMP_NUM_THREADS on, and need no cores for it.
	Unthreaded bool
	// ThreadsPerCore, if set, is how many threads of each core a share holds.
	ThreadsPerCore int
	// CPUSet, unless empty, confines the job to these cores, in logical numbers and in the user's order.
	CPUSet []int
	// Ordered gives each rank one member of CPUSet.
	Ordered bool
	// Rankfile, unless empty, places each rank by itself.
	Rankfile []RankLine
	// HostsOnly means that the rankfile chooses each rank's host, and binds none.
	HostsOnly bool
	// Turns, unless empty, is the order in which hosts get ranks. It gives way to a policy that deals otherwise.
	Turns []Turn
	// Sequential makes that order binding, and its end the limit. Without Turns, each node has one.
	Sequential bool
	// Excluded holds CPUs that no rank may use, in the operating system's numbers.
	Excluded    topo.Set
	GPUsPerRank int
	// AllGPUs shows each rank all of its node's GPUs, whatever the scheduler would do.
	AllGPUs bool
	// GPULists holds each local rank's GPUs, by their names in the vendor's visible-devices variable, and repeats.
	GPULists [][]string
	// JobGPUs is what the scheduler would do, and is zero if the user has chosen.
	JobGPUs GPUBinding
	// SpreadsGPUs sets that aside on a node where it would have ranks share a GPU while another is idle.
	SpreadsGPUs bool
	Memory      Memory
	// FirstTouch means that the user wants no policy for memory, whatever the scheduler would do.
	FirstTouch bool
	// MemoryPerRank, if set, is how many bytes of its node each rank needs. It is counted, and not enforced.
	MemoryPerRank int64
	// Exclusive asks a pool for whole nodes.
	Exclusive bool

	Oversubscribe bool
	// Strict makes every node's slots a limit, also where nobody stated them.
	Strict bool
	// Wrap deals ranks beyond the slots, or beyond Map.Per, from the first node again, as Hydra does.
	Wrap bool
	// Alternate numbers ranks in turn over the mapped objects, as Open MPI 4 and Hydra do.
	Alternate bool
	// Balance binds each rank to the least used object within the one that it is mapped to, as Open MPI 4 does.
	Balance bool
	// Single starts one rank of a program without a count, where otherwise it would fill the slots.
	Single bool
}

// ChoosesGPUs reports whether the user has said which GPUs each rank sees.
func (p Policy) ChoosesGPUs() bool { return p.GPUsPerRank > 0 || p.AllGPUs || len(p.GPULists) > 0 }

// Defaults is what an allocation has asked for its tasks. A launch gets it where it does not choose for itself.
type Defaults struct {
	GPUs   GPUBinding
	Memory Memory
}

// With fills in what the user has left open.
func (p Policy) With(defaults Defaults) Policy {
	if !p.ChoosesGPUs() {
		p.JobGPUs = defaults.GPUs
	}
	if !p.ChoosesMemory() {
		p.Memory = defaults.Memory
	}
	return p
}

// ChoosesMemory reports whether the user has said where the ranks' pages go.
func (p Policy) ChoosesMemory() bool { return p.Memory.Mode != 0 || p.FirstTouch }

// GPUBinding is how a scheduler shows a job's GPUs to its own tasks. The zero value shows each all of its node's.
type GPUBinding struct {
	Pool  GPUPool
	Kind  GPUBindKind
	Count int
	// Lists holds each local rank's GPUs, in the scheduler's numbers, and repeats.
	Lists []topo.Set
}

// OwnGPUs is how many GPUs each task has to itself, or 0 if tasks share theirs.
func (b GPUBinding) OwnGPUs() int {
	switch {
	case b.Pool.PerRank > 0 && b.Kind != GPUsPerTask:
		return b.Pool.PerRank
	case b.Kind == GPUsPerTask:
		return b.Count
	case b.Kind == TasksPerGPU && b.Count == 1:
		return 1
	}
	return 0
}

// GPUPool limits the GPUs that ranks see to those that were asked for. At most one field is set.
type GPUPool struct {
	PerNode, PerRank, Total int
}

// GPUBindKind is how a node's pool is divided. Zero shows each rank all of it.
type GPUBindKind uint8

// The kinds. The first two have a Count.
const (
	GPUsPerTask GPUBindKind = iota + 1
	TasksPerGPU
	NearestGPUs
	ListedGPUs
)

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
	// Floor means that it applies only where the largest equal shares would have fewer threads.
	Floor bool
}

// Turn is one mention of a host in a list.
type Turn struct {
	Host  string
	Ranks int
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
	// MemoryPrefer takes pages from the first of the domains while that has any. Only a scheduler asks for it.
	MemoryPrefer
)

// Memory is the value of --membind.
type Memory struct {
	Mode MemoryMode
	// Domains holds the operating system's NUMA numbers, or is empty for those of the rank's CPUs.
	Domains topo.Set
	// Lists, if there are any, holds those of each local rank in the place of Domains, and repeats.
	Lists []topo.Set
	// ByRank gives each rank the domain that has its local rank for a number.
	ByRank bool
}

// DomainsOf gives a local rank's domains, or none for those of its CPUs.
func (m Memory) DomainsOf(local int) topo.Set {
	switch {
	case m.ByRank:
		return topo.SetOf(local)
	case len(m.Lists) > 0:
		return m.Lists[local%len(m.Lists)]
	}
	return m.Domains
}
