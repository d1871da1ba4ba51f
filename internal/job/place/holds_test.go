package place

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
)

// record shows later launches what a plan holds, as the ledger does.
func record(nodes []Node, plan *job.Plan) {
	for _, part := range plan.Nodes {
		node := &nodes[part.Node]
		if node.Held == nil {
			node.Held = map[string]job.GPUHold{}
		}
		for _, hold := range part.Holds {
			node.Held[hold.GPU] = hold.Plus(node.Held[hold.GPU])
		}
	}
}

// sideBySide places launches in turn, and gives each rank's host and GPUs, or "refused".
func sideBySide(nodes []Node, specs ...job.Spec) string {
	var launches []string
	for _, spec := range specs {
		plan, err := Plan(spec, nodes)
		if err != nil {
			launches = append(launches, "refused")
			continue
		}
		record(nodes, plan)

		var seats []string
		for _, part := range plan.Nodes {
			for _, seat := range part.Seats {
				seats = append(seats, fmt.Sprint(nodes[part.Node].Name, seat.GPUs))
			}
		}
		launches = append(launches, strings.Join(seats, " "))
	}
	return strings.Join(launches, "; ")
}

func TestLaunchesSideBySideKeepToWhatTheJobAskedFor(t *testing.T) {
	eachTask := job.GPUPool{PerRank: 1}
	mapped := []topo.Set{topo.SetOf(1), topo.SetOf(0)}
	for _, c := range []struct {
		binding job.GPUBinding
		want    string
	}{
		{job.GPUBinding{Kind: job.GPUsPerTask, Count: 1, Pool: eachTask}, "a[0]; a[1]; refused; refused; refused"},
		{job.GPUBinding{Pool: eachTask}, "a[0]; a[1]; refused; refused; refused"},
		{job.GPUBinding{Kind: job.NearestGPUs, Pool: eachTask}, "a[0]; a[1]; refused; refused; refused"},
		{job.GPUBinding{Kind: job.TasksPerGPU, Count: 1}, "a[0]; a[1]; refused; refused; refused"},
		{job.GPUBinding{Kind: job.TasksPerGPU, Count: 2}, "a[0]; a[0]; a[1]; a[1]; refused"},
		{job.GPUBinding{Kind: job.ListedGPUs, Lists: mapped}, "a[1]; a[0]; a[1]; a[0]; refused"},
		{job.GPUBinding{Pool: job.GPUPool{PerNode: 1}}, "a[0]; a[0]; a[0]; a[0]; a[0]"},
		{job.GPUBinding{}, "a[]; a[]; a[]; a[]; a[]"},
	} {
		launches := slices.Repeat([]job.Spec{ranks(1, following(c.binding))}, 5)
		if got := sideBySide(withListedGPUs(cluster("a"), 0, 1), launches...); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.binding, got, c.want)
		}
	}
}

