package place

import (
	"strconv"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// withListedGPUs gives each node GPUs whose place is unknown, under Slurm's numbers for them.
func withListedGPUs(nodes []Node, numbers ...int) []Node {
	for i, number := range numbers {
		nodes[0].Topology.GPUs = append(nodes[0].Topology.GPUs, topo.Device{Index: i, Name: strconv.Itoa(number)})
	}
	return nodes
}

func following(binding job.GPUBinding) job.Policy { return job.Policy{JobGPUs: binding} }

func TestRanksFollowTheSchedulersOrder(t *testing.T) {
	order := []int{1, 0, 1, 0, 0}
	for want, spec := range map[string]job.Spec{
		"babaa":    ranks(0, job.Policy{}),
		"bab":      ranks(3, job.Policy{}),
		"aaaabb":   ranks(6, job.Policy{}),
		"ababa":    ranks(5, job.Policy{Map: job.Mapping{Kind: job.ByNode}}),
		"ab":       ranks(0, job.Policy{PerNode: 1}),
		"baba":     {Apps: []job.App{{Count: 1}, {Count: 3}}},
		"aaaabbbb": ranks(8, job.Policy{}),
	} {
		nodes := cluster("a", "b")
		plan, err := PlanInOrder(spec, nodes, order)
		if err != nil {
			t.Fatal(err)
		}

		var got strings.Builder
		for seat := range strings.FieldsSeq(seatsOf(plan, nodes)) {
			got.WriteByte(seat[0])
		}
		if got.String() != want {
			t.Errorf("got %s, want %s", &got, want)
		}
	}
}

func TestRanksFollowTheJobsGPUBinding(t *testing.T) {
	lists := []topo.Set{topo.SetOf(3), topo.SetOf(1, 2), topo.SetOf(0)}
	for want, binding := range map[string]job.GPUBinding{
		"a0 a1 a2 a3":                     {},
		"a0[0] a1[1] a2[2] a3[0]":         {Kind: job.GPUsPerTask, Count: 1},
		"a0[0] a1[0] a2[1] a3[1]":         {Kind: job.TasksPerGPU, Count: 2},
		"a0[2] a1[0 1] a2[0] a3[2]":       {Kind: job.ListedGPUs, Lists: lists},
		"a0[0 1] a1[0 1] a2[0 1] a3[0 1]": {Pool: job.GPUPool{PerNode: 2}},
	} {
		expectSeats(t, ranks(4, following(binding)), withListedGPUs(cluster("a"), 1, 2, 3), want)
	}
}

func TestAJobsTotalOfGPUsLeavesOneForEachLaterNode(t *testing.T) {
	policy := following(job.GPUBinding{Pool: job.GPUPool{Total: 4}})
	policy.PerNode = 1
	expectSeats(t, ranks(0, policy), withListedGPUs(cluster("a", "b", "c"), 0, 1, 2), "a0-3[0 1] b0-3[0] c0-3[0]")
}

func TestRanksSitNearTheGPUsThatTheJobGivesThem(t *testing.T) {
	expectSeats(t, ranks(2, following(job.GPUBinding{Kind: job.GPUsPerTask, Count: 1})), withGPUs(), "a2-3[0] a0-1[1]")
	expectSeats(t, ranks(2, following(job.GPUBinding{Kind: job.NearestGPUs})), withGPUs(), "a0-1[1] a2-3[0]")
}

func TestABindingWithNoGPUsEarnsAWarning(t *testing.T) {
	plan := expectSeats(t, ranks(1, following(job.GPUBinding{Kind: job.NearestGPUs})), cluster("a"), "a0-3")
	if len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], "finds none on a") {
		t.Errorf("got %q", plan.Warnings)
	}
}

// CPUs 0 to 3 are the first threads of the four cores.
func TestASchedulersCPUsAreThreadsOrCores(t *testing.T) {
	two := job.Share{Size: 2, Threads: true, Wish: true}
	for _, c := range []struct {
		policy  job.Policy
		granted int
		want    string
	}{
		{job.Policy{Share: two}, 8, "a0,4 a1,5"},
		{job.Policy{Share: two}, 4, "a0-1,4-5 a2-3,6-7"},
		{job.Policy{Share: two, ThreadsPerCore: 1}, 8, "a0-1 a2-3"},
	} {
		nodes := []Node{{Host: job.Host{Name: "a"}, Topology: regular(1, 1, 1, 4, 2), CPUs: c.granted}}
		expectSeats(t, ranks(2, c.policy), nodes, c.want)
	}
}

func TestAFloorSplitsCoresOnlyWhereEqualSharesFallShort(t *testing.T) {
	policy := job.Policy{Share: job.Share{Size: 3, Threads: true, Wish: true, Floor: true}}
	for cores, want := range map[int]string{3: "a0-1,3 a2,4-5", 6: "a0-2,6-8 a3-5,9-11"} {
		nodes := []Node{{Host: job.Host{Name: "a"}, Topology: regular(1, 1, 1, cores, 2)}}
		expectSeats(t, ranks(2, policy), nodes, want)
	}
}
