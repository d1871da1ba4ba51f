package queue

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
)

const nodeMemory = 8 * gibibyte

// nodesOf makes nodes n0, n1 and so on. Each has two NUMA domains of two cores, and GPU i is near domain 1-i.
func nodesOf(count int) []place.Node {
	machine := topo.Flat(topo.SetOf(0, 1, 2, 3))
	for i := range machine.CPUs {
		machine.CPUs[i].In[topo.NUMA], machine.CPUs[i].In[topo.Package] = i/2, i/2
	}
	machine.GPUs = []topo.Device{{Index: 0, Near: topo.SetOf(2, 3)}, {Index: 1, Near: topo.SetOf(0, 1)}}
	machine.Memory = nodeMemory

	nodes := make([]place.Node, count)
	for i := range nodes {
		nodes[i] = place.Node{Host: job.Host{Name: fmt.Sprint("n", i)}, Topology: machine}
	}
	return nodes
}

func demand(needs ...leasing.Need) leasing.Demand { return leasing.Demand{Needs: needs} }

func on(names ...string) (hosts []job.Host) {
	for _, name := range names {
		hosts = append(hosts, job.Host{Name: name})
	}
	return hosts
}

type bench struct {
	*Scheduler
	t    *testing.T
	last int
}

func newBench(t *testing.T, nodes int) *bench { return &bench{Scheduler: New(nodesOf(nodes)), t: t} }

// submit checks what starts after a job has come. It returns the job's id.
func (b *bench) submit(need leasing.Need, want string) int {
	b.t.Helper()
	return b.ask(demand(need), want)
}

func (b *bench) ask(asked leasing.Demand, want string) int {
	b.t.Helper()
	b.last++
	err := b.Submit(b.last, asked)
	if err != nil {
		b.t.Fatal(err)
	}
	b.starts(want)
	return b.last
}

// starts takes leases as ID=NODE:CPUS/GPUS+NODE:CPUS.
func (b *bench) starts(want string) {
	b.t.Helper()
	var got []string
	for _, lease := range b.Start() {
		var parts []string
		for _, part := range slices.Concat(lease.Parts...) {
			parts = append(parts, strings.TrimSuffix(fmt.Sprintf("n%d:%v/%v", part.Node, part.CPUs, part.GPUs), "/"))
		}
		got = append(got, fmt.Sprint(lease.ID, "=", strings.Join(parts, "+")))
	}
	if strings.Join(got, " ") != want {
		b.t.Errorf("got %q, want %q", got, want)
	}
}

func TestAJobIsPackedOnFewNodesAndDomains(t *testing.T) {
	b := newBench(t, 3)
	b.submit(leasing.Need{Ranks: 1}, "1=n0:0")
	b.submit(leasing.Need{Ranks: 2}, "2=n0:2-3")
	b.submit(leasing.Need{Ranks: 5}, "3=n1:0-3+n0:1")
	b.submit(leasing.Need{Ranks: 1, Cores: 2, GPUs: 1}, "4=n2:2-3/0")
}

func TestPatternsHostsAndWholeNodes(t *testing.T) {
	b := newBench(t, 3)
	b.submit(leasing.Need{Ranks: 3, PerNode: 2}, "1=n0:0-1+n1:0")
	b.submit(leasing.Need{Ranks: 1, Whole: true}, "2=n2:0-3/0-1")
	b.submit(leasing.Need{Ranks: 1, Hosts: on("N1")}, "3=n1:1")
	b.submit(leasing.Need{PerObject: 1, Level: topo.Package, Whole: true}, "")
	for id := range 3 {
		b.Release(id + 1)
	}
	b.starts("4=n0:0-3/0-1+n1:0-3/0-1+n2:0-3/0-1")
}

func TestSmallJobsFillGapsUntilALargeOneHasWaitedEnough(t *testing.T) {
	b := newBench(t, 2)
	first := b.submit(leasing.Need{Ranks: 1}, "1=n0:0")
	b.submit(leasing.Need{Ranks: 4, Hosts: on("n0")}, "")
	for range maxPassed {
		b.Release(b.submit(leasing.Need{Ranks: 1}, fmt.Sprint(b.last+1, "=n0:1")))
	}

	// Only the node that it can use is held for it.
	b.submit(leasing.Need{Ranks: 1}, "19=n1:0")
	b.submit(leasing.Need{Ranks: 1, Hosts: on("n0")}, "")
	b.Release(first)
	b.starts("2=n0:0-3")
}

func TestWhatCanNeverFitIsRefused(t *testing.T) {
	b := newBench(t, 2)
	for want, need := range map[string]leasing.Need{
		"9 ranks can never fit in the pool, which has 8 cores and 4 GPUs on 2 nodes": {Ranks: 9},

		"1 rank of 5 cores can":    {Ranks: 1, Cores: 5},
		"ranks with 3 GPUs each":   {GPUs: 3},
		"3 ranks, 1 on each node,": {Ranks: 3, PerNode: 1},
		"5 ranks on 1 named host":  {Ranks: 5, Hosts: on("n1")},
		"n2 is not one of":         {Ranks: 1, Hosts: on("n2")},
	} {
		err := b.Submit(99, demand(need))
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	err := b.Submit(1, leasing.Demand{Needs: []leasing.Need{{Ranks: 9, Hosts: on("n1")}}, Shrinks: true})
	if err != nil {
		t.Fatal(err)
	}
	b.starts("1=n1:0-3/0-1")
}

func TestALostNodeRefusesOnlyTheJobsThatNeedIt(t *testing.T) {
	b := newBench(t, 2)
	running := b.submit(leasing.Need{Ranks: 8}, "1=n0:0-3+n1:0-3")
	b.submit(leasing.Need{Ranks: 5}, "")
	b.submit(leasing.Need{}, "")

	refusals := b.Lose(0)
	if len(refusals) != 1 || refusals[0].ID != 2 {
		t.Errorf("got %+v", refusals)
	}
	b.Release(running)
	b.starts("3=n1:0-3")

	b.Lose(1)
	refusal := job.AsFailure(b.Submit(4, leasing.Demand{Needs: []leasing.Need{{Ranks: 1}}}))
	if refusal == nil || refusal.Advice != "all its nodes are lost; start another pool" {
		t.Errorf("with no node left, got %+v", refusal)
	}
}

func TestAPoolHasOnlyTheCoresThatItWasGiven(t *testing.T) {
	nodes := nodesOf(4)
	nodes[0].Slots = 1
	nodes[1].Slots, nodes[1].Bare = 1, true
	nodes[2].Slots, nodes[2].CPUs = 1, 2
	nodes[3].Topology = nodes[3].Topology.Restrict(topo.SetOf(0, 1, 2, 3))
	nodes[3].Topology.Quota = 2.5

	_, all := New(nodes).Cores()
	if all != 1+4+2+3 {
		t.Errorf("got %d cores", all)
	}
}
