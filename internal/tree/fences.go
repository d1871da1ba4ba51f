package tree

import (
	"slices"

	"tutti/internal/exchange"
	"tutti/internal/job"
	"tutti/internal/wire"
)

// Contribute adds the part of the owner's own ranks to a fence. done gets the result, on the loop.
func (t *Tree) Contribute(part job.Fence, done func(job.Fence)) {
	if t.hasStranger(part) || !slices.Contains(t.spanOf(part.Members).within, nil) {
		done(job.Fence{Failed: true})
		return
	}
	part = t.fences.Begin(part)
	t.waiting[exchange.RoundOf(part)] = done
	t.gather(nil, part)
}

// hasStranger reports whether a fence includes a job that has ended, or that never was.
func (t *Tree) hasStranger(fence job.Fence) bool {
	return slices.ContainsFunc(fence.Members, func(member job.Proc) bool { return t.jobs[member.Job] == nil })
}

func (t *Tree) gather(from *branch, part job.Fence) {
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
func (t *Tree) pass(sum job.Fence) {
	if t.spanOf(sum.Members).beyond {
		t.config.Up(&wire.Message{Part: &sum})
	} else {
		t.Release(t.fences.Conclude(sum))
	}
}

// Release hands a fence's result to those who wait for it.
func (t *Tree) Release(result job.Fence) {
	wire.Broadcast(&wire.Message{Result: &result}, linksOf(t.fences.Release(result))...)

	round := exchange.RoundOf(result)
	done := t.waiting[round]
	delete(t.waiting, round)
	if done != nil {
		done(result)
	}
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
