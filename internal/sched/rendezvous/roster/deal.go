package roster

import (
	"cmp"
	"slices"
	"strings"

	"tutti/internal/job"
)

// dealer is what a roster needs to deal indexes.
type dealer struct {
	// lowestFree has no free index below it, and former holds the one that each host has last left.
	lowestFree int
	former     map[string]int
	// surplus holds those who found every index held. They wait for the holders to be probed.
	surplus []claim
}

// deal gives a host that comes back its old index, if that is free.
func (r *Roster) deal(c claim) (actions []Action) {
	if r.IsComplete() {
		r.surplus = append(r.surplus, c)
		for index := 1; index < r.own.Nodes; index++ {
			actions = append(actions, r.probe(r.seats[index])...)
		}
		return append(actions, r.refuseSurplus()...)
	}

	index, wasHere := r.former[c.host]
	if wasHere && r.seats[index] == nil {
		return r.admit(c, index)
	}
	for r.seats[r.lowestFree] != nil {
		r.lowestFree++
	}
	return r.admit(c, r.lowestFree)
}

// dealAgain follows the freeing of an index.
func (r *Roster) dealAgain(index int, host string) []Action {
	r.former[host], r.lowestFree = index, min(r.lowestFree, index)
	if len(r.surplus) == 0 {
		return nil
	}

	next := r.surplus[0]
	r.surplus = r.surplus[1:]
	return append(r.admit(next, index), r.refuseSurplus()...)
}

func (r *Roster) refuseSurplus() (actions []Action) {
	if len(r.probed) > 0 {
		return nil
	}

	failure := job.Errorf("all %d nodes of this job are already there", r.own.Nodes).
		Advise("start it on as many nodes as --nnodes says, and give each job a port of its own")
	for _, c := range r.surplus {
		actions = append(actions, Action{Refuse, c.caller, failure})
	}
	r.surplus = nil
	return actions
}

// Arrange is for a complete roster whose job has not begun. It puts the indexes that were dealt in the order of the
// hosts' names, with n2 before n10, so that the order of their arrival does not count.
func (r *Roster) Arrange() {
	var indexes []int
	var seats []*seat
	for index := 1; index < r.own.Nodes; index++ {
		if s := r.seats[index]; s.holder.dealt && s.rival.caller == 0 {
			indexes, seats = append(indexes, index), append(seats, s)
		}
	}

	slices.SortStableFunc(seats, func(a, b *seat) int {
		return cmp.Or(len(a.holder.host)-len(b.holder.host), strings.Compare(a.holder.host, b.holder.host))
	})
	for i, s := range seats {
		r.seats[indexes[i]], r.indexes[s.holder.caller] = s, indexes[i]
	}
}
