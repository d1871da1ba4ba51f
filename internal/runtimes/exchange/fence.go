package exchange

import "tutti/internal/job"

// FenceKind tells apart collectives that may run at once over the same ranks.
type FenceKind uint8

// The collectives.
const (
	PMIBarrier FenceKind = iota + 1
	PMIxFence
	Connect
	Disconnect
	GroupConstruct
)

// Fence is a collective over some ranks: one node's or one subtree's part in it, or its result.
type Fence struct {
	Kind    FenceKind
	Members []job.Proc
	// Name is a group's name.
	Name string
	// Round counts the earlier fences of the same kind, members and name.
	Round uint64
	// Data is the parts' data, joined in any order.
	Data []byte
	// Collects marks a node's part in a PMIx fence that is to exchange data, and so is more than a barrier.
	Collects bool `cbor:"-"`
	// Failed means that some member cannot take part.
	Failed bool
	// Refused marks a result that no agent was asked for, because this kind of fence cannot be had.
	Refused bool
	// Context is a number that no other fence of the launch gets. It is set in the result.
	Context uint64
}
