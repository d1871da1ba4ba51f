package nodestate

import (
	"cmp"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
)

// Need marks nodes without which the launch cannot go on. It returns the failure of one that was given up, or nil.
func (t *Table) Need(nodes []int) *job.Failure {
	for _, node := range nodes {
		if t.givenUp[node] != nil {
			return t.givenUp[node]
		}
		t.needed[node] = true
	}
	return nil
}

// Needed lists the nodes that are.
func (t *Table) Needed() (nodes []int) {
	for node, needed := range t.needed {
		if needed {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// GiveUp has the launch go on without some nodes that have failed. It refuses if one of them is needed.
func (t *Table) GiveUp(now time.Time, nodes []int, failure *job.Failure) (done bool) {
	if slices.ContainsFunc(nodes, func(node int) bool { return t.needed[node] }) {
		return false
	}
	for _, node := range nodes {
		t.retire(node, unusable)
		t.givenUp[node] = cmp.Or(t.givenUp[node], failure)
	}
	t.progressed(now)
	return true
}

// GivenUp holds the first failure of each such node. It is not to be changed.
func (t *Table) GivenUp() map[int]*job.Failure { return t.givenUp }

// All returns the nodes as far as they are known. They are not to be changed.
func (t *Table) All() []place.Node { return t.Nodes }

// Forgo is GiveUp for nodes that were needed, and whose loss the launch has outlived.
func (t *Table) Forgo(now time.Time, nodes []int, failure *job.Failure) {
	for _, node := range nodes {
		t.needed[node] = false
	}
	t.GiveUp(now, nodes, failure)
}
