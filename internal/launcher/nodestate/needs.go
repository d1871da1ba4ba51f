package nodestate

import (
	"cmp"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/place"
)

// Need marks nodes without which the launch cannot go on. It returns the failure of one that was given up, or nil.
func (r *Roster) Need(nodes []int) *job.Failure {
	for _, node := range nodes {
		if r.givenUp[node] != nil {
			return r.givenUp[node]
		}
		r.needed[node] = true
	}
	return nil
}

// Needed lists the nodes that are.
func (r *Roster) Needed() (nodes []int) {
	for node, needed := range r.needed {
		if needed {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// GiveUp has the launch go on without some nodes that have failed. It refuses if one of them is needed.
func (r *Roster) GiveUp(now time.Time, nodes []int, failure *job.Failure) (done bool) {
	if slices.ContainsFunc(nodes, func(node int) bool { return r.needed[node] }) {
		return false
	}
	for _, node := range nodes {
		r.retire(node, unusable)
		r.givenUp[node] = cmp.Or(r.givenUp[node], failure)
	}
	r.progressed(now)
	return true
}

// GivenUp holds the first failure of each such node. It is not to be changed.
func (r *Roster) GivenUp() map[int]*job.Failure { return r.givenUp }

// All returns the nodes as far as they are known. They are not to be changed.
func (r *Roster) All() []place.Node { return r.Nodes }

// Forgo is GiveUp for nodes that were needed, and whose loss the launch has outlived.
func (r *Roster) Forgo(now time.Time, nodes []int, failure *job.Failure) {
	for _, node := range nodes {
		r.needed[node] = false
	}
	r.GiveUp(now, nodes, failure)
}
