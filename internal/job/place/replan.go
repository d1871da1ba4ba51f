package place

import (
	"errors"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

// Replan is the plan for a restart. Each rank keeps its seat, except that a spare takes over all ranks of a lost node.
// Spares are the nodes that have no rank, less those that are lost or marked Spare.
func Replan(spec job.Spec, nodes []Node, old *job.Plan, lost []int) (*job.Plan, error) {
	taken := map[int]bool{}
	for _, node := range slices.Concat(old.Used(), lost) {
		taken[node] = true
	}

	plan := &job.Plan{Counts: old.Counts, Policy: old.Policy}
	var lacking Lacking
	for _, part := range old.Nodes {
		if slices.Contains(lost, part.Node) {
			var err error
			part, err = move(spec, nodes, part, taken)
			if err != nil {
				return nil, err
			}
		}
		if nodes[part.Node].Topology == nil {
			lacking.Sure = append(lacking.Sure, part.Node)
		}
		plan.Nodes = append(plan.Nodes, part)
	}
	if len(lacking.Sure) > 0 {
		slices.Sort(lacking.Sure)
		return nil, &lacking
	}

	slices.SortFunc(plan.Nodes, func(a, b job.NodePlan) int { return a.Node - b.Node })
	nodeOf := make([]int, old.Layout.Size())
	for _, part := range plan.Nodes {
		for _, seat := range part.Seats {
			nodeOf[seat.Rank] = part.Node
		}
	}
	plan.Layout = job.LayoutOf(nodeOf)
	return plan, nil
}

// move takes the first spare that has room. One that is not yet known is taken on trust, and gets no seats.
func move(spec job.Spec, nodes []Node, part job.NodePlan, taken map[int]bool) (job.NodePlan, error) {
	for i, node := range nodes {
		if taken[i] || node.Spare {
			continue
		}
		alone, err := Plan(specOf(spec, part, node), []Node{node})
		_, unknown := errors.AsType[*Lacking](err)
		if err != nil && !unknown {
			continue
		}

		taken[i] = true
		if unknown {
			return job.NodePlan{Node: i}, nil
		}
		moved := alone.Nodes[0]
		moved.Node = i
		for k, seat := range part.Seats {
			moved.Seats[k].Rank, moved.Seats[k].App = seat.Rank, seat.App
		}
		return moved, nil
	}

	const form = "too few nodes are left to restart: no spare has room for the %s of %s"
	failure := job.Errorf(form, wording.Count(len(part.Seats), "rank"), nodes[part.Node].Name)
	failure.Host = nodes[part.Node].Name
	return job.NodePlan{}, failure.Advise("give the job more nodes than its ranks fill, as spares")
}

// specOf is a job of just one node's ranks, for another node.
func specOf(spec job.Spec, part job.NodePlan, node Node) job.Spec {
	app := spec.Apps[part.Seats[0].App]
	app.Count, app.Hosts = len(part.Seats), nil
	spec.Apps = []job.App{app}

	var lines []job.RankLine
	for i := 0; len(spec.Policy.Rankfile) > 0 && i < len(part.Seats); i++ {
		lines = append(lines, job.RankLine{Host: node.Name, Slots: spec.Policy.Rankfile[part.Seats[i].Rank].Slots})
	}
	spec.Policy.Rankfile = lines
	return spec
}

// DemandToMove says what a pool must give, on one of some hosts, to take over the ranks of a node.
func DemandToMove(spec job.Spec, part job.NodePlan, hosts []job.Host) leasing.Demand {
	demand := DemandOf(specOf(spec, part, Node{}), nil)
	need := &demand.Needs[0]
	need.Ranks, need.PerNode, need.Hosts = len(part.Seats), len(part.Seats), hosts
	return demand
}
