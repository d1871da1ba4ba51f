// Package place turns a Spec and the nodes' topologies into a Plan. It does no I/O.
//
// Placement has three steps: ranks are dealt to nodes, seated on each node's CPUs, and numbered.
//
// It is a pure core.
package place

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// Node is a node that can take ranks.
type Node struct {
	job.Host
	// Aliases are other names by which the user called it.
	Aliases []string
	// Topology should be one pointer for like nodes, whose placement is then worked out once.
	// It is nil until the node's agent has told it.
	Topology *topo.Topology
	// CPUs is how many the scheduler says that it has granted, or 0. It may count cores or threads.
	CPUs int
	// SlotsByGPUs means that under --gpus-per-rank it has a slot for each rank that its GPUs hold, and not Slots.
	SlotsByGPUs bool
	// GrantedMemory is how many bytes the scheduler says that it has granted, or 0.
	GrantedMemory int64
	// Spare marks a node of the allocation that the user's host list leaves out.
	Spare bool
	// Local marks the launcher's own.
	Local bool
	// Running holds the seats of other jobs' ranks.
	Running []job.Seat
	// Others counts the ranks of the user's other launches, for the choice of nodes, and Busy holds their seats, for that
	// of cores. Those are avoided where there is a choice, but never make a job fail. Busy has no CPUs for a rank that
	// is not yet seated.
	Others int
	Busy   []job.Seat
	// Held has the GPUs that the user's other launches hold, by ID. A job fails sooner than take one unasked.
	Held map[string]job.GPUHold
	// Part, if set, is all that a pool lets the job use of it.
	Part *leasing.Part
}

type planner struct {
	rules
	spec  job.Spec
	nodes []*target
	// order is the scheduler's choice of a node for each rank, or nil.
	order []int
	// cursor is where a round robin over nodes goes on.
	cursor int
	names  Finder
	// dealsByGPUs means that no node is dealt more ranks than its free GPUs hold.
	dealsByGPUs bool
}

// target is a node and what it has been dealt.
type target struct {
	*Node
	index   int
	machine *machine
	slots   int
	taken   int
	// pool holds the positions of the GPUs that the scheduler's binding divides, in rising order.
	pool    []int
	seating *seating
}

func newPlanner(spec job.Spec, nodes []Node) (*planner, error) {
	p := &planner{rules: resolve(spec.Policy), spec: spec}
	for _, threads := range ompThreads(spec) {
		p.ompThreads = max(p.ompThreads, threads)
	}
	machines := map[*topo.Topology]*machine{nil: boundless()}
	for i := range nodes {
		node := &nodes[i]
		usable := node.usable(len(p.GPULists) > 0)
		if machines[usable] == nil {
			m, err := p.survey(usable)
			if err != nil {
				return nil, onHost(node.Name, err)
			}
			machines[usable] = m
		}
		t := &target{Node: node, index: i, machine: machines[usable], slots: node.Slots}
		if t.slots == 0 {
			t.slots = t.machine.slots
		}
		if node.SlotsByGPUs && p.GPUsPerRank > 0 {
			t.slots = min(p.natural(t.machine), job.MaxLocalRanks)
		}
		p.nodes = append(p.nodes, t)
	}
	return p, nil
}

func onHost(name string, err error) error { return fmt.Errorf("on %s, %w", name, err) }

// Slots returns how many ranks the nodes take under a policy. Unknown nodes count as being like the known ones.
func Slots(policy job.Policy, nodes []Node) int {
	total := 0
	p, err := newPlanner(job.Spec{Policy: job.Policy{Threads: policy.Threads, Excluded: policy.Excluded}},
		guessed(nodes))
	if err == nil {
		for _, t := range p.nodes {
			if !t.Spare {
				total += t.slots
			}
		}
	}
	return total
}

// Plan places a job. The same input gives the same plan. The error is a *Lacking if more nodes must be known first.
func Plan(spec job.Spec, nodes []Node) (*job.Plan, error) { return PlanInOrder(spec, nodes, nil) }

// PlanInOrder is Plan for a job whose scheduler has chosen a node for each rank. A smaller job gets the first of those
// choices. They are set aside if the job says itself how ranks are dealt, or does not fit them.
func PlanInOrder(spec job.Spec, nodes []Node, order []int) (*job.Plan, error) {
	plan, err := planOnce(spec, nodes, order, false)
	shortage, short := errors.AsType[*gpuShortage](err)
	if !short {
		return plan, err
	}

	// Other launches may change where ranks go, but never how many there are.
	plan, err = planOnce(shortage.counted(spec), nodes, order, true)
	if _, lacking := errors.AsType[*Lacking](err); err == nil || lacking {
		return plan, err
	}
	return nil, shortage.failure
}

func planOnce(spec job.Spec, nodes []Node, order []int, dealsByGPUs bool) (*job.Plan, error) {
	p, err := newPlanner(spec, nodes)
	if err != nil {
		return nil, err
	}
	p.order, p.dealsByGPUs = order, dealsByGPUs

	ranks, err := p.pickNodes()
	if lacking := p.lacking(err); lacking != nil {
		return nil, lacking
	}
	if err == nil {
		err = p.seatAll(ranks)
	}
	if err != nil {
		return nil, err
	}

	plan := p.assemble(ranks)
	plan.Warnings = slices.Concat(p.crowding(), threadWarnings(spec, plan, p.nodes), unboundGPUs(p.JobGPUs, p.nodes),
		uncounted(p.Policy, p.nodes))
	return plan, nil
}

