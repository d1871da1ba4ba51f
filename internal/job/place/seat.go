package place

import (
	"cmp"
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// seating is the places of one node's ranks, in the order in which they were dealt.
type seating struct {
	spots   []spot
	crowded bool
}

type spot struct {
	// object is the index of the mapped object.
	object int
	cpus   topo.Set
	bound  bool
	gpus   []int
}

func (p *planner) seat(t *target) (*seating, error) {
	m, key := t.machine, fmt.Sprint(t.taken, t.slots, t.Limited, t.CPUs, t.pool)
	idle := len(t.Running)+len(t.Busy)+len(t.Held) == 0
	if s := m.seatings[key]; s != nil && idle {
		return s, nil
	}
	n := t.taken + len(t.Running)
	// A scheduler that counts threads as CPUs grants more slots than there are cores.
	granted := t.slots
	if p.Wrap {
		granted = max(granted, t.CPUs)
	}
	onThreads := p.shares && t.Limited && n <= granted && n <= len(m.CPUs) && m.slots == len(m.units)
	s := &seating{spots: make([]spot, t.taken), crowded: n > m.slots && !onThreads || len(t.Running) > 0 && n > t.slots}
	for i := range s.spots {
		s.spots[i] = p.unboundSpot(m)
	}
	if p.Map.Kind == job.ByObject || p.Bind.Kind == job.BindObject {
		if err := p.seatOnObjects(m, s, t.Running, p.avoided(t)); err != nil {
			return nil, err
		}
	}
	if p.Bind.Kind == job.BindLists {
		if err := p.seatOnLists(m, s); err != nil {
			return nil, err
		}
	}
	p.showGPUs(t, s)
	switch {
	case p.mapsByGPUs && !s.crowded && s.strays(m):
		p.bindNearGPUs(m, s, t.Running, p.avoided(t))
	case len(m.listed) > 0 && (p.Bind.Kind == job.BindNone || p.shares && p.Share.Size == 0):
		p.seatOnCPUSet(m, s)
	case p.shares && !s.crowded:
		p.countingAs(t).seatOnShares(m, s, t.Running, p.avoided(t))
	}
	if p.JobGPUs.Kind == job.NearestGPUs { // only now are the CPUs known
		p.showGPUs(t, s)
	}
	if idle {
		m.seatings[key] = s
	}
	return s, nil
}

// unboundSpot has all the CPUs that the job may use. Only a binding keeps a rank within fewer than tutti's own.
func (r rules) unboundSpot(m *machine) spot {
	return spot{cpus: m.all, bound: len(r.Excluded) > 0 || len(m.listed) > 0}
}

func (p *planner) seatOnCPUSet(m *machine, s *seating) {
	if !p.Ordered {
		return
	}
	for i := range s.spots {
		s.spots[i].cpus = topo.IDs(m.listed[i])
	}
}

func (p *planner) seatOnLists(m *machine, s *seating) error {
	for i := range s.spots {
		cpus := p.Bind.Lists[i%len(p.Bind.Lists)]
		if !m.all.Holds(cpus) {
			return job.Errorf("cannot bind to CPUs %v: tutti may use only %v", cpus, m.all)
		}
		s.spots[i].cpus, s.spots[i].bound = cpus, true
	}
	return nil
}

// countingAs counts a share in cores on a node where the scheduler's CPUs are cores.
func (r rules) countingAs(t *target) rules {
	if t.CPUs == len(t.machine.units) {
		r.Share.Threads = false
	}
	return r
}

// narrowed leaves out the threads of each core that the job does not want.
func (r rules) narrowed(units []unit) []unit {
	if r.ThreadsPerCore == 0 {
		return units
	}
	kept := make([]unit, len(units))
	for i, u := range units {
		kept[i] = u[:min(len(u), r.ThreadsPerCore)]
	}
	return kept
}

func (r rules) seatOnShares(m *machine, s *seating, running, avoided []job.Seat) {
	if r.GPUsPerRank > 0 {
		r.seatNearGPUs(m, s, avoided)
		return
	}

	units := r.narrowed(m.units)
	if len(s.spots)+len(running) > len(units) {
		units = m.Objects(topo.Thread)
	}
	units = quietest(leastBusy(units, running), avoided, r.unitsFor(len(s.spots), units))
	for i, share := range r.divide(units, len(s.spots)) {
		s.spots[i].cpus, s.spots[i].bound = cpusOf(share), true
	}

	hasOwnGPUs := r.JobGPUs.Kind != 0 && r.JobGPUs.Kind != job.NearestGPUs
	if hasOwnGPUs && len(running) == 0 {
		r.moveNearGPUs(m, s, avoided)
	}
}

// divide makes n shares of at least n units, of the size that was asked for if that fits.
func (r rules) divide(units []unit, n int) [][]unit {
	if r.Share.Floor {
		shares := r.sharesForThreads(units, n)
		if cpusOf(shares[0]).Len() >= r.Share.Size {
			return shares
		}
	}

	size := r.Share.Size
	if r.Share.Threads {
		size = (size + len(units[0]) - 1) / len(units[0])
	}
	if size > 0 && size*n <= len(units) {
		return sizedShares(units, n, size)
	}
	if threads := slices.Collect(slices.Chunk(slices.Concat(units...), 1)); size > 0 && r.Share.Size*n <= len(threads) {
		return sizedShares(threads, n, r.Share.Size)
	}
	return r.sharesForThreads(units, n)
}

// sharesForThreads gives up alignment to have a unit for each OpenMP thread, or else a CPU, if there is room for that.
func (r rules) sharesForThreads(units []unit, n int) [][]unit {
	perUnit := len(units[0])
	for _, least := range []int{r.ompThreads, (r.ompThreads + perUnit - 1) / perUnit} {
		if least*n <= len(units) {
			return equalShares(units, n, least)
		}
	}
	threads := slices.Collect(slices.Chunk(slices.Concat(units...), 1))
	if r.ompThreads*n <= len(threads) {
		return equalShares(threads, n, r.ompThreads)
	}
	return equalShares(units, n, 1)
}

// leastBusy drops one unit for each running rank, the busiest first. A rank weighs on its CPUs in inverse
// proportion to their number: a parent that was given the whole node does not keep its children off it.
func leastBusy(units []unit, running []job.Seat) []unit {
	if len(running) == 0 {
		return units
	}
	load, order := make([]float64, len(units)), make([]int, len(units))
	for i, u := range units {
		order[i] = i
		for _, seat := range running {
			if seat.CPUs.Has(u[0].ID) {
				load[i] += 1 / float64(seat.CPUs.Len())
			}
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(load[b], load[a]) })
	var kept []unit
	for _, i := range slices.Sorted(slices.Values(order[len(running):])) {
		kept = append(kept, units[i])
	}
	return kept
}

// avoided returns the seats from which a job keeps away if it can.
func (r rules) avoided(t *target) []job.Seat {
	if !r.avoidsOthers() {
		return nil
	}
	return t.neighbours()
}

// unitsFor is how many of some units n ranks need at least.
func (r rules) unitsFor(n int, units []unit) int {
	size := r.Share.Size
	if r.Share.Threads && len(units) > 0 {
		size = (size + len(units[0]) - 1) / len(units[0])
	}
	if size == 0 && n*r.ompThreads <= len(units) {
		size = r.ompThreads
	}
	return n * max(size, 1)
}
