package queue

import (
	"fmt"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
)

// gpusOf starts a job of one rank, and gives its own GPUs and the spare ones that it sees, or "waits".
func (b *bench) gpusOf(need leasing.Need) string {
	b.t.Helper()
	b.last++
	need.Ranks = 1
	err := b.Submit(b.last, demand(need))
	if err != nil {
		return err.Error()
	}

	started := b.Start()
	if len(started) == 0 {
		return "waits"
	}
	part := started[0].Parts[0][0]
	return fmt.Sprintf("own %v, spare %v", part.GPUs, part.SpareGPUs)
}

func (b *bench) expectGPUs(need leasing.Need, want string) {
	b.t.Helper()
	if got := b.gpusOf(need); got != want {
		b.t.Errorf("%+v: got %q, want %q", need, got, want)
	}
}

func TestAJobWithoutGPUsSeesThoseThatAreNotLeased(t *testing.T) {
	b := newBench(t, 1)
	b.expectGPUs(leasing.Need{}, "own , spare 0-1")
	b.expectGPUs(leasing.Need{GPUs: 1}, "own 1, spare ")
	b.expectGPUs(leasing.Need{}, "own , spare 0")

	for id := range b.last {
		b.Release(id + 1)
	}
	b.expectGPUs(leasing.Need{GPUs: 1}, "own 0, spare ")
}

func TestJobsGetTheAllocationsGPUsForEachTask(t *testing.T) {
	b := newBench(t, 1)
	b.Defaults.GPUs = job.GPUBinding{Kind: job.GPUsPerTask, Count: 1}
	b.expectGPUs(leasing.Need{}, "own 0, spare ")
	b.expectGPUs(leasing.Need{}, "own 1, spare ")
	b.expectGPUs(leasing.Need{AllGPUs: true}, "own , spare ")
	b.expectGPUs(leasing.Need{}, "waits")
}

func TestAPoolWithoutGPUsLeasesNone(t *testing.T) {
	nodes := nodesOf(1)
	nodes[0].Topology.GPUs = nil
	b := &bench{Scheduler: New(nodes), t: t}
	b.Defaults.GPUs = job.GPUBinding{Kind: job.GPUsPerTask, Count: 1}
	b.expectGPUs(leasing.Need{}, "own , spare ")
}

func TestARefusedSpawnIsCountedInGoodEnglish(t *testing.T) {
	for want, need := range map[string]leasing.Need{
		"1 rank of 5 cores does not fit in the pool's 4 idle cores":                  {Ranks: 1, Cores: 5},
		"5 ranks do not fit in the pool's 4 idle cores":                              {Ranks: 5},
		"1 rank with 3 GPUs does not fit in the pool's 4 idle cores and 2 idle GPUs": {Ranks: 1, GPUs: 3},
	} {
		_, err := New(nodesOf(1)).Take(1, demand(need))
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGPUsThatAreHeldOutsideThePoolAreLeasedOnlyWhenFree(t *testing.T) {
	b := newBench(t, 1)
	held := b.Without(func(_ int, gpu topo.Device) bool { return gpu.Index == 0 }, func() {
		b.expectGPUs(leasing.Need{GPUs: 1}, "own 1, spare ")
		b.expectGPUs(leasing.Need{GPUs: 1}, "waits")
	})
	if held != 1 || !b.WantsGPUs() || len(b.LeasedGPUs()[0]) != 1 {
		t.Errorf("got %d held, wanted %v and leased %v; want 1, true and one GPU", held, b.WantsGPUs(), b.LeasedGPUs())
	}
	if started := b.Start(); len(started) != 1 {
		t.Errorf("got %d leases once the GPU was free, want 1", len(started))
	}
}

func TestAJobOfWholeNodesHoldsNoGPUAgainstOtherLaunches(t *testing.T) {
	b := newBench(t, 1)
	b.expectGPUs(leasing.Need{Whole: true}, "own 0-1, spare ")
	if leased := b.LeasedGPUs(); len(leased) != 0 {
		t.Errorf("got %v, want none", leased)
	}
}
