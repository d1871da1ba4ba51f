package place

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// cluster makes nodes of two packages with two cores each. The first is the launcher's.
func cluster(names ...string) []Node {
	m := regular(2, 1, 1, 2, 1)
	var nodes []Node
	for i, name := range names {
		nodes = append(nodes, Node{Host: job.Host{Name: name}, Topology: m, Local: i == 0})
	}
	return nodes
}

// withGPUs makes a node whose first GPU is near its second package, and the reverse.
func withGPUs() []Node {
	nodes := cluster("a")
	nodes[0].Topology.GPUs = []topo.Device{{Near: topo.SetOf(2, 3)}, {Near: topo.SetOf(0, 1)}}
	return nodes
}

// seatsOf gives each rank's host and CPUs, with ~ if it is not bound, and then its GPUs.
func seatsOf(plan *job.Plan, nodes []Node) string {
	words := make([]string, plan.Layout.Size())
	for _, part := range plan.Nodes {
		for _, seat := range part.Seats {
			word := nodes[part.Node].Name + seat.CPUs.String()
			if !seat.Bound {
				word += "~"
			}
			if len(seat.GPUs) > 0 {
				word += fmt.Sprint(seat.GPUs)
			}
			words[seat.Rank] = word
		}
	}
	return strings.Join(words, " ")
}

func ranks(count int, policy job.Policy) job.Spec {
	return job.Spec{Apps: []job.App{{Count: count}}, Policy: policy}
}

func expectSeats(t *testing.T, spec job.Spec, nodes []Node, want string) *job.Plan {
	t.Helper()
	plan, err := Plan(spec, nodes)
	if err != nil {
		t.Fatalf("want %s, got %v", want, err)
	}

	got := seatsOf(plan, nodes)
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	return plan
}

