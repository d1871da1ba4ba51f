// Package exchange holds the state of what ranks share: fences and published names. It does no I/O.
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
	open    map[round]*gathering[S]
}

type series struct {
	members []job.Proc
	next    uint64
}

type round struct {
	series string
	number uint64
}

type gathering[S comparable] struct {
	sources []S
	parts   [][]byte
	failed  bool
}

// NewFences returns an empty gatherer. No two in a launch may have the same place.
func NewFences[S comparable](place int) *Fences[S] {
	return &Fences[S]{place: uint64(place), rounds: map[string]*series{}, open: map[round]*gathering[S]{}}
}

// Begin prepares this node's own part: it puts the members in the order that all nodes agree on, and numbers
// the round. Every node with a member takes part in every round, so their counts agree too.
func (f *Fences[S]) Begin(part job.Fence) job.Fence {
	part.Members = slices.Compact(slices.SortedFunc(slices.Values(part.Members), func(a, b job.Proc) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank))
	}))
	if part.Name != "" {
		// Groups have a new name nearly every time, and one ends before its name is used again.
		return part
	}
	key := roundOf(part).series
	if f.rounds[key] == nil {
		f.rounds[key] = &series{members: part.Members}
	}
	part.Round = f.rounds[key].next
	f.rounds[key].next++
	return part
}

// Add takes one source's part. With the last of the expected parts it returns their sum.
func (f *Fences[S]) Add(source S, part job.Fence, expected int) (sum job.Fence, complete bool) {
	key := roundOf(part)
	if f.open[key] == nil {
		f.open[key] = &gathering[S]{}
	}
	g := f.open[key]
	g.sources, g.parts, g.failed = append(g.sources, source), append(g.parts, part.Data), g.failed || part.Failed
	if len(g.sources) != expected {
		return job.Fence{}, false
	}
	part.Data, part.Failed = slices.Concat(g.parts...), g.failed
	g.parts = nil
	return part, true
}

// Conclude turns the sum of all parts into the result.
func (f *Fences[S]) Conclude(sum job.Fence) job.Fence {
	f.results++
	sum.Context = f.place<<40 | f.results
	return sum
}

// Release ends a round, and returns the sources that wait for its result.
func (f *Fences[S]) Release(result job.Fence) []S {
	key := roundOf(result)
	g := f.open[key]
	if g == nil {
		return nil
	}
	delete(f.open, key)
	return g.sources
}

// Forget drops the counts of a job that has ended.
func (f *Fences[S]) Forget(id job.ID) {
	maps.DeleteFunc(f.rounds, func(_ string, s *series) bool {
		return slices.ContainsFunc(s.members, func(member job.Proc) bool { return member.Job == id })
	})
}

func roundOf(fence job.Fence) round {
	key := binary.AppendUvarint([]byte{byte(fence.Kind)}, uint64(len(fence.Members)))
	for _, member := range fence.Members {
		key = binary.AppendVarint(binary.AppendUvarint(key, uint64(member.Job)), int64(member.Rank))
	}
	return round{string(key) + fence.Name, fence.Round}
}
