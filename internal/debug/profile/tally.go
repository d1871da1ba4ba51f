package profile

import (
	"math"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

const (
	// leastLoss is the time below which nothing is worth a line.
	leastLoss = 0.5
	// leastSamples are needed to tell anything of a rank's stack.
	leastSamples = 8
)

// Node is the one whose ranks a Tally counts.
type Node struct {
	Index int
	// Recorded keeps what only a report needs: each rank's share, and the timeline.
	Recorded bool
	// Cores counts those that a scheduler has allocated, and CPUs are theirs. It is 0 without one.
	Cores int
	CPUs  topo.Set
}

// Seat is a rank's place.
type Seat struct {
	Proc job.Proc
	// Size is that of its job.
	Size int
	// Cores counts those that its user has asked for it, or is 0.
	Cores int
	// Elsewhere means that its program is not among its processes, so that their counters say nothing.
	Elsewhere bool
}

// Window is what the node's counters have added up within the Seconds before At.
type Window struct {
	At, Seconds float64
	Ranks       []Usage
	// BusyCPUs gives the time that any process has had of each CPU, by its number.
	BusyCPUs map[int]float64
}

func (w Window) busyOn(cpus topo.Set) (seconds float64) {
	for cpu := range cpus.All() {
		seconds += w.BusyCPUs[cpu]
	}
	return seconds
}

// Tally reduces the samples of one node. Its size depends only on the number of ranks that run.
type Tally struct {
	node   Node
	ranks  map[job.Proc]*rank
	digest Digest
	// seconds is the length of all windows, and busy the time that any process has had of the allocated CPUs.
	seconds, busy float64
	// used and asked count the cores that its ranks have used, and had asked for.
	used, asked levels
}

// NewTally returns one with no rank.
func NewTally(node Node) *Tally {
	return &Tally{node: node, ranks: map[job.Proc]*rank{}, used: levels{}, asked: levels{}}
}

// Admit comes before all else about a rank.
func (t *Tally) Admit(seat Seat) {
	t.ranks[seat.Proc] = &rank{Seat: seat}
	if seat.Proc.Job == job.First {
		t.digest.Timeline.Size = seat.Size
	}
	if seat.Elsewhere { // It may use any of the allocated cores unseen.
		t.node.Cores = 0
	}
}

// AddSample takes one of a rank.
func (t *Tally) AddSample(proc job.Proc, s Sample) {
	t.ranks[proc].addSample(s)
	if !s.Unwound {
		return
	}

	cell := Cell{Unwound: float32(s.Seconds)}
	if s.InMPI {
		cell.InMPI = cell.Unwound
	}
	t.record(proc, s.At, s.Seconds, cell)
}

func (t *Tally) record(proc job.Proc, at, seconds float64, cell Cell) {
	if t.node.Recorded && proc.Job == job.First {
		t.digest.Timeline.add(proc.Rank, at, seconds, cell)
	}
}

// AddWindow takes the counters of all ranks that run.
func (t *Tally) AddWindow(w Window) {
	used, asked := 0, 0
	var active float64 // A suspended job's time does not count.
	for _, u := range w.Ranks {
		r := t.ranks[u.Proc]
		r.addUsage(w, u)
		cell := Cell{Seconds: float32(w.Seconds), CPU: float32(u.CPU), Memory: float32(float64(u.RSS) * w.Seconds)}
		t.record(u.Proc, w.At, w.Seconds, cell)

		if u.CPU > 0 {
			active = w.Seconds
		}
		asked += r.Cores
		if u.Uncounted {
			used += u.CPUs.Len()
		} else {
			used += max(min(u.Busy, u.CPUs.Len()), 1)
		}
	}

	t.used[used] += active
	t.asked[asked] += active
	t.seconds, t.busy = t.seconds+w.Seconds, t.busy+w.busyOn(t.node.CPUs)
	for _, g := range groupsOf(w.Ranks) {
		t.addContention(w, g)
	}
}

// group is ranks that compete for some CPUs.
type group struct {
	cpus  topo.Set
	ranks []Usage
}

func groupsOf(ranks []Usage) (groups []group) {
	for _, u := range ranks {
		joined := group{u.CPUs, []Usage{u}}
		groups = slices.DeleteFunc(groups, func(g group) bool {
			overlaps := g.cpus.Overlaps(u.CPUs)
			if overlaps {
				joined = group{joined.cpus.Union(g.cpus), append(g.ranks, joined.ranks...)}
			}
			return overlaps
		})
		groups = append(groups, joined)
	}
	return groups
}

// addContention goes by the time for which threads have wanted a CPU, which other load does not change.
func (t *Tally) addContention(w Window, g group) {
	var busy int
	var demand, had float64
	for _, u := range g.ranks {
		busy, demand, had = busy+u.Busy, demand+u.Demand, had+u.CPU
	}

	// The kernel counts a wait only when it ends, so a window may show more than it can hold.
	demand = min(demand, float64(busy)*w.Seconds)
	capacity := float64(g.cpus.Len()) * w.Seconds
	wanted := min(demand, capacity)
	// A quota also makes threads wait, but leaves the CPUs idle.
	taken := max(min(wanted, w.busyOn(g.cpus))-had, 0)

	for _, u := range g.ranks {
		r := t.ranks[u.Proc]
		r.taken += min(w.Seconds*ratio(taken, wanted), u.Delay)
		if demand > capacity {
			r.crowded += w.Seconds * (1 - capacity/demand)
		}
		if demand > capacity && busy > r.crowd {
			r.crowd, r.crowdCPUs = busy, g.cpus.Len()
		}
	}
}

// Live is false until a window has had the rank.
func (t *Tally) Live(proc job.Proc) (Live, bool) {
	r := t.ranks[proc]
	if r == nil || len(r.recent) == 0 {
		return Live{}, false
	}
	return r.recent.live(), true
}

// Miss notes a rank of which something cannot be measured, before its job's End. The reason completes "since".
func (t *Tally) Miss(proc job.Proc, reason string) {
	// The few stacks that were read are those of its sleeps, and so would give a wrong share.
	r := t.ranks[proc]
	if r != nil {
		r.unwound, r.inMPI = 0, 0
	}

	t.digest.addCause(Missing, Cause{Ranks: 1, Proc: proc, Node: t.node.Index, Reason: reason})
}

// End forgets the ranks of a job, and keeps their sums. It returns the one that has worked the most.
func (t *Tally) End(id job.ID) (busiest job.Proc, found bool) {
	var balance Balance
	slow := SlowestNode{Node: t.node.Index, Least: math.Inf(1)}
	for proc, r := range t.ranks {
		if proc.Job != id {
			continue
		}
		delete(t.ranks, proc)
		t.addCauses(r)
		t.addShare(r)
		if r.samples < leastSamples || r.unwound < r.sampled/2 {
			continue
		}

		work := r.work()
		work.Node = t.node.Index
		balance.merge(balanceOf(work, r))
		slow.Ranks, slow.Least, slow.Likely = slow.Ranks+1, min(slow.Least, work.Least), slow.Likely+work.Likely
	}

	if slow.Ranks > 1 {
		balance.Slowest = slow
	}
	if balance.Ranks > 0 {
		t.digest.addBalance(id, balance)
	}
	return balance.Busiest.Proc, t.digest.Jobs[id] != nil && balance.Ranks > 0
}

func (t *Tally) addShare(r *rank) {
	d := &t.digest
	d.Unwound, d.InMPI = d.Unwound+r.unwound, d.InMPI+r.inMPI
	if r.unwound == 0 {
		return
	}

	d.Sampled, d.Samples = d.Sampled+1, d.Samples+r.stacks
	if t.node.Recorded {
		d.Shares = append(d.Shares, Share{Proc: r.Proc, InMPI: float32(r.inMPI / r.unwound)})
	}
}

func (t *Tally) addCauses(r *rank) {
	const leastShare = 0.2
	add := func(kind Kind, share, seconds float64, figures ...int64) {
		if share >= leastShare && share*seconds >= leastLoss {
			t.digest.addCause(kind, Cause{Ranks: 1, Proc: r.Proc, Node: t.node.Index, Share: share, Figures: figures})
		}
	}

	add(Crowding, ratio(r.crowded, r.seconds), r.seconds, int64(r.crowd), int64(r.crowdCPUs))
	add(CPUsTaken, ratio(r.taken, r.seconds), r.seconds)
	if r.samples >= leastSamples {
		add(InputOutput, r.transferShare(), r.sampled)
	}

	from, to, grows := r.memory.growth()
	if grows {
		t.digest.addCause(MemoryGrowth, Cause{
			Ranks: 1, Proc: r.Proc, Node: t.node.Index, Share: float64(to - from), Figures: []int64{from, to},
		})
	}
}

// Digest follows the End of all jobs.
func (t *Tally) Digest() *Digest {
	const leastSeconds = 2
	d := &t.digest
	if t.seconds < leastSeconds {
		return d
	}

	// An allocation's other cores may be those of another launch.
	used, asked := t.used.peak(), t.asked.peak()
	d.Cores = max(t.node.Cores, asked)
	unused := t.node.Cores - max(used, int(math.Round(t.busy/t.seconds)))
	d.IdleCores = max(unused, asked-used, 0)
	return d
}
