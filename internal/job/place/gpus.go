package place

import (
	"cmp"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// showGPUs says which GPUs each rank sees. A rank that gets none keeps all that its node has.
func (r rules) showGPUs(t *target, s *seating) {
	binding := r.JobGPUs
	switch {
	case r.GPUsPerRank > 0:
		t.handOutGPUs(r.gpus.first(t, len(t.machine.GPUs)), r.GPUsPerRank, s)
	case len(t.pool) == 0:
	case binding.Kind == job.GPUsPerTask:
		t.handOutGPUs(t.pool, min(binding.Count, len(t.pool)), s)
	case binding.Kind != 0 || len(t.pool) < len(t.machine.GPUs):
		r.followGPUPattern(t, s)
		if r.SpreadsGPUs && len(t.Held) == 0 && s.gpusInUse() < min(len(s.spots), len(t.pool)) {
			t.handOutGPUs(t.pool, 1, s)
		}
	}
}

func (s *seating) gpusInUse() int {
	used := map[int]bool{}
	for _, spot := range s.spots {
		for _, gpu := range spot.gpus {
			used[gpu] = true
		}
	}
	return len(used)
}

// followGPUPattern gives each rank the place of its local rank in the allocation's pattern, or beside other launches
// the next one that they have left.
func (r rules) followGPUPattern(t *target, s *seating) {
	var places []int
	if r.gpus.sharesGPUs() && len(t.Held) > 0 {
		free, taken := r.gpus.sharedPlaces(t, t.pool)
		places = free
		if r.Oversubscribe {
			places = slices.Concat(free, taken)
		}
	}

	for i := range s.spots {
		place := len(t.Running) + i
		if len(places) > 0 {
			place = places[place%len(places)]
		}
		s.spots[i].gpus = t.followGPUBinding(r.JobGPUs, t.pool, place, s.spots[i].cpus)
	}
}

// handOutGPUs gives each rank those of some GPUs that have the fewest ranks so far, nearest first if it is already
// bound, and otherwise in PCI order.
func (t *target) handOutGPUs(positions []int, each int, s *seating) {
	users := map[int]int{}
	for _, position := range positions {
		users[position] = t.holdOn(position).Ranks
	}
	for _, seat := range t.Running {
		for _, gpu := range seat.GPUs {
			users[gpu]++
		}
	}

	for i := range s.spots {
		spot := &s.spots[i]
		far := func(gpu int) int {
			if spot.bound && !t.machine.GPUs[gpu].Near.Overlaps(spot.cpus) {
				return 1
			}
			return 0
		}

		order := slices.Clone(positions)
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(users[a]-users[b], far(a)-far(b)) })
		spot.gpus = slices.Sorted(slices.Values(order[:each]))
		for _, gpu := range spot.gpus {
			users[gpu]++
		}
	}
}

// neighbourhood is some CPUs, and the ranks whose GPUs are near them.
type neighbourhood struct {
	cpus  topo.Set
	ranks []int
}

// neighbourhoods returns some that do not overlap.
func (s *seating) neighbourhoods(m *machine) (areas []neighbourhood) {
	for i, spot := range s.spots {
		area := neighbourhood{ranks: []int{i}}
		for _, gpu := range spot.gpus {
			area.cpus = area.cpus.Union(m.GPUs[gpu].Near)
		}
		areas = slices.DeleteFunc(areas, func(other neighbourhood) bool {
			overlaps := other.cpus.Overlaps(area.cpus)
			if overlaps {
				area = neighbourhood{area.cpus.Union(other.cpus), slices.Concat(other.ranks, area.ranks)}
			}
			return overlaps
		})
		areas = append(areas, area)
	}
	return areas
}

// strays reports whether some rank is bound away from one of its GPUs.
func (s *seating) strays(m *machine) bool {
	return slices.ContainsFunc(s.spots, func(spot spot) bool {
		return slices.ContainsFunc(spot.gpus, func(gpu int) bool { return !m.GPUs[gpu].Near.Overlaps(spot.cpus) })
	})
}

// seatNearGPUs divides each neighbourhood among its ranks. If one is too small, as under a CPU mask that
// was chosen without regard to the GPUs, the whole node is divided instead.
func (r rules) seatNearGPUs(m *machine, s *seating, avoided []job.Seat) {
	areas := s.neighbourhoods(m)
	unitsOf := func(area neighbourhood) []unit { return r.narrowed(m.Restrict(area.cpus).Objects(r.unitLevel())) }
	if slices.ContainsFunc(areas, func(area neighbourhood) bool { return len(unitsOf(area)) < len(area.ranks) }) {
		everyone := neighbourhood{cpus: m.all}
		for i := range s.spots {
			everyone.ranks = append(everyone.ranks, i)
		}
		areas = []neighbourhood{everyone}
	}
	for _, area := range areas {
		if units := unitsOf(area); len(units) >= len(area.ranks) {
			slices.Sort(area.ranks)
			units = quietest(units, avoided, r.unitsFor(len(area.ranks), units))
			for i, share := range r.divide(units, len(area.ranks)) {
				s.spots[area.ranks[i]].cpus, s.spots[area.ranks[i]].bound = cpusOf(share), true
			}
		}
	}
}

// moveNearGPUs reseats ranks that have their shares, unless that would leave one with fewer CPUs.
func (r rules) moveNearGPUs(m *machine, s *seating, avoided []job.Seat) {
	near := &seating{spots: slices.Clone(s.spots)}
	r.seatNearGPUs(m, near, avoided)
	for i, spot := range near.spots {
		if spot.cpus.Len() < s.spots[i].cpus.Len() {
			return
		}
	}
	s.spots = near.spots
}
