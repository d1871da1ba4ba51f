package tree

import (
	"maps"
	"slices"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
	"tutti/internal/tree/wire"
)

// Contribute adds the part of the owner's own ranks to a fence. done gets the result, on the loop.
func (t *Tree) Contribute(part exchange.Fence, done func(exchange.Fence)) {
	if t.hasStranger(part) || !slices.Contains(t.spanOf(part.Members).within, nil) {
		done(exchange.Fence{Failed: true})
		return
	}
	part = t.fences.Begin(part)
	t.waiting[exchange.RoundOf(part)] = ownPart{part, done}
	if t.isolated && t.spansOthers(part) {
		t.releaseAlone(part)
		return
	}
	t.gather(nil, part)
}

// hasStranger reports whether a fence includes a job that has ended, or that never was.
func (t *Tree) hasStranger(fence exchange.Fence) bool {
	return slices.ContainsFunc(fence.Members, func(member job.Proc) bool { return t.jobs[member.Job] == nil })
}

func (t *Tree) gather(from *branch, part exchange.Fence) {
	sum, complete := t.fences.Add(from, part, t.spanOf(part.Members).within)
	switch {
	case t.hasStranger(part): // it was on its way when that job was forgotten
		part.Data, part.Failed = nil, true
		t.Release(part)
	case complete:
		t.pass(sum)
	}
}

// pass sends one sum up for the whole subtree. The lowest agent that has all members concludes the fence.
func (t *Tree) pass(sum exchange.Fence) {
	if t.spanOf(sum.Members).beyond {
		t.config.Up(&wire.Message{Part: &sum})
	} else {
		t.Release(t.fences.Conclude(sum))
	}
}

// Release hands a fence's result to those who wait for it.
func (t *Tree) Release(result exchange.Fence) {
	wire.Broadcast(&wire.Message{Result: &result}, linksOf(t.fences.Release(result))...)

	round := exchange.RoundOf(result)
	own, waits := t.waiting[round]
	delete(t.waiting, round)
	if waits {
		own.done(result)
	}
}

// ownPart is that of the owner's ranks in a fence, and what to do with the result.
type ownPart struct {
	exchange.Fence
	done func(exchange.Fence)
}

// Isolate is for an owner that will hear from no other node again. From now on a barrier, such as that of
// MPI_Finalize, waits for this node's ranks alone, and a fence that needs other nodes' data fails.
func (t *Tree) Isolate() {
	t.isolated = true
	for _, own := range slices.Collect(maps.Values(t.waiting)) {
		t.releaseAlone(own.Fence)
	}
}

func (t *Tree) spansOthers(part exchange.Fence) bool {
	span := t.spanOf(part.Members)
	return span.beyond || len(span.within) > 1
}

func (t *Tree) releaseAlone(part exchange.Fence) {
	isBarrier := part.Kind == exchange.Disconnect || part.Kind == exchange.PMIxFence && !part.Collects ||
		part.Kind == exchange.PMIBarrier && len(part.Data) == 0
	part.Failed = part.Failed || !isBarrier
	t.Release(t.fences.Conclude(part))
}

// Drop has fences go on without some ranks. A part that was passed on before the news came still counts.
func (t *Tree) Drop(dead []job.Proc) {
	for _, proc := range dead {
		t.bury(proc)
	}
	expected := func(members []job.Proc) []*branch { return t.spanOf(members).within }
	for _, sum := range t.fences.Drop(expected) {
		t.pass(sum)
	}
}

// Forget drops a job that has ended, and fails the fences that wait for it.
func (t *Tree) Forget(id job.ID) {
	delete(t.jobs, id)
	for _, failed := range t.fences.Forget(id) {
		t.Release(failed)
	}
}
