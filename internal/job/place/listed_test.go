package place

import (
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

func inTurns(hosts string) (turns []job.Turn) {
	for host := range strings.FieldsSeq(hosts) {
		turns = append(turns, job.Turn{Host: host, Ranks: 1})
	}
	return turns
}

func TestHostsGetRanksInTheOrderOfTheirList(t *testing.T) {
	listed := job.Policy{Turns: inTurns("a a b a c"), Bind: job.Binding{Kind: job.BindObject, Level: topo.Core}, Wrap: true}
	expectSeats(t, ranks(0, listed), cluster("a", "b", "c"), "a0 a1 b0 a2 c0")
	expectSeats(t, ranks(3, listed), cluster("a", "b", "c"), "a0 a1 b0")

	listed.Turns = []job.Turn{{Host: "b", Ranks: 1}, {Host: "a", Ranks: 2}, {Host: "b", Ranks: 1}}
	expectSeats(t, ranks(6, listed), cluster("a", "b"), "b0 a0 a1 b1 b2 a2")

	listed.PerNode = 1
	expectSeats(t, ranks(2, listed), cluster("a", "b"), "a0 b0")
}

func TestTheSequentialMapper(t *testing.T) {
	sequential := job.Policy{Turns: inTurns("b a b"), Sequential: true}
	expectSeats(t, ranks(0, sequential), cluster("a", "b"), "b0-1 a0-3 b2-3")
	expectRefusal(t, ranks(4, sequential), cluster("a", "b"), "4 ranks are more than the 3 that the hosts list")
	expectSeats(t, ranks(0, job.Policy{Sequential: true}), cluster("a", "b"), "a0-3 b0-3")

	small := cluster("a", "b")
	small[1].Slots, small[1].Limited = 1, true
	expectRefusal(t, ranks(0, sequential), small, "listed more often than it has room for")
}

func TestOpenMPI4BindsToTheLeastUsedObject(t *testing.T) {
	policy := job.Policy{Map: job.Mapping{Kind: job.BySlot}, Bind: job.Binding{Kind: job.BindObject, Level: topo.Package}}
	expectSeats(t, ranks(3, policy), cluster("a"), "a0-1 a0-1 a2-3")
	policy.Balance = true
	expectSeats(t, ranks(3, policy), cluster("a"), "a0-1 a2-3 a0-1")
}

func TestNoRankRunsOnAnExcludedCPU(t *testing.T) {
	expectSeats(t, ranks(0, job.Policy{Excluded: topo.SetOf(0)}), cluster("a"), "a1 a2 a3")
	expectSeats(t, ranks(3, job.Policy{Excluded: topo.SetOf(0, 1)}), cluster("a"), "a2-3 a2-3 a2-3")
	expectRefusal(t, ranks(1, job.Policy{Excluded: topo.SetOf(0, 1, 2, 3)}), cluster("a"), "leaves no CPU")
}

func TestSharesHoldTheOpenMPThreads(t *testing.T) {
	for _, c := range []struct {
		ranks, threadsPerCore int
		threads               string
		cpus                  int
	}{
		{8, 1, "12", 12}, {8, 1, "10,2", 12}, {8, 1, "8", 8}, {8, 1, "13", 8}, {8, 1, "many", 8},
		{8, 2, "12", 24}, {8, 2, "24", 24}, {64, 2, "3", 3},
	} {
		spec := ranks(c.ranks, job.Policy{})
		spec.Env = job.Env{"OMP_NUM_THREADS=" + c.threads}
		plan, err := Plan(spec, []Node{{Topology: regular(2, 1, 6, 8, c.threadsPerCore)}})
		if err != nil {
			t.Fatal(err)
		}

		var used topo.Set
		for _, seat := range plan.Nodes[0].Seats {
			if seat.CPUs.Len() != c.cpus || used.Overlaps(seat.CPUs) {
				t.Errorf("%+v: rank %d has %v", c, seat.Rank, seat.CPUs)
			}
			used = used.Union(seat.CPUs)
		}
	}
}
