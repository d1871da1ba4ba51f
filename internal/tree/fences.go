package tree

import (
	"maps"
	"slices"

	"tutti/internal/job"
	"tutti/internal/wire"
)

// source is where a part of a fence came from: a branch, or the owner's own ranks.
type source struct {
	branch *branch
	local  *func(job.Fence)
}

// span says where some ranks are, as seen from here.
type span struct {
	// within holds the branches that have any of them. The nil branch is the owner's own node.
	within map[*branch]bool
	// beyond means that some are outside this subtree.
	beyond bool
}

func (s span) list() []*branch { return slices.Collect(maps.Keys(s.within)) }

// reach is what the tree remembers of a job.
type reach struct {
	layout job.Layout
	span
}

func (t *Tree) include(s *span, node int) {
	if b := t.route[node]; b != nil || node == t.config.Self {
		s.within[b] = true
	} else {
		s.beyond = true
	}
}

// reachOf takes time in proportion to this subtree, not to the job: every agent does it.
func (t *Tree) reachOf(layout job.Layout) *reach {
	r := &reach{layout: layout, span: span{within: map[*branch]bool{}}}
	for _, block := range layout {
		if block.Nodes <= len(t.route)+1 {
			for i := range block.Nodes {
				t.include(&r.span, block.Node+i)
			}
			continue
		}
		r.beyond = true
		for _, node := range append(slices.Collect(maps.Keys(t.route)), t.config.Self) {
			if block.Node <= node && node < block.Node+block.Nodes {
				t.include(&r.span, node)
			}
		}
	}
	return r
}

// spanOf locates ranks. Those of a job that is unknown here are nowhere.
func (t *Tree) spanOf(members []job.Proc) span {
	s := span{within: map[*branch]bool{}}
	for _, member := range members {
		switch r := t.jobs[member.Job]; {
		case r == nil:
		case member.Rank == job.AllRanks:
			maps.Copy(s.within, r.within)
			s.beyond = s.beyond || r.beyond
		case member.Rank >= 0 && member.Rank < r.layout.Size():
			t.include(&s, r.layout.NodeOf(member.Rank))
		}
	}
	return s
}

// NodeOf returns the node of a rank, if there is such a rank.
func (t *Tree) NodeOf(proc job.Proc) (node int, known bool) {
	if r := t.jobs[proc.Job]; r != nil && proc.Rank >= 0 && proc.Rank < r.layout.Size() {
		return r.layout.NodeOf(proc.Rank), true
	}
	return 0, false
}

// Contribute adds the part of the owner's own ranks to a fence. done gets the result, on the loop.
func (t *Tree) Contribute(part job.Fence, done func(job.Fence)) {
	stranger := slices.ContainsFunc(part.Members, func(member job.Proc) bool { return t.jobs[member.Job] == nil })
	if stranger || !t.spanOf(part.Members).within[nil] {
		done(job.Fence{Failed: true})
		return
	}
	t.gather(source{local: &done}, t.fences.Begin(part))
}

// gather sends one sum up for the whole subtree. The lowest agent that has all members concludes the fence.
func (t *Tree) gather(from source, part job.Fence) {
	s := t.spanOf(part.Members)
	switch sum, complete := t.fences.Add(from, part, len(s.within)); {
	case !complete:
	case s.beyond:
		t.config.Up(&wire.Message{Part: &sum})
	default:
		t.Release(t.fences.Conclude(sum))
	}
}

// Release hands a fence's result to those who wait for it.
func (t *Tree) Release(result job.Fence) {
	var waiting []*branch
	var local *func(job.Fence)
	for _, from := range t.fences.Release(result) {
		if from.local != nil {
			local = from.local
		} else {
			waiting = append(waiting, from.branch)
		}
	}
	if wire.Broadcast(&wire.Message{Result: &result}, linksOf(waiting)...); local != nil {
		(*local)(result)
	}
}

// Forget drops a job that has ended.
func (t *Tree) Forget(id job.ID) {
	delete(t.jobs, id)
	t.fences.Forget(id)
}
