package wire

import (
	"fmt"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// Share is one node's part of a plan. It stays encoded, so that the agents on its way only copy it.
type Share struct {
	_    struct{} `cbor:",toarray"`
	Node int
	Plan []byte
}

// Shares encodes each node's plan.
func Shares(plans []job.NodePlan) []Share {
	shares := make([]Share, len(plans))
	for i, plan := range plans {
		shares[i].Node = plan.Node
		shares[i].Plan, _ = codec().encoder.Marshal(plan) // only numbers, strings and lists of them
	}
	return shares
}

// PlanOf returns a node's plan, which has no seats if it has no share.
func (l *Launch) PlanOf(node int) (job.NodePlan, error) {
	plan := job.NodePlan{Node: node}
	for _, share := range l.Shares {
		if share.Node == node {
			if err := codec().decoder.Unmarshal(share.Plan, &plan); err != nil {
				return job.NodePlan{Node: node}, fmt.Errorf("decode the node's plan: %w", err)
			}
		}
	}
	return plan, nil
}

// PackedTopology is an encoded topology. It is the same for equal ones, so the launcher decodes only one of each kind.
type PackedTopology string

// Pack encodes a topology.
func Pack(t *topo.Topology) PackedTopology {
	encoded, _ := codec().encoder.Marshal(t) // it has no type that CBOR lacks
	return PackedTopology(encoded)
}

// Unpack is the inverse of Pack.
func (p PackedTopology) Unpack() (*topo.Topology, error) {
	t := &topo.Topology{}
	if err := codec().decoder.Unmarshal([]byte(p), t); err != nil {
		return nil, fmt.Errorf("decode a node's topology: %w", err)
	}
	return t, nil
}
