package launcher

import (
	"tutti/internal/job"
	"tutti/internal/launcher/spawn"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/tree"
	"tutti/internal/tree/wire"
)

// NameService lets a launch's ranks find those of other launches, and connect to them. No method may block.
type NameService interface {
	// Shared reports whether there can be other launches. If not, the spawn core keeps the names and never asks.
	Shared() bool
	// Ask publishes, looks up or withdraws names. The answer comes as a Delivery.
	Ask(spawn.Share)
	// Relay takes a part of a fence, or else a fetch, that is for no node of this launch.
	Relay(*exchange.Fence, *wire.Fetch)
	// Forget tells the other launches that a job has ended.
	Forget(job.ID)
	// Deliveries brings what is for the present attempt.
	Deliveries() <-chan Delivery
}

// Delivery is news from a NameService. The launcher calls To on its loop, which owns the recipients.
type Delivery interface{ To(Recipients) }

// Recipients are the parts of an attempt that hear of other launches.
type Recipients struct {
	Tree *tree.Tree
	// Answer takes the reply to an Ask.
	Answer func(wire.Answer)
	// Hosts are the names of the launch's nodes.
	Hosts []string
}

// ownNames is the NameService of a launch that meets no other, and so has nobody to tell or to hear from.
type ownNames struct{}

func (ownNames) Shared() bool                       { return false }
func (ownNames) Ask(spawn.Share)                    {}
func (ownNames) Relay(*exchange.Fence, *wire.Fetch) {}
func (ownNames) Forget(job.ID)                      {}
func (ownNames) Deliveries() <-chan Delivery        { return nil }
