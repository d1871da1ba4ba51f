package place

import (
	"reflect"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
)

func TestWhatAJobNeedsOfAPool(t *testing.T) {
	bare, stated := job.Host{Name: "a", Slots: 1, Bare: true}, job.Host{Name: "b", Slots: 2}
	anyNumber := job.Host{Name: "a", Bare: true}
	for name, c := range map[string]struct {
		spec  job.Spec
		hosts []job.Host
		want  leasing.Need
	}{
		"a core each":  {ranks(2, job.Policy{}), nil, leasing.Need{Ranks: 2, Cores: 1}},
		"all there is": {ranks(0, job.Policy{}), nil, leasing.Need{Cores: 1}},
		"Hydra's one":  {ranks(0, job.Policy{Single: true}), nil, leasing.Need{Ranks: 1, Cores: 1}},
		"more":         {ranks(1, job.Policy{Map: job.Mapping{PE: 3}, GPUsPerRank: 2}), nil, leasing.Need{Ranks: 1, Cores: 3, GPUs: 2}},
		"named CPUs":   {ranks(1, job.Policy{CPUSet: []int{3}}), nil, leasing.Need{Ranks: 1, Cores: 1, Whole: true}},

		"bare names restrict": {
			ranks(3, job.Policy{}), []job.Host{bare, stated}, leasing.Need{Ranks: 3, Cores: 1, Hosts: []job.Host{anyNumber, stated}},
		},
		"or count": {ranks(0, job.Policy{}), []job.Host{bare}, leasing.Need{Cores: 1, Hosts: []job.Host{bare}}},
	} {
		got := DemandOf(c.spec, c.hosts).Needs
		if !reflect.DeepEqual(got, []leasing.Need{c.want}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAPlanKeepsWithinItsLease(t *testing.T) {
	lease := leasing.Lease{Parts: [][]leasing.Part{{{Node: 1, Ranks: 2, CPUs: topo.SetOf(1, 3)}}}}
	spec, nodes := Confine(ranks(0, job.Policy{}), cluster("a", "b"), lease)
	expectSeats(t, spec, nodes, "b1 b3")
	spec.Policy.Bind.Kind = job.BindNone
	expectSeats(t, spec, nodes, "b1,3~ b1,3~")

	nodes = withGPUs()
	nodes[0].Topology.GPUs[1].Index = 1
	lease = leasing.Lease{Parts: [][]leasing.Part{{{Ranks: 1, CPUs: topo.SetOf(0), GPUs: topo.SetOf(1)}}}}
	spec, nodes = Confine(ranks(1, job.Policy{GPUsPerRank: 1}), nodes, lease)
	expectSeats(t, spec, nodes, "a0[1]")
}

// Any smaller part of a node could hold only the CPUs that it excludes.
func TestAJobThatExcludesCPUsNeedsWholeNodes(t *testing.T) {
	spec := job.Spec{Apps: []job.App{{Count: 1}}, Policy: job.Policy{Excluded: topo.SetOf(0)}}
	if need := DemandOf(spec, nil).Needs[0]; !need.Whole {
		t.Errorf("got %+v, want whole nodes", need)
	}
}
