package place

import (
	"fmt"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// followRankfile places each rank by its line. A program without a count takes the remaining lines.
func (p *planner) followRankfile() ([]pick, error) {
	var picks []pick
	for app, a := range p.spec.Apps {
		count := a.Count
		if count == 0 {
			count = max(1, len(p.Rankfile)-len(picks))
		}
		if len(picks)+count > len(p.Rankfile) {
			return nil, job.Errorf("the rankfile has no line for rank %d", len(p.Rankfile))
		}
		for range count {
			t, err := p.seatLine(p.Rankfile[len(picks)])
			if err != nil {
				return nil, fmt.Errorf("rank %d of the rankfile: %w", len(picks), err)
			}
			picks = append(picks, pick{app: int32(app), node: int32(t.index), spot: int32(t.taken - 1)})
		}
	}
	return picks, nil
}

func (p *planner) seatLine(line job.RankLine) (*target, error) {
	t, err := p.find(line.Host)
	switch {
	case line.Host == "" && line.Node < len(p.nodes):
		t = p.nodes[line.Node]
	case line.Host == "":
		return nil, job.Errorf("there is no +n%d among %s", line.Node, wording.Count(len(p.nodes), "host"))
	case err != nil:
		return nil, err
	}
	if o := p.offer(t, t.slots, p.capacity(t.machine, false)); o.most == 0 {
		return nil, onHost(t.Name, p.refusal([]*offer{o}, 1, 0))
	}
	if t.machine.unknown {
		t.taken++
		return t, nil
	}

	var cpus topo.Set
	for _, slot := range line.Slots {
		more, err := p.cpusOfSlot(t.machine, slot)
		if err != nil {
			return nil, onHost(t.Name, err)
		}
		cpus = cpus.Union(more)
	}
	seat := spot{cpus: cpus, bound: true}
	if p.HostsOnly {
		seat = p.unboundSpot(t.machine)
	}

	t.taken++
	if t.seating == nil {
		t.seating = &seating{}
	}
	t.seating.spots, t.seating.crowded = append(t.seating.spots, seat), t.taken > t.machine.slots
	return t, nil
}

func (p *planner) cpusOfSlot(m *machine, slot job.Slot) (topo.Set, error) {
	units := m.units
	if slot.Package != topo.Absent {
		packages := m.objects(topo.Package, 1)
		if slot.Package >= len(packages) {
			return nil, job.Errorf("there is no package %d: tutti may use %d, numbered from 0", slot.Package, len(packages))
		}
		units = m.Restrict(packages[slot.Package].cpus).Objects(p.unitLevel())
	}
	if len(slot.Cores) == 0 {
		return cpusOf(units), nil
	}
	var cpus topo.Set
	for core := range slot.Cores.All() {
		if core >= len(units) {
			return nil, job.Errorf("there is no %s %d: tutti may use %d, numbered from 0", p.unitName(), core, len(units))
		}
		cpus = cpus.Union(topo.IDs(units[core]))
	}
	return cpus, nil
}

// dealInTurns follows the order of the user's list of hosts, or returns nil. The programs need at least some ranks.
func (p *planner) dealInTurns(least int) ([]pick, error) {
	byChoice := len(p.Turns) > 0 && p.leavesDealing(p.spec.Apps) && !p.choosesNodes()
	if !byChoice && !p.Sequential {
		return nil, nil
	}
	round, err := p.oneRound()
	if err != nil {
		return nil, err
	}
	if p.Sequential && least > len(round) {
		return nil, job.Errorf("--map-by seq: %d ranks are more than the %d that the hosts list", least, len(round)).
			Advise("give each rank a line in the host file")
	}

	order := make([]int, max(least, len(round)))
	for rank := range order {
		order[rank] = round[rank%len(round)]
	}
	offers := make([]*offer, len(p.nodes))
	for i, t := range p.nodes {
		offers[i] = p.offer(t, t.slots, p.capacity(t.machine, false))
		offers[i].free = offers[i].most
	}

	picks := pickInOrder(order, countsWithin(p.spec.Apps, len(order)), offers)
	if picks == nil && p.Sequential {
		return nil, job.Errorf("--map-by seq: a host is listed more often than it has room for").
			Advise("list it less often, or add --oversubscribe")
	}
	return picks, nil
}

// oneRound gives the node of each rank, from the list's start to its end.
func (p *planner) oneRound() (round []int, err error) {
	for _, turn := range p.Turns {
		t, err := p.find(turn.Host)
		if err != nil {
			return nil, err
		}
		if len(round)+turn.Ranks > job.MaxRanks {
			return nil, tooMany(len(round) + turn.Ranks)
		}
		for range turn.Ranks {
			round = append(round, t.index)
		}
	}

	switch {
	case round != nil:
		return round, nil
	case p.order != nil:
		return p.order, nil
	}
	for _, t := range p.nodes {
		if !t.Spare {
			round = append(round, t.index)
		}
	}
	return round, nil
}
