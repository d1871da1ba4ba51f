package place

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/topo"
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
