package picture

import (
	"fmt"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// machine has two packages of two NUMA domains each, and two threads in each core.
func machine(cores int) *topo.Topology {
	t := &topo.Topology{}
	for id := range 2 * cores {
		core := id / 2
		in := [topo.Levels]int{
			topo.Package: 2 * core / cores,
			topo.NUMA:    4 * core / cores,
			topo.Core:    core,
			topo.Thread:  id,
		}
		t.CPUs = append(t.CPUs, topo.CPU{ID: id, In: in})
	}
	return t
}

func bound(cpus ...int) job.Seat { return job.Seat{CPUs: topo.SetOf(cpus...), Bound: true} }

// view numbers the seats node by node. A node without any is idle.
func view(m *topo.Topology, nodes ...[]job.Seat) View {
	v := View{Plan: &job.Plan{}}
	var nodeOf []int
	for node, seats := range nodes {
		v.Hosts = append(v.Hosts, fmt.Sprint("n", node))
		v.Topologies = append(v.Topologies, m)

		part := job.NodePlan{Node: node}
		for _, seat := range seats {
			seat.Rank = len(nodeOf)
			part.Seats = append(part.Seats, seat)
			nodeOf = append(nodeOf, node)
		}
		if len(seats) > 0 {
			v.Plan.Nodes = append(v.Plan.Nodes, part)
		}
	}
	v.Plan.Layout = job.LayoutOf(nodeOf)
	return v
}

func expect(t *testing.T, picture string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(picture, part) {
			t.Errorf("%q is not in:%s", part, picture)
		}
	}
}

func TestOneNode(t *testing.T) {
	m := machine(8)
	m.GPUs = []topo.Device{{Index: 3}}
	withGPU := bound(2, 3, 4)
	withGPU.GPUs = []int{0}

	got := view(m, []job.Seat{bound(0, 1, 2, 3), withGPU, {CPUs: topo.SetOf(12, 13, 14, 15)}}).Draw(80)
	const want = `
n0: 2 packages, 4 NUMA domains, 8 cores, 16 threads, 1 GPU
  0 [##:..|..:..] 0-3
  1 [.#:+.|..:..] 2-4 GPU 3
  2 [..:..|..:~~] 12-15
  warning: idle cores: 3 of 8

# bound   + partly   ~ unbound   . not used   | package   : NUMA domain
`
	if got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
}

func TestCoresAreSharedOnlyWhenRanksOutnumberThem(t *testing.T) {
	m := machine(4)
	roaming := job.Seat{CPUs: m.All()}
	seats := []job.Seat{roaming, roaming, roaming, roaming}

	enough := view(m, seats).Draw(80)
	if strings.Contains(enough, "warning") {
		t.Errorf("got:%s", enough)
	}
	expect(t, view(m, append(seats, bound(0))).Draw(80), "cores shared by several ranks: 1 of 4")
}

func TestLikeNodesAreDrawnOnce(t *testing.T) {
	like := []job.Seat{bound(0)}
	got := view(machine(4), like, like, []job.Seat{bound(2)}, nil).Draw(80)
	expect(t, got, "n[0-1]: 2 like nodes, drawn with the ranks of n0\n", "\nn2: 2 packages", "1 of 4 nodes are idle")
	if strings.Count(got, "] ") != 2 {
		t.Errorf("there are not two rows in:%s", got)
	}
}

func TestAHugeJobStaysShort(t *testing.T) {
	nodes := make([][]job.Seat, maxKinds+2)
	for node := range nodes {
		for rank := range maxRowsAmongst + 3 + node {
			nodes[node] = append(nodes[node], bound(2*rank))
		}
	}

	got := view(machine(128), nodes...).Draw(60)
	expect(t, got, "each character is 4 cores", "0 [+.......:........|........:........] 0\n", "and 2 more kinds")
	expect(t, got, "] 30\n  ... 3 more ranks\n  19 [")
}

func TestJSON(t *testing.T) {
	m := machine(4)
	m.GPUs = []topo.Device{{Index: 2}, {Index: 5}}
	v := view(m, []job.Seat{bound(0, 1), bound(4)}, nil, []job.Seat{{App: 1, CPUs: m.All(), GPUs: []int{0, 1}}})
	v.Hosts[2] = `odd"name`

	var got strings.Builder
	err := v.WriteJSON(&got, []job.Setting{{Name: "np", Value: "3", Origin: "f:1"}})
	const want = `{"ranks":[
{"rank":0,"node":0,"host":"n0","app":0,"cpus":"0-1","bound":true,"gpus":[]},
{"rank":1,"node":0,"host":"n0","app":0,"cpus":"4","bound":true,"gpus":[]},
{"rank":2,"node":2,"host":"odd\"name","app":1,"cpus":"0-7","bound":false,"gpus":[2,5]}
],"settings":[{"name":"np","value":"3","origin":"f:1"}]}
`
	if err != nil || got.String() != want {
		t.Errorf("got %v and\n%s", err, got.String())
	}
}
