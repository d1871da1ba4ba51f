package tree

import (
	"fmt"
	"slices"
	"testing"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/tree/wire"
)

// launch starts a job with a rank on each node that is listed.
func (w *world) launch(id job.ID, nodeOf ...int) {
	launch := &wire.Launch{Job: id, Layout: job.LayoutOf(nodeOf)}
	for _, node := range slices.Compact(slices.Clone(nodeOf)) {
		launch.Shares = append(launch.Shares, wire.Share{Node: node})
	}
	w.root.Launch(launch)
	w.settle()
}

func whole(jobs ...job.ID) (members []job.Proc) {
	for _, id := range jobs {
		members = append(members, job.Proc{Job: id, Rank: job.AllRanks})
	}
	return members
}

func ranksOf(id job.ID, ranks ...int) (members []job.Proc) {
	for _, rank := range ranks {
		members = append(members, job.Proc{Job: id, Rank: rank})
	}
	return members
}

// enter has some nodes give their numbers to a fence.
func (w *world) enter(members []job.Proc, nodes ...int) {
	for _, node := range nodes {
		part := exchange.Fence{Kind: exchange.PMIxFence, Members: members, Data: fmt.Append(nil, node)}
		w.agents[node].tree.Contribute(part, func(result exchange.Fence) {
			w.results[node] = append(w.results[node], result)
		})
	}
	w.settle()
}

// expect checks that just these nodes have had a result since its last call, and the same one.
func (w *world) expect(result string, nodes ...int) {
	w.t.Helper()
	got, want := map[int]string{}, map[int]string{}
	for node, fences := range w.results {
		for _, fence := range fences {
			got[node] += string(slices.Sorted(slices.Values(fence.Data)))
			if fence.Failed {
				got[node] += "failed"
			}
		}
	}
	for _, node := range nodes {
		want[node] = result
	}

	w.equal("results", got, want)
	clear(w.results)
}

func (w *world) die(procs []job.Proc) {
	w.root.Broadcast(&wire.Message{Dead: &wire.Dead{Procs: procs}})
	w.root.Drop(procs)
	w.settle()
}

func (w *world) forget(id job.ID) {
	w.root.Broadcast(&wire.Message{Forget: id})
	w.root.Forget(id)
	w.settle()
}

func TestEachAgentGetsOnlyThePlansOfItsSubtree(t *testing.T) {
	seven(t, func(w *world) {
		w.launch(1, 1, 3, 4, 6)
		got := map[int][]int{}
		for node, a := range w.agents {
			for _, share := range a.heard[0].Launch.Shares {
				got[node] = append(got[node], share.Node)
			}
		}
		w.equal("shares", got, map[int][]int{0: {1}, 1: {1}, 3: {3, 4, 6}, 4: {4}, 5: {6}, 6: {6}})
	})
}

func TestAFenceEndsWhenEveryNodeHasGivenItsPart(t *testing.T) {
	seven(t, func(w *world) {
		w.launch(1, 0, 1, 2, 3, 4, 5, 6)
		for range 2 {
			w.enter(whole(1), 0, 1, 2, 3, 4, 5)
			w.expect("nothing")
			w.enter(whole(1), 6)
			w.expect("0123456", 0, 1, 2, 3, 4, 5, 6)
		}
	})
}

func TestAFenceWithinASubtreeNeedsNobodyAbove(t *testing.T) {
	seven(t, func(w *world) {
		w.launch(1, 0, 1, 2, 3, 4, 5, 6)
		w.agents[3].up.Close()
		w.enter(ranksOf(1, 4, 6), 4, 6)
		w.expect("46", 4, 6)
	})
}

func TestAFenceIncludesANodeThatWasHandedBack(t *testing.T) {
	blocked := func(parent, node int) bool { return parent == 5 && node == 6 }
	grow(t, 7, 2, blocked, func(w *world) {
		w.launch(1, 4, 5, 6)
		w.enter(whole(1), 4, 5, 6)
		w.expect("456", 4, 5, 6)
	})
}

func TestFencesGoOnWithoutTheDead(t *testing.T) {
	for name, members := range map[string][]job.Proc{"whole": whole(1), "listed": ranksOf(1, 0, 1, 2, 3)} {
		t.Run(name, func(t *testing.T) {
			seven(t, func(w *world) {
				w.launch(1, 1, 4, 6, 6)
				w.enter(members, 1, 4)

				// The same news twice must not count for the node's other rank.
				w.die(ranksOf(1, 2))
				w.die(ranksOf(1, 2))
				w.expect("nothing")
				w.die(ranksOf(1, 3))
				w.expect("14", 1, 4)

				w.enter(members, 1, 4)
				w.expect("14", 1, 4)
			})
		})
	}
}

func TestAFenceGoesOnWithoutALostBranch(t *testing.T) {
	seven(t, func(w *world) {
		w.launch(1, 0, 1, 2, 3, 4, 5, 6)
		w.agents[3].up.Close()
		w.enter(whole(1), 0, 1, 2)
		w.die(ranksOf(1, 3, 4, 5, 6))
		w.expect("012", 0, 1, 2)
	})
}

func TestAnEndedJobIsForgottenAndFailsTheFencesThatWaitForIt(t *testing.T) {
	seven(t, func(w *world) {
		w.launch(1, 1, 4)
		w.launch(2, 4, 6)
		w.enter(whole(1, 2), 1, 4)
		w.forget(2)
		w.expect("failed", 1, 4)

		w.enter(whole(1, 2), 1)
		w.expect("failed", 1)
		w.enter(whole(1), 1, 4)
		w.expect("14", 1, 4)
		for node, a := range w.agents {
			w.equal(fmt.Sprint("jobs on node ", node), len(a.tree.jobs), 1)
			w.equal(fmt.Sprint("fences on node ", node), len(a.tree.waiting), 0)
		}
	})
}

func TestAPartThatCrossesTheEndOfItsJobFails(t *testing.T) {
	seven(t, func(w *world) {
		w.launch(1, 1, 6)
		w.root.Forget(1)
		w.enter(whole(1), 6)
		w.expect("failed", 6)
	})
}

func TestANodeWithNoMemberCannotTakePart(t *testing.T) {
	seven(t, func(w *world) {
		w.launch(1, 1, 6)
		w.enter(whole(1), 5)
		w.expect("failed", 5)
	})
}

func TestOnlyLivingRanksCanBeFound(t *testing.T) {
	seven(t, func(w *world) {
		w.launch(1, 1, 6)
		w.equal("links", len(w.root.Towards(whole(1)[0])), 2)
		w.die(ranksOf(1, 0))
		w.equal("links after a death", w.root.Towards(whole(1)[0]), []*wire.Link{w.root.route[6].link})

		var found []string
		for _, proc := range append(ranksOf(1, -1, 0, 1, 2), job.Proc{Job: 2}) {
			node, known := w.root.NodeOf(proc)
			if known {
				found = append(found, fmt.Sprint(proc, " on ", node))
			}
		}
		w.equal("found", found, []string{"rank 1 on 6"})
	})
}
