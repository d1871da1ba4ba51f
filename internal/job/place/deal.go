package place

import (
	"cmp"
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// pick is a rank before it has its number.
type pick struct {
	app, node int32
	// order is the place of its node in its App's own list of hosts.
	order int32
	// spot is its place in the order in which the node was dealt ranks.
	spot int32
	// round counts how often dealing had started again from the first node.
	round int32
	// key orders the ranks of an App.
	key [3]int32
}

// offer is what one node can do for one App.
type offer struct {
	*target
	// free is the ranks that fit within its slots, and most those that it can take at all.
	free, most int
	// unused is the part of free that other launches leave.
	unused int
	// turn is how many it gets before the next node has its turn.
	turn  int
	given int
	order int
	// fullMemory means that its memory is what limits most.
	fullMemory bool
}

// deal may stop early once it has given ranks to an unknown node.
func (p *planner) deal() ([]pick, error) {
	stated, open := 0, 0
	for _, app := range p.spec.Apps {
		if stated += app.Count; app.Count == 0 {
			open++
		}
	}
	if stated > job.MaxRanks {
		return nil, tooMany(stated)
	}
	picks, err := p.dealInTurns(stated + open)
	if picks != nil || err != nil {
		return picks, err
	}
	picks = p.dealInOrder()
	if picks != nil {
		return picks, nil
	}

	for index, app := range p.spec.Apps {
		offers, err := p.offers(app, true)
		if err != nil {
			return nil, err
		}
		count := app.Count
		stated -= count
		fillsAll := count == 0 && (p.patterned() || !p.Single)
		if fillsAll && claimUnknown(offers) {
			return nil, nil
		}
		if count == 0 {
			count = p.defaultCount(offers, app, stated, open)
			open--
		}
		if total(offers, func(o *offer) int { return o.most }) < count {
			offers, _ = p.offers(app, false)
		}
		if len(picks)+count > job.MaxRanks {
			return nil, tooMany(len(picks) + count)
		}
		if total(offers, func(o *offer) int { return o.most }) < count {
			return nil, p.refusal(offers, count, p.ranksBeside(index))
		}
		if p.choosesNodes() {
			leastUsedFirst(offers)
		}
		picks = p.dealApp(slices.Grow(picks, count), index, count, offers)
	}
	return picks, nil
}

// dealInOrder follows the scheduler, or returns nil.
func (p *planner) dealInOrder() []pick {
	counts := countsWithin(p.spec.Apps, len(p.order))
	if counts == nil || !p.leavesDealing(p.spec.Apps) || p.choosesNodes() {
		return nil
	}
	offers, err := p.offers(job.App{}, true)
	if err != nil || len(offers) < len(p.nodes) {
		return nil
	}
	return pickInOrder(p.order, counts, offers)
}

func tooMany(n int) error {
	return job.Errorf("%d ranks are more than the limit of %d", n, job.MaxRanks)
}

func total(offers []*offer, of func(*offer) int) int {
	sum := 0
	for _, o := range offers {
		sum += of(o)
	}
	return sum
}

// defaultCount fills the slots. Programs without a count divide what the later ones leave.
func (p *planner) defaultCount(offers []*offer, app job.App, statedLater, open int) int {
	free := total(offers, func(o *offer) int { return o.free })
	switch {
	case p.PerDevice != 0 && len(app.Hosts) > 0: // Each node of torchrun's may have a program of its own.
		return max(1, free)
	case p.patterned():
		return max(1, (total(offers, func(o *offer) int { return max(0, o.turn-o.taken) })-statedLater+open-1)/open)
	case p.Single:
		return 1
	case len(app.Hosts) > 0:
		return max(1, free)
	}
	return max(1, (free-statedLater+open-1)/open)
}

func (p *planner) offers(app job.App, tidy bool) ([]*offer, error) {
	var offers []*offer
	capacities := map[*machine]int{}
	add := func(t *target, slots int) {
		if _, known := capacities[t.machine]; !known {
			capacities[t.machine] = p.capacity(t.machine, tidy)
		}
		if !p.Map.NoLocal || !t.Local {
			offers = append(offers, p.offer(t, slots, capacities[t.machine]))
		}
	}
	seen := map[*target]bool{}
	for _, host := range app.Hosts {
		switch t, err := p.find(host.Name); {
		case err != nil:
			return nil, err
		case seen[t]:
		case host.Slots == 0:
			seen[t] = true
			add(t, t.slots)
		default:
			seen[t] = true
			add(t, host.Slots)
		}
	}
	for _, t := range p.nodes {
		if len(app.Hosts) == 0 && !t.Spare {
			add(t, t.slots)
		}
	}
	if len(offers) == 0 {
		return nil, job.Errorf("no host is left once this one is left out").Advise("name other hosts, or drop nolocal")
	}
	return offers, p.checkDevices(offers)
}

func (p *planner) offer(t *target, slots, capacity int) *offer {
	used := t.taken + len(t.Running)
	o := &offer{target: t, turn: slots, most: min(capacity-t.taken, job.MaxLocalRanks-used)}
	if !p.Oversubscribe {
		o.most = min(o.most, p.limit(t)-used)
	}
	if t.Max > 0 {
		o.most = min(o.most, t.Max-used)
	}
	o.free = min(slots, t.slots-used, p.natural(t.machine)-t.taken)
	if p.patterned() {
		o.turn = cmp.Or(p.ranksOn(t.machine), p.Map.Per*p.spread(t.machine))
		if o.free = o.turn - t.taken; !p.Wrap {
			o.most = min(o.most, o.free)
		}
	}
	if p.dealsByGPUs {
		o.most = min(o.most, p.gpus.room(t)-t.taken)
	}
	if p.dealsByGPUs && p.patterned() && p.gpus.room(t) < o.turn { // a node gets the whole pattern, or nothing
		o.most = 0
	}
	if room := roomInMemory(t, p.MemoryPerRank); room < o.most {
		o.most, o.fullMemory = room, true
	}
	o.most = max(o.most, 0)
	o.free = max(min(o.free, o.most), 0)
	o.unused = max(min(o.free, t.slots-used-t.Others), 0)
	return o
}

// limit is how many ranks a node takes without --oversubscribe.
func (p *planner) limit(t *target) int {
	switch {
	case p.Strict, t.Part != nil:
		return t.slots
	case !t.Limited, t.Repeats:
		return job.MaxLocalRanks
	case p.Wrap: // the ranks of a second round may fill the CPUs of the scheduler's tasks
		return max(t.slots, t.CPUs)
	}
	return t.slots
}

// dealApp fills the free slots, and then deals what is left beyond them. The offers can take it all.
func (p *planner) dealApp(picks []pick, app, count int, offers []*offer) []pick {
	for i, o := range offers {
		o.order = i
	}
	round := int32(0)
	give := func(o *offer, n int) {
		for range min(n, count) {
			picks = append(picks, pick{app: int32(app), node: int32(o.index), order: int32(o.order), spot: int32(o.taken), round: round})
			o.taken, o.given, count = o.taken+1, o.given+1, count-1
			p.cursor = o.index + 1
		}
	}
	cyclic := p.Map.Per == 0 && (p.Map.Kind == job.ByNode || p.Map.Span)
	// A spawned job begins with the first of its hosts, which may be one that it has added.
	beginsSpawn := app == 0 && slices.ContainsFunc(p.nodes, func(t *target) bool { return len(t.Running) > 0 })
	start := slices.IndexFunc(offers, func(o *offer) bool { return o.index == p.cursor })
	if cyclic && p.Map.Kind == job.ByNode && start > 0 && !p.choosesNodes() && !beginsSpawn {
		offers = slices.Concat(offers[start:], offers[:start])
	}
	for _, o := range offers {
		if cyclic && p.Map.Kind == job.ByNode && p.Oversubscribe && !p.patterned() {
			o.free = o.most // Open MPI then takes no notice of slots
		}
	}
	fill := func(limit func(*offer) int) {
		for active := slices.Clone(offers); count > 0 && len(active) > 0; {
			for _, o := range active {
				if step := limit(o) - o.given; cyclic {
					give(o, min(step, p.spread(o.machine)))
				} else {
					give(o, step)
				}
			}
			active = slices.DeleteFunc(active, func(o *offer) bool { return o.given >= limit(o) })
		}
	}
	if p.choosesNodes() && !p.patterned() {
		fill(func(o *offer) int { return o.unused })
	}
	fill(func(o *offer) int { return o.free })
	// Open MPI spreads the excess evenly and keeps each node's ranks together. Hydra, which needs no flag, goes round again.
	even := cyclic || p.Oversubscribe && !p.Wrap
	for ; count > 0; offers = slices.DeleteFunc(offers, func(o *offer) bool { return o.given == o.most }) {
		if !even {
			round++
		}
		lap := slices.MinFunc(offers, func(a, b *offer) int { return a.laps() - b.laps() }).laps()
		for _, o := range offers {
			switch {
			case even:
				give(o, min(1, o.most-o.given))
			case !p.Wrap:
				give(o, min(o.turn, o.most-o.given))
			case o.laps() == lap: // a program goes on where the one before it stopped
				give(o, min((lap+1)*max(o.turn, 1)-o.taken, o.most-o.given))
			}
		}
	}
	return picks
}

// laps is how many whole turns a node has had, from all programs.
func (o *offer) laps() int { return o.taken / max(o.turn, 1) }

// ranksBeside counts the ranks of later programs that want the same hosts as one.
func (p *planner) ranksBeside(app int) (ranks int) {
	for _, later := range p.spec.Apps[app+1:] {
		if slices.Equal(later.Hosts, p.spec.Apps[app].Hosts) {
			ranks += max(later.Count, 1)
		}
	}
	return ranks
}

// refusal names the limit that a count runs into. later is the ranks that would follow on the same nodes.
func (p *planner) refusal(offers []*offer, count, later int) error {
	ranks := wording.Count(count, "rank")
	bindable := total(offers, func(o *offer) int { return min(p.capacity(o.machine, false)-o.taken, job.MaxLocalRanks) })
	gpus := total(offers, func(o *offer) int { return len(o.machine.GPUs) })
	full := slices.IndexFunc(offers, func(o *offer) bool { return o.fullMemory })
	switch {
	case count > len(offers)*job.MaxLocalRanks:
		return job.Errorf("%s on %s: the limit is %d on each", ranks, wording.Count(len(offers), "node"), job.MaxLocalRanks)
	case full >= 0:
		return tooLittleMemory(offers, offers[full], count+later, p.MemoryPerRank)
	case bindable < count && p.GPUsPerRank > 0 && gpus == 0:
		return job.Errorf("--gpus-per-rank: the job has no GPU").Advise("ask the scheduler for some, and check CUDA_VISIBLE_DEVICES")
	case bindable < count && p.GPUsPerRank > 0 && !p.Oversubscribe && total(offers, func(o *offer) int { return len(o.machine.GPUs) / p.GPUsPerRank }) < count:
		return job.Errorf("%s on %s", p.gpusDoNotFit(count), wording.Count(gpus, "GPU")).
			Advise("ask for fewer, or add --oversubscribe to share GPUs")
	case bindable < count:
		each := fmt.Sprintf("%s each", wording.Count(max(p.Map.PE, p.Share.Size, 1), p.unitName()))
		if p.Map.Kind == job.ByObject && p.Map.PE > 1 {
			each += " within a " + p.Map.Level.String()
		}
		return job.Errorf("cannot bind %s to %s: there is room for %d", ranks, each, max(bindable, 0)).
			Advise("%s", p.bindingAdvice(offers))
	case p.patterned() && !p.Wrap && total(offers, func(o *offer) int { return o.turn - o.taken }) < count:
		room := total(offers, func(o *offer) int { return max(0, o.turn-o.taken) })
		return job.Errorf("%s a pattern that holds %d", DoNotFit(ranks, count), room).
			Advise("%s", p.patternAdvice(count, len(offers)))
	case p.Oversubscribe:
		return job.Errorf("%s in the hosts' max_slots", DoNotFit(ranks, count))
	}
	return tooFewSlots(offers, count+later)
}

// tooFewSlots counts the job's earlier ranks too, since the user asked for them all at once.
func tooFewSlots(offers []*offer, count int) error {
	earlier := total(offers, func(o *offer) int { return o.taken })
	count += earlier
	free := wording.Count(earlier+total(offers, func(o *offer) int { return o.most }), "slot")
	if slices.ContainsFunc(offers, func(o *offer) bool { return len(o.Running) > 0 }) {
		free = "the " + free + " left"
	}

	failure := job.Errorf("%s in %s", DoNotFit(wording.Count(count, "rank"), count), free)
	failure.Cause = job.CauseNoSlots
	return failure.Advise("ask for fewer, or add --oversubscribe")
}

// DoNotFit says that of some ranks, of which there are count.
func DoNotFit(ranks string, count int) string {
	if count == 1 {
		return ranks + " does not fit"
	}
	return ranks + " do not fit"
}

func (p *planner) gpusDoNotFit(count int) string {
	ranks := wording.Count(count, "rank") + " of " + wording.Count(p.GPUsPerRank, "GPU")
	if count > 1 {
		ranks += " each"
	}
	return DoNotFit(ranks, count)
}

// bindingAdvice offers threads only where there are some that do not count yet.
func (p *planner) bindingAdvice(offers []*offer) string {
	hasThreads := func(o *offer) bool { return len(o.machine.CPUs) > len(o.machine.units) }
	if !p.Threads && slices.ContainsFunc(offers, hasThreads) {
		return "ask for less, or use --use-hwthread-cpus or --bind-to core:overload-allowed"
	}
	return "ask for less, or use --bind-to core:overload-allowed"
}

func (p *planner) patternAdvice(count, nodes int) string {
	if p.PerNode == 0 || p.Map.Per > 0 {
		return "raise the count after ppr, or name more hosts"
	}
	const form = "-N and -ppn count the ranks on each node, not the nodes; %s on %s need -N %d"
	return fmt.Sprintf(form, wording.Count(count, "rank"), wording.Count(nodes, "node"), (count+nodes-1)/nodes)
}

// choosesNodes reports whether other launches bear on where a job goes. One that fills the slots has no choice.
func (p *planner) choosesNodes() bool {
	counted := p.Single || !slices.ContainsFunc(p.spec.Apps, func(app job.App) bool { return app.Count == 0 })
	return counted && p.avoidsOthers() && slices.ContainsFunc(p.nodes, func(t *target) bool { return t.Others > 0 })
}
