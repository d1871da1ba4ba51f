package place

import (
	"fmt"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// rules is a Policy with its defaults worked out.
type rules struct {
	job.Policy
	gpus gpuRules
	// shares means that the user named no CPU-level policy.
	shares bool
	// mapsByGPUs means that ranks have GPUs and a binding, and that the user has not said where they are to be.
	mapsByGPUs bool
	// firm means that the binding was asked for, so that it is refused and not dropped when it cannot be met.
	firm bool
	// overloadAsked means that the user knows that ranks may share cores.
	overloadAsked bool
	// ompThreads is the largest OMP_NUM_THREADS of the job's programs, or 0.
	ompThreads int
}

func resolve(policy job.Policy) rules {
	r := rules{Policy: policy, gpus: gpuRules(policy), overloadAsked: policy.Bind.Overload}
	m, b := &r.Map, &r.Bind
	explicit := m.Kind == job.ByObject || b.Kind == job.BindObject
	if m.PE == 0 && explicit && !r.Share.Wish {
		m.PE = r.Share.Size
	}
	r.mapsByGPUs = r.GPUsPerRank > 0 && m.Kind == 0 && b.Kind == job.BindObject
	r.firm = b.Kind == job.BindObject || m.PE > 0
	r.Threads = r.Threads || m.Kind == job.ByObject && m.Level == topo.Thread || b.Kind == job.BindObject && b.Level == topo.Thread
	if m.PE > 1 && b.Kind == job.BindObject && b.Level == topo.Core {
		r.Threads = false // as in Open MPI, the binding says what PE counts
	}
	if m.PE > 1 && m.Kind == job.ByObject && m.Per == 0 && (m.Level == topo.Thread || m.Level == topo.Core && !r.Threads) {
		m.Kind = job.BySlot // one core cannot hold several; Open MPI 4 reads it so
	}
	if m.Kind == job.ByNode && m.Per > 0 { // the same thing
		r.PerNode, m.Kind, m.Per = m.Per, job.BySlot, 0
	}
	switch {
	case m.Kind != 0:
	case b.Kind == job.BindObject && m.PE <= 1:
		m.Kind, m.Level, m.Width = job.ByObject, b.Level, b.Width
	default:
		m.Kind = job.BySlot
	}
	switch {
	case b.Kind == job.BindNone, b.Kind == job.BindLists:
	case m.PE > 1 || m.PE == 1 && b.Kind == 0:
		b.Kind, b.Level, b.Width = job.BindObject, r.unitLevel(), 1
	case b.Kind == 0 && m.Kind == job.ByObject:
		b.Kind, b.Level, b.Width = job.BindObject, m.Level, m.Width
	}
	r.shares = b.Kind == 0
	// Ranks that are bound to more than a core can always share it. Hydra shares single cores too.
	b.Overload = b.Overload || r.firm && m.PE <= 1 && (b.Level < topo.L2 || r.Wrap)
	if r.Rank == 0 {
		r.Rank = r.defaultRanking()
	}
	return r
}

func (r rules) defaultRanking() job.Ranking {
	switch {
	case r.Map.Per > 0:
		return job.RankBySlot
	case r.Map.Kind == job.ByNode:
		return job.RankByNode
	case r.Map.Kind != job.ByObject || r.Alternate:
		return job.RankBySlot
	case r.Map.Span:
		return job.RankBySpan
	}
	return job.RankByFill
}

// patterned reports whether the policy itself says how many ranks a node gets.
func (r rules) patterned() bool { return r.Map.Per > 0 || r.PerNode > 0 }

func (r rules) unitLevel() topo.Level {
	if r.Threads {
		return topo.Thread
	}
	return topo.Core
}

func (r rules) unitName() string { return r.unitLevel().String() }

// describe says which rules applied, for a dry run.
func (r rules) describe() string {
	if len(r.Rankfile) > 0 && r.HostsOnly {
		return "each rank on the host that the rankfile says, unbound, as asked"
	}
	if len(r.Rankfile) > 0 {
		return "each rank as the rankfile says"
	}
	over := map[job.MapKind]string{job.BySlot: "slot", job.ByNode: "node", job.ByObject: r.Map.Level.String()}[r.Map.Kind]
	parts := []string{"mapped by " + over}
	if r.Sequential {
		parts[0] = "mapped in the order of the hosts"
	}
	if r.Map.Per > 0 {
		parts[0] = fmt.Sprintf("%s on each %s", wording.Count(r.Map.Per, "rank"), over)
	}
	if r.PerDevice != 0 {
		parts = append(parts, "a rank for each "+deviceName(r.PerDevice))
	} else if r.PerNode > 0 {
		parts = append(parts, wording.Count(r.PerNode, "rank")+" on each node")
	}
	parts = append(parts, "ranked by "+[...]string{"", "slot", "node", "fill", "span"}[r.Rank])
	switch {
	case r.Bind.Kind == job.BindNone:
		parts = append(parts, "unbound, as asked")
	case r.Bind.Kind == job.BindLists:
		parts = append(parts, "bound to the CPUs listed")
	case r.Map.PE > 1:
		parts = append(parts, "bound to "+wording.Count(r.Map.PE, r.unitName()))
	case !r.shares:
		parts = append(parts, "bound to "+r.Bind.Level.String())
	case len(r.CPUSet) > 0 && r.Share.Size == 0:
		parts = append(parts, "bound to the "+r.unitName()+"s listed")
	case r.Share.Floor:
		parts = append(parts, fmt.Sprintf("bound to shares of at least %d, from %s", r.Share.Size, r.Share.Source))
	case r.Share.Size > 0:
		parts = append(parts, fmt.Sprintf("bound to shares of %d, from %s", r.Share.Size, r.Share.Source))
	case r.GPUsPerRank > 0:
		parts = append(parts, "bound to the cores nearest each rank's GPUs")
	default:
		parts = append(parts, "bound to equal shares, as no CPU-level policy was named")
	}
	if r.JobGPUs.Kind != 0 {
		parts = append(parts, describeGPUBinding(r.JobGPUs)+", as the job asked")
	}
	return strings.Join(parts, ", ")
}

// avoidsOthers is false for a job that names its CPUs.
func (r rules) avoidsOthers() bool {
	return len(r.Rankfile) == 0 && len(r.CPUSet) == 0 && r.Bind.Kind != job.BindLists
}

// leavesRoomForThreads is false if the user has said how many cores a rank has, or which.
func (r rules) leavesRoomForThreads() bool {
	toOneCore := r.Bind.Kind == job.BindObject && r.Bind.Level >= topo.Core
	return r.Share.Size == 0 && r.Map.PE == 0 && !toOneCore && r.avoidsOthers()
}

// ranksOf gives 0 for programs that fill whatever there is. A rankfile may name any of its hosts.
func (r rules) ranksOf(apps []job.App) (ranks int) {
	for _, app := range apps {
		if len(r.Rankfile) > 0 || app.Count == 0 && (!r.Single || r.patterned()) {
			return 0
		}
		ranks += max(app.Count, 1)
	}
	return ranks
}