func expectRefusal(t *testing.T, spec job.Spec, nodes []Node, want string) {
	t.Helper()
	_, err := Plan(spec, nodes)
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestMappingAndRanking(t *testing.T) {
	byPackage := job.Mapping{Kind: job.ByObject, Level: topo.Package}
	toCore := job.Binding{Kind: job.BindObject, Level: topo.Core}
	spanning := job.Mapping{Kind: job.ByObject, Level: topo.Package, Span: true}

	for want, spec := range map[string]job.Spec{
		"a0 a1 a2 a3 b0-3":    ranks(5, job.Policy{}),
		"a0-3":                ranks(0, job.Policy{Single: true}),
		"a0-1 b0-3 a2-3":      ranks(3, job.Policy{Map: job.Mapping{Kind: job.ByNode}}),
		"b0-1 b2-3":           ranks(2, job.Policy{Map: job.Mapping{NoLocal: true}}),
		"a0 a1 a2":            ranks(3, job.Policy{Map: byPackage, Bind: toCore}),
		"a0 a2 a1":            ranks(3, job.Policy{Map: byPackage, Bind: toCore, Alternate: true}),
		"a0 a2 b0 b2 a1":      ranks(5, job.Policy{Map: spanning, Bind: toCore}),
		"a0-1 a2-3 b0-1 b2-3": ranks(0, job.Policy{Map: job.Mapping{PE: 2}}),
		"a0-1 b0-1 a2-3 b2-3": ranks(4, job.Policy{PerNode: 1, Wrap: true}),
		"a0-3~ a0-3~":         ranks(2, job.Policy{Bind: job.Binding{Kind: job.BindNone}}),
		"a3 a1":               ranks(2, job.Policy{CPUSet: []int{3, 1}, Ordered: true}),
		"a1,3 a1,3":           ranks(2, job.Policy{CPUSet: []int{3, 1}}),
		"a0 a2":               ranks(2, job.Policy{Share: job.Share{Size: 1}}),
	} {
		expectSeats(t, spec, cluster("a", "b"), want)
	}
}

func TestListsOfCPUsRepeat(t *testing.T) {
	bind := job.Binding{Kind: job.BindLists, Lists: []topo.Set{topo.SetOf(3), topo.SetOf(0, 1)}}
	expectSeats(t, ranks(3, job.Policy{Bind: bind}), cluster("a"), "a3 a0-1 a3")

	bind.Lists = []topo.Set{topo.SetOf(4)}
	expectRefusal(t, ranks(1, job.Policy{Bind: bind}), cluster("a"), "on a, cannot bind to CPUs 4")
}

func TestProgramsKeepToTheirHosts(t *testing.T) {
	nodes := cluster("a", "b.site", "c")
	nodes[2].Aliases = []string{"Third"}
	nodes[2].Spare = true
	on := func(name string) job.App { return job.App{Hosts: []job.Host{{Name: name, Slots: 1}}} }

	expectSeats(t, job.Spec{Apps: []job.App{on("third"), on("B"), on("localhost")}}, nodes, "c0-3 b.site0-3 a0-3")
	expectRefusal(t, job.Spec{Apps: []job.App{on("d")}}, nodes, "d is not one of this launch's hosts")

	slots := Slots(job.Policy{}, nodes)
	if slots != 8 {
		t.Errorf("%d slots on two nodes and a spare", slots)
	}
}

func TestSpawnedRanksAvoidRunningOnes(t *testing.T) {
	nodes := cluster("a")
	nodes[0].Running = []job.Seat{{CPUs: topo.SetOf(0)}, {CPUs: topo.SetOf(2)}}

	expectSeats(t, ranks(2, job.Policy{}), nodes, "a1 a3")
	expectSeats(t, ranks(2, job.Policy{Map: job.Mapping{PE: 1}}), nodes, "a1 a3")
	expectRefusal(t, ranks(3, job.Policy{Strict: true}), nodes, "3 ranks do not fit in the 2 slots left")
}

func TestRanksSitNearTheirGPUs(t *testing.T) {
	toPackage := job.Binding{Kind: job.BindObject, Level: topo.Package}
	expectSeats(t, ranks(0, job.Policy{GPUsPerRank: 1}), withGPUs(), "a2-3[0] a0-1[1]")
	expectSeats(t, ranks(0, job.Policy{GPUsPerRank: 2}), withGPUs(), "a0-3[0 1]")
	expectSeats(t, ranks(2, job.Policy{GPUsPerRank: 1, Bind: toPackage}), withGPUs(), "a0-1[1] a2-3[0]")
	expectSeats(t, ranks(3, job.Policy{GPUsPerRank: 1, Oversubscribe: true}), withGPUs(), "a2[0] a0-1[1] a3[0]")

	masked := withGPUs()
	masked[0].Topology = masked[0].Topology.Restrict(topo.SetOf(0, 1))
	expectSeats(t, ranks(2, job.Policy{GPUsPerRank: 1}), masked, "a0[0] a1[1]")

	expectRefusal(t, ranks(3, job.Policy{GPUsPerRank: 1}), withGPUs(), "3 ranks of 1 GPU each do not fit on 2 GPUs")
	expectRefusal(t, ranks(1, job.Policy{GPUsPerRank: 1}), cluster("a"), "the job has no GPU")
}

func TestABindingWithoutAMappingFollowsTheGPUs(t *testing.T) {
	nodes := withGPUs()
	nodes[0].Topology.GPUs[1].Near = topo.SetOf(2, 3)
	boundTo := func(level topo.Level) job.Policy {
		return job.Policy{GPUsPerRank: 1, Bind: job.Binding{Kind: job.BindObject, Level: level}}
	}

	expectSeats(t, ranks(1, boundTo(topo.Package)), nodes, "a2-3[0]")
	expectSeats(t, ranks(2, boundTo(topo.Package)), nodes, "a2-3[0] a2-3[1]")
	expectSeats(t, ranks(2, boundTo(topo.Core)), nodes, "a2[0] a3[1]")
	expectSeats(t, ranks(2, boundTo(topo.Core)), withGPUs(), "a0[1] a2[0]")

	mapped := boundTo(topo.Core)
	mapped.Map.Kind = job.BySlot
	expectSeats(t, ranks(2, mapped), nodes, "a0[0] a1[1]")

	nodes[0].Topology = nodes[0].Topology.Restrict(topo.SetOf(0, 1))
	expectSeats(t, ranks(2, boundTo(topo.Core)), nodes, "a0[0] a1[1]")
}

func TestRankfile(t *testing.T) {
	cores := func(pack int, cores ...int) []job.Slot {
		return []job.Slot{{Package: pack, Cores: topo.SetOf(cores...)}}
	}
	policy := job.Policy{Rankfile: []job.RankLine{
		{Host: "b", Slots: cores(topo.Absent, 0, 3)},
		{Node: 0, Slots: cores(1)},
		{Node: 1, Slots: cores(1, 0)},
	}}
	expectSeats(t, ranks(0, policy), cluster("a", "b"), "b0,3 a2-3 b2")
	expectRefusal(t, ranks(4, policy), cluster("a", "b"), "no line for rank 3")

	for want, line := range map[string]job.RankLine{
		"rank 0 of the rankfile: there is no +n1 among 1 host": {Node: 1},
		"z is not one of this launch's hosts":                  {Host: "z"},
		"on a, there is no package 2":                          {Slots: cores(2)},
		"on a, there is no core 2: tutti may use 2":            {Slots: cores(0, 2)},
	} {
		expectRefusal(t, ranks(0, job.Policy{Rankfile: []job.RankLine{line}}), cluster("a"), want)
	}
}

func TestRefusalsNameTheLimit(t *testing.T) {
	nodes := cluster("a")
	nodes[0].Max = 6
	for want, spec := range map[string]job.Spec{
		"5 ranks do not fit in 4 slots":                ranks(5, job.Policy{Strict: true}),
		"7 ranks do not fit in the hosts' max_slots":   ranks(7, job.Policy{Oversubscribe: true}),
		"3 ranks to 2 cores each: there is room for 2": ranks(3, job.Policy{Map: job.Mapping{PE: 2}}),
		"3 ranks do not fit a pattern that holds 2":    ranks(3, job.Policy{PerNode: 2}),
		"no host is left":                              ranks(1, job.Policy{Map: job.Mapping{NoLocal: true}}),
		"on a, there is no core 4":                     ranks(1, job.Policy{CPUSet: []int{4}}),
		"the limit is 65535 on each":                   ranks(job.MaxLocalRanks+1, job.Policy{}),
		"more than the limit of 16777216":              ranks(job.MaxRanks+1, job.Policy{}),
	} {
		expectRefusal(t, spec, nodes, want)
	}
}

func TestWarnings(t *testing.T) {
	threaded := ranks(2, job.Policy{})
	threaded.Env = job.Env{"OMP_NUM_THREADS=3,1"}
	for _, c := range []struct {
		spec job.Spec
		want []string
	}{
		{ranks(4, job.Policy{}), nil},
		{ranks(5, job.Policy{}), []string{"5 ranks share 4 cores and run unbound (--oversubscribe hides this)"}},
		{ranks(5, job.Policy{Oversubscribe: true}), nil},
		{threaded, []string{"OMP_NUM_THREADS is 3, but rank 0 has 2 CPUs (--cpus-per-rank 3 asks for enough)"}},
	} {
		plan, err := Plan(c.spec, cluster("a"))
		if err != nil || !slices.Equal(plan.Warnings, c.want) {
			t.Errorf("got %+v, %v, want %q", plan, err, c.want)
		}
	}
}

func TestPolicyInWords(t *testing.T) {
	toNUMA := job.Binding{Kind: job.BindObject, Level: topo.NUMA}
	for want, policy := range map[string]job.Policy{
		"mapped by slot, ranked by slot, bound to 2 cores":          {Map: job.Mapping{PE: 2}},
		"mapped by numa, ranked by fill, bound to numa":             {Bind: toNUMA},
		"2 ranks on each package, ranked by slot, bound to package": {Map: job.Mapping{Kind: job.ByObject, Per: 2}},
	} {
		got := resolve(policy).describe()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
