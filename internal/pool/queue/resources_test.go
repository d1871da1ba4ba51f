package queue

import (
	"slices"
	"strings"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
)

const gibibyte = 1 << 30

func TestJobsWaitForMemory(t *testing.T) {
	b := newBench(t, 2)
	first := b.submit(leasing.Need{Ranks: 1, Memory: 5 * gibibyte}, "1=n0:0")
	b.submit(leasing.Need{Ranks: 1, Memory: 5 * gibibyte}, "2=n1:0")
	b.submit(leasing.Need{Ranks: 1, Memory: 4 * gibibyte}, "")
	b.submit(leasing.Need{Ranks: 2, Memory: 3 * gibibyte}, "4=n0:1+n1:1")
	b.submit(leasing.Need{Ranks: 1}, "5=n0:2")

	_, err := b.Take(99, demand(leasing.Need{Ranks: 1, Memory: gibibyte}))
	const want = "1 rank with 1 GiB does not fit in the pool's 3 idle cores, with 0 B of memory free"
	if err == nil || err.Error() != want {
		t.Errorf("a spawn got %v, want %q", err, want)
	}

	b.Release(first)
	b.starts("3=n0:0")
}

func TestAPoolHasOnlyTheMemoryThatItWasGiven(t *testing.T) {
	nodes := nodesOf(2)
	nodes[0].GrantedMemory, nodes[1].GrantedMemory = 2*gibibyte, 100*gibibyte
	b := &bench{Scheduler: New(nodes), t: t}
	b.submit(leasing.Need{Memory: 2 * gibibyte}, "1=n1:0-3+n0:0")
}

func TestMemoryIsNeverOversubscribed(t *testing.T) {
	b := newBench(t, 2)
	b.ask(leasing.Demand{Needs: []leasing.Need{{Ranks: 16, Memory: gibibyte}}, Shrinks: true},
		"1=n0:0-3/0-1+n1:0-3/0-1")

	const has = " can never fit in the pool, which has 8 cores and 4 GPUs on 2 nodes, " +
		"and 16 GiB of memory, at most 8 GiB on a node"
	for want, need := range map[string]leasing.Need{
		"17 ranks with 1 GiB each":          {Ranks: 17, Memory: gibibyte},
		"3 ranks with 5 GiB each":           {Ranks: 3, Memory: 5 * gibibyte},
		"ranks with 1 GPU and 8.5 GiB each": {GPUs: 1, Memory: 17 * gibibyte / 2},
	} {
		got := job.AsFailure(b.Submit(99, leasing.Demand{Needs: []leasing.Need{need}, Shrinks: true}))
		if got == nil || got.Message != want+has || got.Status != 125 || !strings.Contains(got.Advice, "--mem-per-rank") {
			t.Errorf("got %+v, want %q", got, want+has)
		}
	}
}

func TestAWholeNodeIsOneThatNobodyUses(t *testing.T) {
	nodes := nodesOf(2)
	nodes[1].Slots = 3
	nodes[0].Topology.GPUs = nil
	b := &bench{Scheduler: New(nodes), t: t}
	b.submit(leasing.Need{Ranks: 1, Hosts: on("n0")}, "1=n0:0")
	b.submit(leasing.Need{Ranks: 1, Whole: true}, "2=n1:0-2")
	b.submit(leasing.Need{Ranks: 1, Whole: true}, "")
}

func TestThreadsGetCoresAsFarAsThePoolHasThem(t *testing.T) {
	for want, need := range map[string]leasing.Need{
		"1=n0:0-1":        {Ranks: 1, Threads: 2},
		"1=n0:0-3":        {Ranks: 1, Threads: 1 << 30},
		"1=n0:0-3+n1:0-1": {Ranks: 3, Threads: 3},
		"1=n0:0-3+n1:0":   {Ranks: 5, Threads: 2},
		"1=n0:0-3+n1:0-3": {Threads: 2},
		"1=n0:0-1+n1:0-1": {PerNode: 1, Threads: 2},
	} {
		newBench(t, 2).submit(need, want)
	}

	// A job waits for them, and a spawn takes what is idle.
	b := newBench(t, 1)
	b.submit(leasing.Need{Ranks: 1}, "1=n0:0")
	b.submit(leasing.Need{Ranks: 1, Threads: 4}, "")
	lease, err := b.Take(99, demand(leasing.Need{Ranks: 1, Threads: 4}))
	if err != nil || lease.Parts[0][0].CPUs.String() != "1-3" {
		t.Errorf("a spawn got %+v and %v, want the CPUs 1-3", lease, err)
	}
}

func TestAJobThatNeedsMoreTimeThanIsLeftDoesNotStart(t *testing.T) {
	b := newBench(t, 1)
	lasting := func(limit time.Duration) leasing.Demand {
		return leasing.Demand{Needs: []leasing.Need{{Ranks: 4}}, Time: limit}
	}
	expectLate := func(want ...int) {
		t.Helper()
		if got := b.Late(); !slices.Equal(got, want) {
			t.Errorf("got the late jobs %v, want %v", got, want)
		}
	}

	b.SetTimeLeft(time.Hour)
	first := b.ask(lasting(time.Hour), "1=n0:0-3")
	b.ask(lasting(2*time.Hour), "")
	b.ask(lasting(time.Minute), "")
	b.ask(lasting(3*time.Hour), "")
	expectLate() // The limit may yet be raised.

	b.Release(first)
	b.starts("")
	expectLate(2, 4)
	b.Release(2)
	b.starts("3=n0:0-3")

	b.Release(3)
	b.SetTimeLeft(3 * time.Hour)
	b.starts("4=n0:0-3")
}
