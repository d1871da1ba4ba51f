// Package place turns a Spec and the nodes' topologies into a Plan. It does no I/O.
package place

import (
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/topo"
)

// Node is a node that can take ranks.
type Node struct {
	job.Host
	// Aliases are other names by which the user called it.
	Aliases  []string
	Topology *topo.Topology
	// Spare marks a node of the allocation that the user's host list leaves out.
	Spare bool
}

func (n Node) slots() int {
	switch {
	case n.Spare:
		return 0
	case n.Slots > 0:
		return n.Slots
	}
	return len(n.Topology.Objects(topo.Core))
}

// Slots returns how many ranks the nodes take.
func Slots(nodes []Node) int {
	total := 0
	for _, node := range nodes {
		total += node.slots()
	}
	return total
}

// Plan places a job. Ranks fill each node's slots in turn, and start again from the first when there are more.
func Plan(spec job.Spec, nodes []Node) (*job.Plan, error) {
	counts, size, err := countRanks(spec.Apps, Slots(nodes))
	if err != nil {
		return nil, err
	}
	var nodeOf []int
	for round := 0; len(nodeOf) < size; round++ {
		before := len(nodeOf)
		for i, node := range nodes {
			if round == 0 || !node.Limited || spec.Policy.Oversubscribe {
				nodeOf = append(nodeOf, slices.Repeat([]int{i}, min(node.slots(), size-len(nodeOf)))...)
			}
		}
		if len(nodeOf) == before {
			return nil, job.Errorf("%d ranks do not fit in %s", size, job.Count(Slots(nodes), "slot")).Advise("ask for fewer, or add --oversubscribe")
		}
	}
	seats, rank := make([][]job.Seat, len(nodes)), 0
	for app, count := range counts {
		for range count {
			seats[nodeOf[rank]] = append(seats[nodeOf[rank]], job.Seat{Rank: rank, App: app})
			rank++
		}
	}
	plan := &job.Plan{Counts: counts, Layout: job.LayoutOf(nodeOf)}
	for i, node := range nodes {
		if len(seats[i]) > job.MaxLocalRanks {
			return nil, job.Errorf("%d ranks on %s are more than the %d that one node can take", len(seats[i]), node.Name, job.MaxLocalRanks)
		}
		if len(seats[i]) > 0 {
			plan.Nodes = append(plan.Nodes, bind(plan, spec.Policy, job.NodePlan{Node: i, Seats: seats[i]}, node.Topology))
		}
	}
	return plan, nil
}

func bind(plan *job.Plan, policy job.Policy, here job.NodePlan, machine *topo.Topology) job.NodePlan {
	cores, all := machine.Objects(topo.Core), machine.All()
	here.Oversubscribed = len(here.Seats) > len(cores)
	for i := range here.Seats {
		here.Seats[i].CPUs = all
	}
	if !here.Oversubscribed && !policy.Unbound {
		for i, share := range equalShares(cores, len(here.Seats)) {
			here.Seats[i].CPUs, here.Seats[i].Bound = cpusOf(share), true
		}
	}
	if here.Oversubscribed && !policy.Oversubscribe && plan.Warnings == nil {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%d ranks share %s, so they run unbound (--oversubscribe silences this)",
			len(here.Seats), job.Count(len(cores), "core")))
	}
	return here
}

// countRanks gives the programs without a count equal parts of the slots that the others leave.
func countRanks(apps []job.App, slots int) (counts []int, size int, err error) {
	open := 0
	for _, app := range apps {
		size += app.Count
		if app.Count == 0 {
			open++
		}
	}
	for _, app := range apps {
		count := app.Count
		if count == 0 {
			count = max(1, (slots-size+open-1)/open)
			size, open = size+count, open-1
		}
		counts = append(counts, count)
	}
	if size > job.MaxRanks {
		return nil, 0, job.Errorf("%d ranks are more than the limit of %d", size, job.MaxRanks)
	}
	return counts, size, nil
}
