package place

import (
	"cmp"
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// leastUsedFirst goes by stated slots only, so that the order stands when the nodes become known.
func leastUsedFirst(offers []*offer) {
	slices.SortStableFunc(offers, func(a, b *offer) int {
		return cmp.Compare(a.Others*max(b.Slots, 1), b.Others*max(a.Slots, 1))
	})
}

// neighbours returns the seats of other launches that are on this one's CPUs.
func (t *target) neighbours() []job.Seat {
	var seats []job.Seat
	for _, busy := range t.Busy {
		if len(busy.CPUs) == 0 || busy.CPUs.Overlaps(t.machine.all) {
			seats = append(seats, busy)
		}
	}
	return seats
}

// quietest keeps the least used units, and at least as many as are wanted.
func quietest(units []unit, busy []job.Seat, wanted int) []unit {
	if len(busy) == 0 || wanted >= len(units) {
		return units
	}
	load, order := make([]float64, len(units)), make([]int, len(units))
	for i, u := range units {
		load[i], order[i] = loadOf(u, busy), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(load[a], load[b]) })

	const tolerance = 1e-9
	count := wanted
	for count < len(order) && load[order[count]] < load[order[0]]+tolerance {
		count++
	}
	var kept []unit
	for _, i := range slices.Sorted(slices.Values(order[:count])) {
		kept = append(kept, units[i])
	}
	return kept
}

// loadOf weighs each rank on its CPUs in inverse proportion to their number.
func loadOf(u unit, seats []job.Seat) (load float64) {
	cpus := topo.IDs(u)
	for _, seat := range seats {
		if seat.CPUs.Overlaps(cpus) {
			load += 1 / float64(seat.CPUs.Len())
		}
	}
	return load
}

// room counts threads where the slots do.
func (t *target) room() int {
	if t.Limited && t.slots <= len(t.machine.CPUs) && t.machine.slots == len(t.machine.units) {
		return max(t.slots, t.machine.slots)
	}
	return t.machine.slots
}

// overfull reports whether this launch and others have more ranks on a node than it has cores.
func (t *target) overfull() bool {
	if t.taken == 0 {
		return false
	}
	others := len(t.neighbours())
	return others > 0 && t.taken+others > t.room()
}

func (t *target) overfullWarning(unitName string) string {
	const form = "with your other launches, %d ranks share %s on %s; `tutti pool` would queue them " +
		"(--oversubscribe hides this)"
	return fmt.Sprintf(form, t.taken+len(t.neighbours()), wording.Count(t.room(), unitName), t.Name)
}