func TestHeldGPUsMoveRanksAndNeverChangeTheirNumber(t *testing.T) {
	own := job.Policy{GPUsPerRank: 1}
	twoOnEach, sharing := job.Policy{GPUsPerRank: 1, PerNode: 2}, job.Policy{GPUsPerRank: 1, Oversubscribe: true}
	paired := following(job.GPUBinding{Kind: job.TasksPerGPU, Count: 2})
	for want, specs := range map[string][]job.Spec{
		"a[0]; a[1] b[0]; b[1]; refused": {ranks(1, own), ranks(2, own), ranks(1, own), ranks(1, own)},
		"a[0]; refused":                  {ranks(1, own), ranks(0, own)},
		"a[0]; b[0] b[1]":                {ranks(1, own), ranks(2, twoOnEach)},
		"a[0]; a[1] a[0]":                {ranks(1, own), ranks(2, sharing)},
		"a[0]; a[1] a[1] b[0]":           {ranks(1, own), ranks(3, paired)},
		"a[0]; a[1]":                     {ranks(1, paired), ranks(1, own)},
	} {
		if got := sideBySide(withListedGPUs(cluster("a", "b"), 0, 1), specs...); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALaunchAsksForAnotherNodeBeforeItIsRefused(t *testing.T) {
	nodes := withListedGPUs(cluster("a", "b"), 0)
	nodes[0].Held, nodes[1].Topology = map[string]job.GPUHold{"0": {Ranks: 1}}, nil

	_, err := Plan(ranks(1, job.Policy{GPUsPerRank: 1}), nodes)
	lacking, is := errors.AsType[*Lacking](err)
	if !is || !slices.Equal(lacking.Sure, []int{1}) {
		t.Errorf("got %v, want b to be asked for", err)
	}
}

func TestRanksWithoutGPUsDoNotSeeOtherJobs(t *testing.T) {
	for want, policy := range map[string]job.Policy{"[0 2]": {}, "[]": {AllGPUs: true}} {
		part := leasing.Part{Ranks: 1, CPUs: topo.SetOf(0), SpareGPUs: topo.SetOf(1)}
		lease := leasing.Lease{Parts: [][]leasing.Part{{part}}}
		spec, nodes := Confine(ranks(1, policy), withListedGPUs(cluster("a"), 0, 1, 2), lease)

		plan := expectSeats(t, spec, nodes, "a0")
		if got := fmt.Sprint(plan.Nodes[0].HiddenGPUs); got != want {
			t.Errorf("%+v: got %s hidden, want %s", policy, got, want)
		}
	}
}

func drawOwnGPUs(t *rapid.T) job.Policy {
	each, second := rapid.IntRange(1, 2).Draw(t, "each"), []topo.Set{topo.SetOf(1)}
	policy := rapid.SampledFrom([]job.Policy{
		{GPUsPerRank: each},
		following(job.GPUBinding{Kind: job.GPUsPerTask, Count: each, Pool: job.GPUPool{PerRank: each}}),
		following(job.GPUBinding{Kind: job.GPUsPerTask, Count: each, Pool: job.GPUPool{Total: 3}}),
		following(job.GPUBinding{Kind: job.TasksPerGPU, Count: 1, Pool: job.GPUPool{PerNode: 2}}),
		following(job.GPUBinding{Kind: job.ListedGPUs, Lists: second, Pool: job.GPUPool{PerRank: each}}),
		following(job.GPUBinding{Pool: job.GPUPool{PerRank: each}}),
	}).Draw(t, "policy")

	switch rapid.IntRange(0, 4).Draw(t, "placement") {
	case 0:
		policy.PerNode = 2
	case 1:
		policy.CPUSet = []int{0, 1}
	case 2:
		policy.Map.Kind = job.ByNode
	}
	return policy
}

func TestNoGPUIsInTwoLaunches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := withListedGPUs(cluster("a", "b"), 0, 1, 2, 3)
		owner := map[[2]int]int{}
		for launch := range 6 {
			plan, err := Plan(ranks(rapid.IntRange(0, 4).Draw(t, "ranks"), drawOwnGPUs(t)), nodes)
			if err != nil {
				continue
			}
			record(nodes, plan)

			for _, part := range plan.Nodes {
				for _, seat := range part.Seats {
					seen := seat.GPUs
					if len(seen) == 0 {
						seen = []int{0, 1, 2, 3}
					}
					for _, gpu := range seen {
						key := [2]int{part.Node, gpu}
						if first, taken := owner[key]; taken && first != launch {
							t.Fatalf("got node and GPU %v in launches %d and %d, want it in one", key, first, launch)
						}
						owner[key] = launch
					}
				}
			}
		}
	})
}

func TestOneRankDoesNotFit(t *testing.T) {
	expectRefusal(t, ranks(1, job.Policy{GPUsPerRank: 3}), withGPUs(), "1 rank of 3 GPUs does not fit on 2 GPUs")
}
