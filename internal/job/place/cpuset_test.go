package place

import (
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// A rank that is not bound keeps tutti's own mask, whatever CPUs its seat lists.
func TestNoRankLeavesTheCPUSet(t *testing.T) {
	mappings := []job.Mapping{
		{}, {Kind: job.ByNode}, {Kind: job.ByObject, Level: topo.Core}, {PE: 2},
		{Kind: job.ByObject, Level: topo.Package}, {Kind: job.ByObject, Level: topo.Package, Per: 3},
	}
	bindings := []job.Binding{{}, {Kind: job.BindNone}, {Kind: job.BindObject, Level: topo.Package}}
	shares := []job.Share{{}, {Size: 1}, {Size: 2, Wish: true}}
	crowded := 0

	for _, mapping := range mappings {
		for _, binding := range bindings {
			for _, share := range shares {
				policy := job.Policy{CPUSet: []int{1, 3}, Oversubscribe: true, Map: mapping, Bind: binding, Share: share}
				for count := 1; count <= 4; count++ {
					if plansWithin(t, ranks(count, policy), topo.SetOf(1, 3)) && count > 2 {
						crowded++
					}
				}
			}
		}
	}
	if crowded < 50 {
		t.Errorf("got %d plans with more ranks than cores, want at least 50", crowded)
	}
}

// plansWithin checks a job's seats, and reports false if the job is refused.
func plansWithin(t *testing.T, spec job.Spec, cpus topo.Set) bool {
	t.Helper()
	nodes := cluster("a")
	plan, err := Plan(spec, nodes)
	if err != nil {
		return false
	}

	for _, seat := range plan.Nodes[0].Seats {
		if !seat.Bound || !cpus.Holds(seat.CPUs) {
			t.Errorf("%s: got %s, want all bound within %v", plan.Policy, seatsOf(plan, nodes), cpus)
			break
		}
	}
	return true
}
