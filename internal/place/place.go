// Package place turns a Spec and the nodes' topologies into a Plan. It does no I/O.
package place

import (
	"fmt"

	"tutti/internal/job"
	"tutti/internal/topo"
)

// Node is a node that can take ranks.
type Node struct {
	Name     string
	Topology *topo.Topology
}

// Plan places a job on a node.
func Plan(spec job.Spec, node Node) (*job.Plan, error) {
	cores := node.Topology.Objects(topo.Core)
	counts, size, err := countRanks(spec.Apps, len(cores))
	if err != nil {
		return nil, err
	}
	if size > job.MaxLocalRanks {
		return nil, job.Errorf("%d ranks on %s are more than the %d that one node can take", size, node.Name, job.MaxLocalRanks)
	}
	plan := &job.Plan{Counts: counts, Layout: job.LayoutOf(make([]int, size))}
	here := job.NodePlan{Oversubscribed: size > len(cores)}
	all := node.Topology.All()
	for app, count := range counts {
		for range count {
			here.Seats = append(here.Seats, job.Seat{Rank: len(here.Seats), App: app, CPUs: all})
		}
	}
	if !here.Oversubscribed && !spec.Policy.Unbound {
		for i, share := range equalShares(cores, size) {
			here.Seats[i].CPUs, here.Seats[i].Bound = cpusOf(share), true
		}
	}
	if here.Oversubscribed && !spec.Policy.Oversubscribe {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%d ranks share %s, so they run unbound (--oversubscribe silences this)",
			size, job.Count(len(cores), "core")))
	}
	plan.Nodes = []job.NodePlan{here}
	return plan, nil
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
