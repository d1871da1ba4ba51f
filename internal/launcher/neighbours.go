package launcher

import (
	"errors"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/launcher/neighbours"
	"tutti/internal/launcher/spawn"
)

// maxRecordedSeats keeps a large job's entry small. Of the ranks beyond, others learn only the number.
const maxRecordedSeats = 1 << 14

// sharedNodes places a launch's jobs beside the user's other launches. One planner at a time uses it.
type sharedNodes struct {
	ledger *neighbours.Ledger
	// trial means that nothing is recorded.
	trial bool
	// counts are the others' ranks at the first look, by host. Later looks must not undo the choice of nodes, which
	// have been started since.
	counts map[string]int
	// own is what the last plan has recorded.
	own []neighbours.Use
}

// holdsGPUs reports whether a job's GPUs are to be kept apart from those of other launches.
func (n *sharedNodes) holdsGPUs(spec job.Spec) bool {
	return n.ledger != nil && place.HoldsGPUs(spec.Policy)
}

// named tells the ranks of a job that holds GPUs which launch they are of.
func (n *sharedNodes) named(spec job.Spec) job.Spec {
	if n.holdsGPUs(spec) {
		spec.Env = neighbours.PassDown(spec.Env)
	}
	return spec
}

// beside calls plan with what the others use, and records its outcome.
func (n *sharedNodes) beside(
	spec job.Spec, nodes []place.Node, plan func([]place.Node) (*job.Plan, error),
) (made *job.Plan, err error) {
	if n.ledger == nil {
		return plan(nodes)
	}
	n.ledger.Turn(func(others []neighbours.Use) []neighbours.Use {
		made, err = plan(n.withHolds(spec, n.occupy(nodes, others), others))
		if n.trial {
			return nil
		}
		n.own = usesOf(nodes, made, err)
		return n.own
	})
	return made, err
}

// besideChildren places a spawn, which takes no GPU that another launch holds. The launch holds its children's GPUs
// until it ends. Their cores are not counted.
func (n *sharedNodes) besideChildren(
	order spawn.Place, plan func(spawn.Place) (*job.Plan, error),
) (made *job.Plan, err error) {
	if !n.holdsGPUs(order.Spec) {
		return plan(order)
	}
	nodes := order.Nodes
	n.ledger.Turn(func(others []neighbours.Use) []neighbours.Use {
		order.Nodes = n.withHolds(order.Spec, nodes, others)
		made, err = plan(order)
		if err != nil {
			return nil
		}
		for _, part := range made.Nodes {
			n.addHolds(neighbours.HostOf(nodes[part.Node]), part.Holds)
		}
		return n.own
	})
	return made, err
}

// addHolds records each GPU once, however many spawns get it.
func (n *sharedNodes) addHolds(host string, holds []job.GPUHold) {
	i := slices.IndexFunc(n.own, func(use neighbours.Use) bool { return use.Host == host })
	if i < 0 {
		i, n.own = len(n.own), append(n.own, neighbours.Use{Host: host, Launch: neighbours.LaunchName()})
	}

	use := &n.own[i]
	for _, hold := range holds {
		if !slices.ContainsFunc(use.Holds, func(old job.GPUHold) bool { return old.GPU == hold.GPU }) {
			use.Holds = append(use.Holds, hold)
		}
	}
}

// withHolds shows a job that wants GPUs of its own which are taken. Those of a launch that waits for this one are not.
func (n *sharedNodes) withHolds(spec job.Spec, nodes []place.Node, others []neighbours.Use) []place.Node {
	if !n.holdsGPUs(spec) {
		return nodes
	}

	byHost := neighbours.Held(others, spec.Env)
	nodes = slices.Clone(nodes)
	for i, node := range nodes {
		nodes[i].Held = byHost[neighbours.HostOf(node)]
	}
	return nodes
}

func (n *sharedNodes) occupy(nodes []place.Node, others []neighbours.Use) []place.Node {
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
		nodes[i].Others, nodes[i].Busy = n.counts[neighbours.HostOf(node)], seats[neighbours.HostOf(node)]
	}
	return nodes
}

// usesOf also claims the nodes that a job has chosen before it knows them.
func usesOf(nodes []place.Node, plan *job.Plan, err error) (uses []neighbours.Use) {
	if lacking, is := errors.AsType[*place.Lacking](err); is {
		for node, ranks := range lacking.Ranks {
			uses = append(uses, neighbours.Use{Host: neighbours.HostOf(nodes[node]), Ranks: ranks})
		}
	}
	if err != nil {
		return uses
	}

	recorded := 0
	for _, part := range plan.Nodes {
		use := neighbours.Use{
			Host: neighbours.HostOf(nodes[part.Node]), Ranks: len(part.Seats),
			Holds: slices.Clone(part.Holds), Launch: neighbours.LaunchName(),
		}
		for _, seat := range part.Seats[:min(len(part.Seats), maxRecordedSeats-recorded)] {
			use.Seats = append(use.Seats, job.Seat{CPUs: seat.CPUs})
		}
		uses, recorded = append(uses, use), recorded+len(use.Seats)
	}
	return uses
}
