package queue

import (
	"slices"
	"sort"

	"tutti/internal/job/topo"
)

// scope is the nodes that a job may take. The zero value has them all.
type scope struct {
	// only, unless empty, holds all that there may be, and avoided those that are left out.
	only, avoided topo.Set
}

func (s scope) has(node int) bool {
	return !s.avoided.Has(node) && (len(s.only) == 0 || s.only.Has(node))
}

// without leaves out further nodes.
func (s scope) without(nodes topo.Set) scope {
	switch {
	case len(nodes) == 0:
	case len(s.avoided) == 0:
		s.avoided = nodes
	default:
		s.avoided = s.avoided.Union(nodes)
	}
	return s
}

// isEmpty is for a scope that lists its nodes.
func (s scope) isEmpty() bool { return len(s.only) > 0 && s.avoided.Holds(s.only) }

// holdFor leaves out the nodes that a job could use. It reports false if no node is left.
func (s scope) holdFor(r request) (rest scope, remains bool) {
	var named topo.Set
	for _, n := range r.needs {
		if n.hosts == nil {
			s.only = s.among(r.avoided)
			return s, len(s.only) > 0
		}
		for _, h := range n.hosts {
			if !r.avoided.Has(h.node) {
				named.Add(h.node)
			}
		}
	}
	return s.without(named), true
}

// among picks those of some nodes that the scope has.
func (s scope) among(nodes topo.Set) (kept topo.Set) {
	for node := range nodes.All() {
		if s.has(node) {
			kept.Add(node)
		}
	}
	return kept
}

// keepOff has a request that fits avoid as many further nodes as it can. The last give way first.
func (v *inventory) keepOff(r request, nodes []int) request {
	avoiding := func(count int) request {
		return request{r.needs, r.avoided.Union(topo.SetOf(nodes[:count]...))}
	}
	if len(nodes) == 0 {
		return r
	}
	if all := avoiding(len(nodes)); v.fits(all) {
		return all
	}
	return avoiding(sort.Search(len(nodes)-1, func(count int) bool { return !v.fits(avoiding(count + 1)) }))
}

// nodesCalled skips a name that is none of the pool's, since no job can get that node.
func (s *Scheduler) nodesCalled(names []string) (nodes []int) {
	for _, name := range names {
		node, err := s.names.Find(name)
		if err == nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// SetAside has all jobs keep off a host from now on, unless they can never fit without it. Start follows.
func (s *Scheduler) SetAside(host string) []Refusal {
	node, err := s.names.Find(host)
	if err != nil || slices.Contains(s.aside, node) {
		return nil
	}
	s.aside = append(s.aside, node)
	return s.settleAgain()
}