func (p *planner) pickNodes() ([]pick, error) {
	if len(p.Rankfile) > 0 {
		return p.followRankfile()
	}
	return p.deal()
}

func (p *planner) seatAll(ranks []pick) (err error) {
	p.gpus.choosePools(p.nodes)
	err = p.gpus.checkRoom(p.nodes, ranks, len(p.spec.Apps))
	if err != nil {
		return err
	}

	for _, t := range p.nodes {
		switch {
		case t.taken == 0:
		case len(p.Rankfile) > 0:
			p.showGPUs(t, t.seating)
		default:
			t.seating, err = p.seat(t)
		}
		if err == nil && t.taken > 0 && len(p.GPULists) > 0 {
			err = p.gpus.followGPULists(t, t.seating)
		}
		if err != nil {
			return onHost(t.Name, err)
		}
	}

	if len(p.Rankfile) == 0 {
		p.number(ranks)
	}
	return nil
}

func (p *planner) assemble(ranks []pick) *job.Plan {
	plan := &job.Plan{Counts: make([]int, len(p.spec.Apps)), Policy: p.describe()}
	seats, nodeOf := make([][]job.Seat, len(p.nodes)), make([]int, len(ranks))
	for rank, r := range ranks {
		t := p.nodes[r.node]
		if seats[r.node] == nil {
			seats[r.node] = make([]job.Seat, 0, t.taken)
		}
		spot := t.seating.spots[r.spot]
		seats[r.node] = append(seats[r.node], job.Seat{Rank: rank, App: int(r.app), CPUs: spot.cpus, Bound: spot.bound, GPUs: t.inWholeNode(spot.gpus)})
		nodeOf[rank] = t.index
		plan.Counts[r.app]++
	}
	for i, t := range p.nodes {
		if t.taken > 0 {
			crowded := t.seating.crowded || t.overfull()
			plan.Nodes = append(plan.Nodes, job.NodePlan{
				Node: i, Seats: seats[i], Oversubscribed: crowded,
				HiddenGPUs: p.gpus.hidden(t), Holds: p.gpus.holds(t),
			})
		}
	}
	plan.Layout = job.LayoutOf(nodeOf)
	return plan
}

// crowding warns once of the nodes that have more ranks than cores.
func (p *planner) crowding() []string {
	if i := slices.IndexFunc(p.nodes, (*target).overfull); i >= 0 && !p.Oversubscribe && !p.overloadAsked {
		return []string{p.nodes[i].overfullWarning(p.unitName())}
	}

	var hosts []string
	var first *target
	for _, t := range p.nodes {
		if t.taken > 0 && t.seating.crowded {
			if hosts = append(hosts, t.Name); first == nil {
				first = t
			}
		}
	}
	if first == nil || p.Oversubscribe || p.overloadAsked {
		return nil
	}
	what := wording.Count(len(first.machine.units), p.unitName())
	if quota := first.machine.Quota; quota > 0 && first.machine.slots < len(first.machine.units) {
		what = fmt.Sprintf("a quota of %.3g CPUs", quota)
	}
	if len(p.nodes) > 1 {
		what += fmt.Sprintf(" on %.100s", hostlist.Fold(hosts))
	}
	if !first.seating.spots[0].bound {
		what += " and run unbound"
	}
	return []string{fmt.Sprintf("%d ranks share %s (--oversubscribe hides this)", first.taken+len(first.Running), what)}
}

// ompThreads gives each App's OMP_NUM_THREADS, or 0.
func ompThreads(spec job.Spec) []int {
	threads := make([]int, len(spec.Apps))
	if spec.Policy.Unthreaded {
		return threads
	}
	for i, app := range spec.Apps {
		outermost, _, _ := strings.Cut(slices.Concat(spec.Env, app.Env).Get("OMP_NUM_THREADS"), ",")
		n, _ := strconv.Atoi(strings.TrimSpace(outermost))
		threads[i] = min(max(n, 0), math.MaxInt32)
	}
	return threads
}

// threadWarnings names an OMP_NUM_THREADS that some rank has too few CPUs for.
func threadWarnings(spec job.Spec, plan *job.Plan, nodes []*target) []string {
	threads, hasOwnThreads := ompThreads(spec), make([]bool, len(spec.Apps))
	for i, app := range spec.Apps {
		hasOwnThreads[i] = spec.Env.ThreadsFollowNode() && !app.Env.Has("OMP_NUM_THREADS")
	}

	for _, node := range plan.Nodes {
		for _, seat := range node.Seats {
			if !nodes[node.Node].Local && hasOwnThreads[seat.App] {
				continue
			}
			if want := threads[seat.App]; want > 1 && want > seat.CPUs.Len() {
				const form = "OMP_NUM_THREADS is %d, but rank %d has %s (--cpus-per-rank %[1]d asks for enough)"
				return []string{fmt.Sprintf(form, want, seat.Rank, wording.Count(seat.CPUs.Len(), "CPU"))}
			}
		}
	}
	return nil
}

func (p *planner) find(name string) (*target, error) {
	if p.names.index == nil {
		p.names = NewFinder(p.plainNodes())
	}
	i, err := p.names.Find(name)
	if err != nil {
		return nil, err
	}
	return p.nodes[i], nil
}

func (p *planner) plainNodes() []Node {
	nodes := make([]Node, len(p.nodes))
	for i, t := range p.nodes {
		nodes[i] = *t.Node
	}
	return nodes
}
