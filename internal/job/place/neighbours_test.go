package place

import (
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// busyOn gives the first node one rank of another launch on each of some CPUs.
func busyOn(nodes []Node, cpus ...int) []Node {
	for _, cpu := range cpus {
		nodes[0].Others++
		nodes[0].Busy = append(nodes[0].Busy, job.Seat{CPUs: topo.SetOf(cpu)})
	}
	return nodes
}

func TestAJobTakesWhatOtherLaunchesUseLeast(t *testing.T) {
	oneCore := job.Policy{Share: job.Share{Size: 1}}
	toCores := job.Policy{Bind: job.Binding{Kind: job.BindObject, Level: topo.Core, Width: 1}}

	expectSeats(t, ranks(2, oneCore), busyOn(cluster("a", "b"), 0), "b0 b2")
	expectSeats(t, ranks(6, oneCore), busyOn(cluster("a", "b"), 0, 2), "b0 b1 b2 b3 a1 a3")
	expectSeats(t, ranks(1, job.Policy{}), busyOn(cluster("a"), 0, 1), "a2-3")
	expectSeats(t, ranks(2, toCores), busyOn(cluster("a"), 0, 2), "a1 a3")
	expectSeats(t, ranks(2, oneCore), busyOn(cluster("a"), 0, 0, 1, 2, 2), "a1 a3")
	expectSeats(t, ranks(1, job.Policy{PerNode: 1}), busyOn(cluster("a", "b"), 0), "b0-3")
}

func TestOtherLaunchesChangeNoCountAndNoExplicitCPU(t *testing.T) {
	expectSeats(t, ranks(0, job.Policy{}), busyOn(cluster("a", "b"), 0), "a0 a1 a2 a3 b0 b1 b2 b3")
	expectSeats(t, ranks(1, job.Policy{CPUSet: []int{0}}), busyOn(cluster("a", "b"), 0), "a0")
}

func TestTooManyRanksTogetherEarnAWarningAndYield(t *testing.T) {
	for _, hidden := range []bool{false, true} {
		policy := job.Policy{Oversubscribe: hidden}
		plan := expectSeats(t, ranks(2, policy), busyOn(cluster("a"), 0, 1, 2), "a0 a3")

		warned := strings.Contains(strings.Join(plan.Warnings, ""), "5 ranks share 4 cores on a; `tutti pool`")
		if warned == hidden || !plan.Nodes[0].Oversubscribed {
			t.Errorf("with %+v, got %+v", policy, plan)
		}
	}

	// A launch under another CPU mask takes nothing from this one.
	plan := expectSeats(t, ranks(4, job.Policy{}), busyOn(cluster("a"), 9), "a0 a1 a2 a3")
	if len(plan.Warnings) > 0 {
		t.Errorf("got %q", plan.Warnings)
	}
}
