package launcher

import (
	"errors"
	"slices"
	"strings"

	"tutti/internal/dynamic"
	"tutti/internal/job"
	"tutti/internal/ledger"
	"tutti/internal/machine"
	"tutti/internal/place"
)

// maxRecordedSeats keeps a large job's entry small. Of the ranks beyond, others learn only the number.
const maxRecordedSeats = 1 << 14

// neighbours places the first job beside the user's other launches. One planner at a time uses it.
type neighbours struct {
	ledger *ledger.Ledger
	// trial means that nothing is recorded.
	trial bool
	// counts are the others' ranks at the first look, by host. Later looks must not undo the choice of nodes, which
	// have been started since.
	counts map[string]int
}

func hostOf(node place.Node) string {
	if node.Local {
		return strings.ToLower(machine.Hostname())
	}
	return strings.ToLower(node.Name)
}

// beside calls plan with what the others use, and records its outcome.
func (n *neighbours) beside(nodes []place.Node, plan func([]place.Node) (*job.Plan, error)) (made *job.Plan, err error) {
	if n.ledger == nil {
		return plan(nodes)
	}
	n.ledger.Turn(func(others []ledger.Use) []ledger.Use {
		made, err = plan(n.occupy(nodes, others))
		if n.trial {
			return nil
		}
		return usesOf(nodes, made, err)
	})
	return made, err
}

// besideChildren places a spawn, which takes no GPU that another launch holds.
func (n *neighbours) besideChildren(order dynamic.Place, plan func(dynamic.Place) (*job.Plan, error)) (*job.Plan, error) {
	return plan(order)
}

func (n *neighbours) occupy(nodes []place.Node, others []ledger.Use) []place.Node {
	counts, seats := map[string]int{}, map[string][]job.Seat{}
	for _, use := range others {
		unseated := make([]job.Seat, min(max(use.Ranks-len(use.Seats), 0), job.MaxLocalRanks))
		counts[use.Host] += use.Ranks
		seats[use.Host] = append(append(seats[use.Host], use.Seats...), unseated...)
	}
	if n.counts == nil {
		n.counts = counts
	}

	nodes = slices.Clone(nodes)
	for i, node := range nodes {
		nodes[i].Others, nodes[i].Busy = n.counts[hostOf(node)], seats[hostOf(node)]
	}
	return nodes
}

// usesOf also claims the nodes that a job has chosen before it knows them.
func usesOf(nodes []place.Node, plan *job.Plan, err error) (uses []ledger.Use) {
	if lacking, is := errors.AsType[*place.Lacking](err); is {
		for node, ranks := range lacking.Ranks {
			uses = append(uses, ledger.Use{Host: hostOf(nodes[node]), Ranks: ranks})
		}
	}
	if err != nil {
		return uses
	}

	recorded := 0
	for _, part := range plan.Nodes {
		use := ledger.Use{Host: hostOf(nodes[part.Node]), Ranks: len(part.Seats)}
		for _, seat := range part.Seats[:min(len(part.Seats), maxRecordedSeats-recorded)] {
			used := job.Seat{CPUs: seat.CPUs}
			for _, position := range seat.GPUs {
				used.GPUs = append(used.GPUs, nodes[part.Node].Topology.GPUs[position].Index)
			}
			use.Seats = append(use.Seats, used)
		}
		uses, recorded = append(uses, use), recorded+len(use.Seats)
	}
	return uses
}
