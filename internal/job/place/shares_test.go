package place

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// regular builds a regular topology. Threads of a core are numbered far apart, as Linux does on x86.
func regular(packages, numas, l3s, cores, threads int) *topo.Topology {
	t, total := &topo.Topology{}, packages*numas*l3s*cores
	for core := range total {
		for thread := range threads {
			l3 := core / cores
			t.CPUs = append(t.CPUs, topo.CPU{
				ID: core + thread*total, In: [topo.Levels]int{l3 / l3s / numas, l3 / l3s, l3, core, core, core, core*threads + thread},
			})
		}
	}
	return t
}

func defaultSeats(t rapid.TB, m *topo.Topology, n int) []job.Seat {
	plan, err := Plan(job.Spec{Apps: []job.App{{Count: n}}}, []Node{{Topology: m}})
	if err != nil {
		t.Fatal(err)
	}
	return plan.Nodes[0].Seats
}

func TestEqualShares(t *testing.T) {
	hybrid := regular(1, 1, 1, 6, 1)
	hybrid.CPUs[4].Speed, hybrid.CPUs[5].Speed = 1, 1
	for _, c := range []struct {
		name    string
		machine *topo.Topology
		want    string
	}{
		{"one rank gets the node", regular(2, 4, 4, 4, 1), "0-127"},
		{"threads go with their core", regular(1, 1, 1, 4, 2), "0-1,4-5 2-3,6-7"},
		{"no share straddles packages", regular(2, 4, 4, 4, 1), "0-31 32-63 64-95"},
		{"a NUMA domain each", regular(2, 4, 4, 4, 1), "0-15 16-31 32-47 48-63 64-79 80-95 96-111"},
		{"both packages get their part", regular(2, 1, 1, 5, 1), "0 1 2 5 6 7"},
		{"fast cores are used first", hybrid, "0 1 4 5"},
		{"a ragged mask", regular(2, 1, 1, 8, 1).Restrict(topo.SetOf(7, 8, 9, 10, 11, 12)), "8-9 10-11"},
	} {
		var got []string
		for _, seat := range defaultSeats(t, c.machine, len(strings.Fields(c.want))) {
			got = append(got, seat.CPUs.String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func drawMachine(t *rapid.T, masked bool) *topo.Topology {
	small := rapid.IntRange(1, 3)
	m := regular(small.Draw(t, "packages"), small.Draw(t, "numas"), small.Draw(t, "l3s"), rapid.IntRange(1, 6).Draw(t, "cores"), rapid.IntRange(1, 2).Draw(t, "threads"))
	if masked {
		m = m.Restrict(topo.SetOf(rapid.SliceOfN(rapid.IntRange(0, len(m.CPUs)-1), 1, 2*len(m.CPUs)).Draw(t, "mask")...))
	}
	return m
}

func TestSharesAreEqualDisjointAndAligned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		masked := rapid.Bool().Draw(t, "masked")
		m := drawMachine(t, masked)
		cores := m.Objects(topo.Core)
		n := rapid.IntRange(1, len(cores)).Draw(t, "ranks")
		seats := defaultSeats(t, m, n)
		size := m.Touched(topo.Core, seats[0].CPUs).Len()
		var taken topo.Set
		for _, seat := range seats {
			if !seat.Bound || taken.Overlaps(seat.CPUs) || !m.All().Holds(seat.CPUs) || m.Touched(topo.Core, seat.CPUs).Len() != size {
				t.Fatalf("rank %d has %v", seat.Rank, seat.CPUs)
			}
			if slices.ContainsFunc(cores, func(core []topo.CPU) bool { return cuts(seat.CPUs, core) }) {
				t.Fatalf("rank %d has part of a core: %v", seat.Rank, seat.CPUs)
			}
			if domains := m.Objects(topo.NUMA); !masked && size <= len(cores)/len(domains) && len(cores)%n == 0 && len(cores)/len(domains)%size == 0 &&
				m.Touched(topo.NUMA, seat.CPUs).Len() > 1 {
				t.Fatalf("rank %d straddles NUMA domains: %v", seat.Rank, seat.CPUs)
			}
			taken = taken.Union(seat.CPUs)
		}
		if 2*size <= len(cores)/n {
			t.Fatalf("shares of %d cores waste most of %d", size, len(cores))
		}
	})
}

func cuts(cpus topo.Set, object []topo.CPU) bool {
	return cpus.Overlaps(topo.IDs(object)) && !cpus.Holds(topo.IDs(object))
}

func drawPolicy(t *rapid.T) job.Policy {
	level := rapid.SampledFrom([]topo.Level{topo.Package, topo.NUMA, topo.L3, topo.Core, topo.Thread})
	small := rapid.SampledFrom([]int{0, 0, 0, 1, 2, 3})
	policy := job.Policy{
		Map:   job.Mapping{Kind: job.MapKind(rapid.IntRange(0, 3).Draw(t, "map")), Level: level.Draw(t, "over"), PE: small.Draw(t, "pe"), Span: rapid.Bool().Draw(t, "span")},
		Rank:  job.Ranking(rapid.IntRange(0, 4).Draw(t, "rank")),
		Bind:  job.Binding{Kind: job.BindKind(rapid.IntRange(0, 2).Draw(t, "bind")), Level: level.Draw(t, "to")},
		Share: job.Share{Size: small.Draw(t, "share")}, Threads: rapid.Bool().Draw(t, "threads"), Oversubscribe: rapid.Bool().Draw(t, "oversubscribe"),
	}
	if policy.Map.Kind >= job.ByNode {
		policy.Map.Per = small.Draw(t, "ppr")
	}
	return policy
}

func TestEveryPlanIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		spec := job.Spec{Policy: drawPolicy(t)}
		for _, count := range rapid.SliceOfN(rapid.IntRange(0, 9), 1, 2).Draw(t, "counts") {
			spec.Apps = append(spec.Apps, job.App{Count: count})
		}
		nodes := make([]Node, rapid.IntRange(1, 3).Draw(t, "nodes"))
		for i := range nodes {
			slots := rapid.IntRange(0, 6).Draw(t, "slots")
			nodes[i] = Node{Host: job.Host{Slots: slots, Limited: slots%2 == 1}, Topology: drawMachine(t, rapid.Bool().Draw(t, "masked"))}
		}
		plan, err := Plan(spec, nodes)
		if again, errAgain := Plan(spec, nodes); !reflect.DeepEqual(plan, again) || !reflect.DeepEqual(err, errAgain) {
			t.Fatal("the same input gave another plan")
		}
		if err != nil {
			return
		}
		r, placed := resolve(spec.Policy), map[int]bool{}
		exclusive := r.shares || r.Bind.Kind == job.BindObject && (r.Map.PE > 1 || r.Bind.Level == r.unitLevel()) && r.firm
		for _, part := range plan.Nodes {
			node := nodes[part.Node]
			if node.Limited && !spec.Policy.Oversubscribe && len(part.Seats) > node.Slots {
				t.Fatalf("%d ranks in %d slots", len(part.Seats), node.Slots)
			}
			var taken topo.Set
			for _, seat := range part.Seats {
				if placed[seat.Rank] || plan.Layout.NodeOf(seat.Rank) != part.Node || len(seat.CPUs) == 0 || !node.Topology.All().Holds(seat.CPUs) ||
					exclusive && seat.Bound && taken.Overlaps(seat.CPUs) || (seat.App == 0) != (seat.Rank < plan.Counts[0]) {
					t.Fatalf("rank %d is misplaced on %v", seat.Rank, seat.CPUs)
				}
				placed[seat.Rank], taken = true, taken.Union(seat.CPUs)
			}
		}
		for i, app := range spec.Apps {
			if len(placed) != plan.Layout.Size() || app.Count > 0 && plan.Counts[i] != app.Count {
				t.Fatalf("placed %d ranks as %v", len(placed), plan.Counts)
			}
		}
	})
}

func TestQuotaCountsAsTheCores(t *testing.T) {
	m := regular(1, 1, 1, 8, 1)
	m.Quota = 1.5
	if seats := defaultSeats(t, m, 0); len(seats) != 2 {
		t.Errorf("%d ranks by default", len(seats))
	}
	plan, _ := Plan(job.Spec{Apps: []job.App{{Count: 4}}}, []Node{{Topology: m}})
	if !plan.Nodes[0].Oversubscribed || plan.Nodes[0].Seats[0].Bound || !strings.Contains(plan.Warnings[0], "a quota of 1.5 CPUs") {
		t.Errorf("got %+v", plan)
	}
}
