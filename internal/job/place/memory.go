package place

import (
	"errors"
	"math"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// Memory is how many bytes of the node a job may use, or 0 if that is not known.
func (n *Node) Memory() int64 {
	switch {
	case n.Part != nil:
		return n.Part.Memory
	case n.Topology == nil || n.Topology.Memory == 0:
		return n.GrantedMemory
	case n.GrantedMemory == 0:
		return n.Topology.Memory
	}
	return min(n.Topology.Memory, n.GrantedMemory)
}

// roomInMemory is how many more ranks a node's memory holds. Those that run there are of the same launch, and so of
// the same size.
func roomInMemory(t *target, perRank int64) int {
	if perRank == 0 || t.Memory() == 0 {
		return math.MaxInt
	}
	return int(t.Memory()/perRank) - t.taken - len(t.Running)
}

// memoryShortage is the error of a job whose ranks do not fit in its nodes' memory.
type memoryShortage struct{ *job.Failure }

func (s memoryShortage) Unwrap() error { return s.Failure }

// LacksMemory reports whether a plan has failed for that reason.
func LacksMemory(err error) bool {
	_, lacks := errors.AsType[memoryShortage](err)
	return lacks
}

// tooLittleMemory names a node whose memory is its limit. It counts the job's earlier ranks too.
func tooLittleMemory(offers []*offer, full *offer, count int, perRank int64) error {
	earlier := total(offers, func(o *offer) int { return o.taken })
	room := earlier + total(offers, func(o *offer) int { return o.most })
	count += earlier

	ranks := wording.Count(count, "rank") + " with " + wording.Size(perRank)
	if count > 1 {
		ranks += " each"
	}
	beside := ""
	if len(full.Running) > 0 {
		beside = " beside those that run"
	}

	const form = "%s: there is room for %d%s, as the job has %s of memory on %s"
	failure := job.Errorf(form, DoNotFit(ranks, count), room, beside, wording.Size(full.Memory()), full.Name)
	failure.Cause = job.CauseNoSlots
	return memoryShortage{failure.Advise("ask for fewer ranks or a lower --mem-per-rank, or use more nodes")}
}

// uncounted warns of the resources that a job has asked for, and that its plan could not count.
func uncounted(policy job.Policy, nodes []*target) (warnings []string) {
	pooled, spawned, unknown := false, false, false
	for _, t := range nodes {
		pooled = pooled || t.Part != nil
		spawned = spawned || len(t.Running) > 0
		unknown = unknown || t.taken > 0 && t.Memory() == 0
	}

	if policy.MemoryPerRank > 0 && unknown {
		warnings = append(warnings, "--mem-per-rank is not counted, since --topology does not give a node's memory")
	}
	if policy.Exclusive && !pooled && !spawned {
		warnings = append(warnings, "--exclusive has no effect outside a pool; ask the scheduler, or use `tutti pool`")
	}
	return warnings
}
