package queue

import (
	"maps"
	"slices"

	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
)

// A script is a job of one rank that submits launches of its own. These rules keep scripts from blocking each other:
//
//  1. A script holds nothing while any of its launches waits or runs. So whatever a launch waits for is held by a job
//     that itself waits for nothing.
//  2. Launches go before all jobs that have not started, and no node is held against them for one of those.
//  3. A node has at most as many scripts as cores, however many of them lend theirs.
//  4. After its last launch, a script takes the first room on its node, before any job that waits. Meanwhile it shares
//     its old cores. GPUs, memory and whole nodes cannot be shared, so a script that has those is blocked instead.
type scripts struct {
	byID map[int]*script
	// owners maps each launch that waits or runs to its script.
	owners map[int]*script
	// onNode counts the scripts of each node, and full holds the nodes that may have no more.
	onNode map[int]int
	full   topo.Set
	// owed lists the scripts that wait for room after their last launch, the oldest first.
	owed    []*script
	changed map[int]bool
}

func newScripts() scripts {
	return scripts{
		byID: map[int]*script{}, owners: map[int]*script{}, onNode: map[int]int{}, changed: map[int]bool{},
	}
}

type script struct {
	id     int
	demand leasing.Demand
	need   need
	// part is what it holds, or has held last.
	part     leasing.Part
	launches map[int]bool
}

func (c *script) canShare() bool { return c.need.GPUs == 0 && c.need.Memory == 0 && !c.need.Whole }

// Standing is the state of a script that runs.
type Standing struct {
	ID int
	// CPUs are those on which its own processes belong.
	CPUs topo.Set
	// Ranks and Cores are what it and its launches hold now.
	Ranks, Cores int
	// Blocked means that it must not go on after its last launch.
	Blocked bool
	// Stalled means that it only waits for other jobs: it is blocked, or it has launches of which none runs.
	Stalled bool
}

// enqueue puts a script's launch behind those of other scripts only, and takes that script's lease back.
func (s *Scheduler) enqueue(w *waiter) {
	owner := s.scripts.byID[w.demand.Of]
	switch {
	case owner == nil && w.demand.Urgent:
		s.insertBefore(w, func(other *waiter) bool { return other.demand.Of == 0 && !other.demand.Urgent })
		return
	case owner == nil:
		s.queue = append(s.queue, w)
		return
	}

	s.insertBefore(w, func(other *waiter) bool { return other.demand.Of == 0 })
	owner.launches[w.id], s.scripts.owners[w.id], s.scripts.changed[owner.id] = true, owner, true
	s.scripts.forgive(owner)
	s.giveBack(owner.id)
}

// insertBefore puts a job before the first that yields to it, or else last.
func (s *Scheduler) insertBefore(w *waiter, yields func(*waiter) bool) {
	position := slices.IndexFunc(s.queue, yields)
	if position < 0 {
		position = len(s.queue)
	}
	s.queue = slices.Insert(s.queue, position, w)
}

func (all *scripts) forgive(c *script) {
	all.owed = slices.DeleteFunc(all.owed, func(other *script) bool { return other == c })
}

// closedTo returns the nodes on which a job may not start now, whatever is free there.
func (all *scripts) closedTo(w *waiter) topo.Set {
	if w.demand.Script {
		return all.full
	}
	return nil
}

// noteStart takes any job that has left the queue with a lease.
func (s *Scheduler) noteStart(w *waiter, lease leasing.Lease) {
	all := &s.scripts
	if owner := all.owners[w.id]; owner != nil {
		all.changed[owner.id] = true
	}
	if !w.demand.Script {
		return
	}

	part := lease.Parts[0][0]
	all.byID[w.id] = &script{id: w.id, demand: w.demand, need: w.needs[0], part: part, launches: map[int]bool{}}
	all.changed[w.id] = true
	all.onNode[part.Node]++
	if all.onNode[part.Node] == len(s.now.nodes[part.Node].cores) {
		all.full.Add(part.Node)
	}
}

// noteEnd takes any job that has been released. A script may end before its launches are gone.
func (all *scripts) noteEnd(id int) {
	if ended := all.byID[id]; ended != nil {
		delete(all.byID, id)
		delete(all.changed, id)
		all.forgive(ended)
		all.onNode[ended.part.Node]--
		all.full = all.full.Minus(topo.SetOf(ended.part.Node))
		for launch := range ended.launches {
			delete(all.owners, launch)
		}
	}

	if owner := all.owners[id]; owner != nil {
		delete(all.owners, id)
		delete(owner.launches, id)
		all.changed[owner.id] = true
		if len(owner.launches) == 0 {
			all.owed = append(all.owed, owner)
		}
	}
}

// repay gives the scripts that are owed a lease one, where there is room.
func (s *Scheduler) repay() {
	s.scripts.owed = slices.DeleteFunc(s.scripts.owed, s.retake)
}

// retake insists on the script's own GPUs, since its processes have been told of those.
func (s *Scheduler) retake(c *script) bool {
	node := s.now.nodes[c.part.Node]
	var gpus []int
	for position, gpu := range node.gpus {
		if c.part.GPUs.Has(gpu.Index) && !c.need.Whole {
			gpus = append(gpus, position)
		}
	}
	if slices.ContainsFunc(gpus, func(position int) bool { return node.gpuTaken[position] }) {
		return false
	}

	again := c.need
	again.Ranks, again.hosts = c.part.Ranks, []host{{c.part.Node, c.part.Ranks}}
	again.GPUs, again.seesSpareGPUs = 0, false
	parts := s.now.take([]need{again}, scope{})
	if parts == nil {
		return false
	}
	for _, position := range gpus {
		s.now.takeGPU(c.part.Node, position)
	}

	parts[0][0].GPUs = c.part.GPUs
	c.part, s.scripts.changed[c.id] = parts[0][0], true
	s.record(leasing.Lease{ID: c.id, Parts: parts}, c.demand)
	return true
}

// Standings returns those of the scripts that have changed since the last call. It follows Start.
func (s *Scheduler) Standings() (standings []Standing) {
	for _, id := range slices.Sorted(maps.Keys(s.scripts.changed)) {
		standings = append(standings, s.standingOf(s.scripts.byID[id]))
	}
	clear(s.scripts.changed)
	return standings
}

func (s *Scheduler) standingOf(c *script) Standing {
	standing := Standing{ID: c.id, CPUs: c.part.CPUs}
	for _, id := range slices.AppendSeq([]int{c.id}, maps.Keys(c.launches)) {
		for _, part := range slices.Concat(s.leases[id].Parts...) {
			standing.Ranks += part.Ranks
			standing.Cores += part.Cores
		}
	}

	holdsNothing := standing.Cores == 0
	standing.Blocked = holdsNothing && len(c.launches) == 0 && !c.canShare()
	standing.Stalled = standing.Blocked || holdsNothing && len(c.launches) > 0
	return standing
}
