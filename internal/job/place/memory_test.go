package place

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
)

const gibibyte = 1 << 30

// withMemory makes the nodes a and b, of 8 GiB each.
func withMemory() []Node {
	nodes := cluster("a", "b")
	nodes[0].Topology.Memory = 8 * gibibyte
	return nodes
}

func TestRanksAreSpreadSoThatTheyFitInMemory(t *testing.T) {
	policy := job.Policy{MemoryPerRank: 4 * gibibyte}
	expectSeats(t, ranks(3, policy), withMemory(), "a0-1 a2-3 b0-3")
	expectSeats(t, ranks(0, policy), withMemory(), "a0-1 a2-3 b0-1 b2-3")

	nodes := withMemory()
	nodes[0].GrantedMemory, nodes[1].GrantedMemory = 7*gibibyte, 100*gibibyte
	expectSeats(t, ranks(0, policy), nodes, "a0-3 b0-1 b2-3")

	nodes = withMemory()
	nodes[0].Running = []job.Seat{{CPUs: topo.SetOf(0)}, {CPUs: topo.SetOf(1)}}
	expectSeats(t, ranks(1, policy), nodes, "b0-3")
}

func TestRanksThatDoNotFitInMemoryAreRefused(t *testing.T) {
	const want = "5 ranks with 3 GiB each do not fit: there is room for 4, as the job has 8 GiB of memory on a"
	for _, policy := range []job.Policy{{}, {Oversubscribe: true}, {Wrap: true}, {PerNode: 3}} {
		policy.MemoryPerRank = 3 * gibibyte
		_, err := Plan(ranks(5, policy), withMemory())
		if !LacksMemory(err) || err.Error() != want || job.AsFailure(err).Status != job.StatusTutti {
			t.Errorf("%+v: got %v, want %q", policy, err, want)
		}
	}
}

func TestANodeThatRunsOutOfMemoryCallsForTheNext(t *testing.T) {
	nodes := withMemory()
	nodes[1].Topology = nil
	_, err := Plan(ranks(3, job.Policy{MemoryPerRank: 4 * gibibyte}), nodes)
	if lacking, is := errors.AsType[*Lacking](err); !is || !slices.Equal(lacking.Sure, []int{1}) {
		t.Errorf("got %v, want the second node asked for", err)
	}
}

func TestAPlanKeepsWithinTheMemoryOfItsLease(t *testing.T) {
	lease := leasing.Lease{Parts: [][]leasing.Part{{{Ranks: 1, CPUs: topo.SetOf(0), Memory: gibibyte}}}}
	spec, nodes := Confine(ranks(2, job.Policy{MemoryPerRank: gibibyte, Oversubscribe: true}), withMemory(), lease)
	_, err := Plan(spec, nodes)
	if !LacksMemory(err) {
		t.Errorf("got %v, want too little memory", err)
	}
}

func TestWhatCannotBeCountedEarnsAWarning(t *testing.T) {
	for want, policy := range map[string]job.Policy{
		"--mem-per-rank is not counted":            {MemoryPerRank: gibibyte},
		"--exclusive has no effect outside a pool": {Exclusive: true},
	} {
		plan := expectSeats(t, ranks(1, policy), cluster("a"), "a0-3")
		if len(plan.Warnings) != 1 || !strings.HasPrefix(plan.Warnings[0], want) {
			t.Errorf("got %q, want %q", plan.Warnings, want)
		}
	}
}

func TestAJobAsksAPoolForMemoryWholeNodesAndCoresForItsThreads(t *testing.T) {
	toCores := job.Binding{Kind: job.BindObject, Level: topo.Core}
	toPackages := job.Binding{Kind: job.BindObject, Level: topo.Package}
	for name, c := range map[string]struct {
		policy job.Policy
		want   leasing.Need
	}{
		"memory":         {job.Policy{MemoryPerRank: 5}, leasing.Need{Cores: 1, Threads: 3, Memory: 5}},
		"whole nodes":    {job.Policy{Exclusive: true}, leasing.Need{Cores: 1, Threads: 3, Whole: true}},
		"unbound":        {job.Policy{Bind: job.Binding{Kind: job.BindNone}}, leasing.Need{Cores: 1, Threads: 3}},
		"on packages":    {job.Policy{Bind: toPackages}, leasing.Need{Cores: 1, Threads: 3}},
		"on cores":       {job.Policy{Bind: toCores}, leasing.Need{Cores: 1, Level: topo.Core}},
		"a stated share": {job.Policy{Share: job.Share{Size: 1}}, leasing.Need{Cores: 1}},
		"a stated PE":    {job.Policy{Map: job.Mapping{PE: 2}}, leasing.Need{Cores: 2}},
		"a rankfile": {
			job.Policy{Rankfile: []job.RankLine{{Node: 1}}}, leasing.Need{Cores: 1, Whole: true, AllNodes: true},
		},
	} {
		spec := ranks(0, c.policy)
		spec.Env, spec.Apps[0].Env = job.Env{"OMP_NUM_THREADS=2"}, job.Env{"OMP_NUM_THREADS=3,1"}
		got := DemandOf(spec, nil).Needs
		if !reflect.DeepEqual(got, []leasing.Need{c.want}) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
