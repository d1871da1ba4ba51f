// Package exchange holds the state of what ranks share: fences and published names. It does no I/O.
//
// It is a pure core.
package exchange

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"tutti/internal/job"
)

// Fences gathers collectives at one place in the tree. S tells apart the sources of their parts.
type Fences[S comparable] struct {
	place   uint64
	results uint64
	rounds  map[string]*series
	open    map[Round]*gathering[S]
}

type series struct {
	members []job.Proc
	next    uint64
}

// Round tells one fence from all others.
type Round struct {
	series string
	number uint64
}

type gathering[S comparable] struct {
	// fence is the first part, without its data. It has failed if any part has.
	fence   Fence
	sources []S
	parts   [][]byte
	summed  bool
}

// NewFences returns an empty gatherer. No two in a launch may have the same place.
func NewFences[S comparable](place int) *Fences[S] {
	return &Fences[S]{place: uint64(place), rounds: map[string]*series{}, open: map[Round]*gathering[S]{}}
}

// Begin prepares this node's own part: it puts the members in the order that all nodes agree on, and numbers
// the round. Every node with a member takes part in every round, so their counts agree too.
func (f *Fences[S]) Begin(part Fence) Fence {
	part.Members = InOrder(part.Members)
	if part.Name != "" {
		// Groups have a new name nearly every time, and one ends before its name is used again.
		return part
	}
	key := RoundOf(part).series
	if f.rounds[key] == nil {
		f.rounds[key] = &series{members: part.Members}
	}
	part.Round = f.rounds[key].next
	f.rounds[key].next++
	return part
}

// InOrder returns members as every part of a fence has them.
func InOrder(members []job.Proc) []job.Proc {
	return slices.Compact(slices.SortedFunc(slices.Values(members), func(a, b job.Proc) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank))
	}))
}

// Add takes one source's part. Once all the expected sources have given theirs, it returns the sum.
func (f *Fences[S]) Add(source S, part Fence, expected []S) (sum Fence, complete bool) {
	key := RoundOf(part)
	if f.open[key] == nil {
		f.open[key] = &gathering[S]{fence: part}
		f.open[key].fence.Data = nil
	}
	g := f.open[key]
	g.sources = append(g.sources, source)
	g.parts = append(g.parts, part.Data)
	g.fence.Failed = g.fence.Failed || part.Failed
	return g.sum(expected)
}

func (g *gathering[S]) sum(expected []S) (Fence, bool) {
	if g.summed || len(g.sources) < len(expected) {
		return Fence{}, false
	}
	if slices.ContainsFunc(expected, func(source S) bool { return !slices.Contains(g.sources, source) }) {
		return Fence{}, false
	}

	sum := g.fence
	sum.Data = slices.Concat(g.parts...)
	g.parts, g.summed = nil, true
	return sum, true
}

// Drop follows a death. It returns the sums of the fences that now expect no more than they have.
func (f *Fences[S]) Drop(expected func(members []job.Proc) []S) (sums []Fence) {
	for _, g := range f.open {
		sum, complete := g.sum(expected(g.fence.Members))
		if complete {
			sums = append(sums, sum)
		}
	}
	return sums
}

// Conclude turns the sum of all parts into the result.
func (f *Fences[S]) Conclude(sum Fence) Fence {
	f.results++
	sum.Context = f.place<<40 | f.results
	return sum
}

// Release ends a round, and returns the sources that wait for its result.
func (f *Fences[S]) Release(result Fence) []S {
	key := RoundOf(result)
	g := f.open[key]
	if g == nil {
		return nil
	}
	delete(f.open, key)
	return g.sources
}

// Forget drops the counts of a job that has ended. It returns a failed result for each fence that still waits here for
// a part and includes that job, since it may never be complete. Each must be released.
func (f *Fences[S]) Forget(id job.ID) (failed []Fence) {
	includes := func(members []job.Proc) bool {
		return slices.ContainsFunc(members, func(member job.Proc) bool { return member.Job == id })
	}
	maps.DeleteFunc(f.rounds, func(_ string, s *series) bool { return includes(s.members) })

	for _, g := range f.open {
		if !g.summed && includes(g.fence.Members) {
			result := g.fence
			result.Failed = true
			failed = append(failed, result)
		}
	}
	return failed
}

// RoundOf is the same for all parts of a fence, and for its result.
func RoundOf(fence Fence) Round {
	key := binary.AppendUvarint([]byte{byte(fence.Kind)}, uint64(len(fence.Members)))
	for _, member := range fence.Members {
		key = binary.AppendVarint(binary.AppendUvarint(key, uint64(member.Job)), int64(member.Rank))
	}
	return Round{string(key) + fence.Name, fence.Round}
}
