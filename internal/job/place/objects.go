package place

import (
	"cmp"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// board tracks which units of a machine are still free. Each bound rank uses up PE of them, or one,
// however much it is bound to.
type board struct {
	*machine
	used     []bool
	packages []object
}

func (b *board) free(o object) []int {
	return slices.DeleteFunc(slices.Clone(o.units), func(u int) bool { return b.used[u] })
}

// inLeastUsed keeps those of some free units that lie in the bound object with the fewest ranks.
func (b *board) inLeastUsed(free []int) []int {
	kept, fewest := free, len(b.units)
	for _, o := range b.bound {
		unused := b.free(o)
		ranks := len(o.units) - len(unused)
		unused = slices.DeleteFunc(unused, func(u int) bool { return !slices.Contains(free, u) })
		if len(unused) > 0 && ranks < fewest {
			kept, fewest = unused, ranks
		}
	}
	return kept
}

// seatOnObjects tries the least used units first, and then all.
func (p *planner) seatOnObjects(m *machine, s *seating, running, avoided []job.Seat) error {
	if len(avoided) > 0 {
		quiet := cpusOf(quietest(m.units, avoided, len(s.spots)*max(p.Map.PE, 1)))
		trial := &seating{spots: slices.Clone(s.spots), crowded: s.crowded}
		err := p.dealOverObjects(m, trial, running, quiet)
		if err == nil && trial.crowded == s.crowded {
			*s = *trial
			return nil
		}
	}
	return p.dealOverObjects(m, s, running, m.all)
}

// bindNearGPUs deals each neighbourhood's ranks over its own objects. If one is too small, all stay where they are.
func (p *planner) bindNearGPUs(m *machine, s *seating, running, avoided []job.Seat) {
	spots := slices.Clone(s.spots)
	for _, area := range s.neighbourhoods(m) {
		slices.Sort(area.ranks)
		near := &seating{}
		for _, rank := range area.ranks {
			near.spots = append(near.spots, spots[rank])
		}

		units := slices.DeleteFunc(slices.Clone(m.units), func(u unit) bool { return !area.cpus.Has(u[0].ID) })
		quiet := cpusOf(quietest(units, avoided, len(area.ranks)*max(p.Map.PE, 1)))
		err := p.dealOverObjects(m, near, running, quiet)
		if err != nil || near.crowded {
			return
		}

		for i, rank := range area.ranks {
			spots[rank] = near.spots[i]
		}
	}
	s.spots = spots
}

// dealOverObjects deals the ranks round the mapped objects, and binds them, using up only the units within some CPUs.
func (p *planner) dealOverObjects(m *machine, s *seating, running []job.Seat, within topo.Set) error {
	b := &board{machine: m, used: make([]bool, len(m.units)), packages: m.objects(topo.Package, 1)}
	for u, members := range m.units {
		b.used[u] = !within.Has(members[0].ID)
	}
	binding := p.Bind.Kind == job.BindObject && (p.firm && len(running) == 0 || !s.crowded)
	need, next := max(p.Map.PE, 1), 0
	for _, seat := range running {
		held := slices.DeleteFunc(b.free(m.whole()), func(u int) bool { return !seat.CPUs.Has(m.units[u][0].ID) })
		for _, u := range held[:min(need, len(held))] {
			b.used[u] = true
		}
	}
	for i := range s.spots {
		if p.Map.Per > 0 {
			next = i / p.Map.Per % len(m.mapped)
		}
		if binding {
			found := p.objectWithRoom(b, next, need)
			if found < 0 && (p.Bind.Overload || !p.firm) {
				s.crowded = s.crowded || p.Map.Per == 0
				for _, u := range p.reusable(m, next) {
					b.used[u] = false
				}
				found = p.objectWithRoom(b, next, need)
			}
			if found < 0 {
				return job.Errorf("cannot bind %s to %s each within a %v", wording.Count(len(s.spots), "rank"), wording.Count(need, p.unitName()), p.Map.Level).
					Advise("ask for less, or map by a larger object")
			}
			next, s.spots[i].cpus, s.spots[i].bound = found, p.bind(b, m.mapped[found], need), true
		}
		s.spots[i].object, next = next, (next+1)%len(m.mapped)
	}
	return nil
}

// objectWithRoom searches from one object onwards. A ppr pattern leaves no choice.
func (p *planner) objectWithRoom(b *board, from, need int) int {
	for step := range b.mapped {
		if i := (from + step) % len(b.mapped); len(b.free(b.mapped[i])) >= need {
			return i
		}
		if p.Map.Per > 0 {
			break
		}
	}
	return -1
}

// reusable returns the units that overloading starts on again.
func (p *planner) reusable(m *machine, current int) []int {
	if p.Map.Per > 0 {
		return m.mapped[current].units
	}
	return m.whole().units
}

// bind takes units of a mapped object that has room, and returns the rank's CPUs.
func (p *planner) bind(b *board, home object, need int) topo.Set {
	units := b.free(home)
	if p.Balance && need == 1 && len(b.bound) < len(b.units) {
		units = b.inLeastUsed(units)
	}
	if need > 1 && p.Map.Kind != job.ByObject {
		// The last cores of a package are skipped while another has room, so that no rank straddles two.
		if i := slices.IndexFunc(b.packages, func(o object) bool { return len(b.free(o)) >= need }); i >= 0 {
			units = b.free(b.packages[i])
		}
	}
	var cpus topo.Set
	for _, u := range units[:need] {
		b.used[u], cpus = true, cpus.Union(topo.IDs(b.units[u]))
	}
	if i := slices.IndexFunc(b.bound, func(o object) bool { return o.cpus.Overlaps(cpus) }); need == 1 && i >= 0 {
		return b.bound[i].cpus
	}
	return cpus
}

// number puts the picks in the order of their ranks. Each App's ranks are consecutive.
func (p *planner) number(picks []pick) {
	type home struct{ app, node, object int32 }
	earlier := map[home]int32{}
	for i := range picks {
		r := &picks[i]
		object := int32(p.nodes[r.node].seating.spots[r.spot].object)
		switch p.Rank {
		case job.RankByNode:
			r.key = [3]int32{r.spot, r.order}
		case job.RankByFill:
			r.key = [3]int32{r.round, r.order, object}
		case job.RankBySpan:
			r.key = [3]int32{earlier[home{r.app, r.node, object}], r.order, object}
			earlier[home{r.app, r.node, object}]++
		default:
			r.key = [3]int32{r.round, r.order}
		}
	}
	order := func(a, b pick) int {
		if a.key != b.key && a.app == b.app {
			return slices.Compare(a.key[:], b.key[:])
		}
		return cmp.Or(cmp.Compare(a.app, b.app), cmp.Compare(a.spot, b.spot))
	}
	slices.SortFunc(picks, order)
}
