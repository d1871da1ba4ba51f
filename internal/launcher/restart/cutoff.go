package restart

import (
	"maps"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/sys/deadlines"
)

// killTime covers a node's wait for the scheduler's signal, and the killing itself.
const killTime = signals.Window + time.Second

// Cutoff is a loss of nodes whose ranks may still run, and may still write to shared storage.
type Cutoff struct {
	At time.Time
	// Node is the one that its parent gave up. Confirmed means that its own ranks are known to be gone.
	Node      int
	Confirmed bool
	// Below lists the nodes that were reached through it.
	Below []int
}

// Tree says how agents watch each other.
type Tree struct {
	// Timeout is how long an agent bears its parent's silence before it kills its ranks.
	Timeout time.Duration
	FanOut  int
}

// depthOf returns the levels of a subtree of some agents.
func (t Tree) depthOf(agents int) (levels int) {
	for ; agents > 0; levels++ {
		agents = (agents+t.FanOut-1)/t.FanOut - 1
	}
	return levels
}

// Use notes the nodes of a job that starts, be it the Plan's or a spawned one.
func (s *Series) Use(layout job.Layout) {
	for _, node := range layout.All() {
		s.used[node] = true
	}
}

// cut notes when each node of a loss has surely killed its ranks. The time counts from the loss, because a node that
// could not be heard may have heard its parent until then. Each level below may have heard its own for as long again.
func (s *Series) cut(cutoff Cutoff, tree Tree) {
	level := tree.Timeout + 2*deadlines.Step(tree.Timeout) + killTime
	if !cutoff.Confirmed {
		s.goneAt[cutoff.Node] = cutoff.At.Add(level)
	}
	for _, node := range cutoff.Below {
		s.goneAt[node] = cutoff.At.Add(time.Duration(1+tree.depthOf(len(cutoff.Below))) * level)
	}
}

// awaited lists the nodes whose ranks may run until some time after now, and gives the latest such time. A node that
// keeps its place in the plan needs no wait, since its new agent ends the old one first. One that has come back may be
// another machine.
func (s *Series) awaited(now time.Time) (nodes []int, until time.Time) {
	for _, node := range slices.Sorted(maps.Keys(s.goneAt)) {
		goneAt := s.goneAt[node]
		if !s.used[node] || !goneAt.After(now) {
			continue
		}
		_, hasComeBack := s.readmitted[node]
		if s.Plan.Layout.Has(node) && !s.isLost(node) && !hasComeBack {
			continue
		}

		nodes = append(nodes, node)
		if goneAt.After(until) {
			until = goneAt
		}
	}
	return nodes, until
}
