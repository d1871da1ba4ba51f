package restart

import (
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/place"
)

// Withdraw leaves nodes out of all later attempts. It belongs to a Replace.
func (s *Series) Withdraw(nodes []int) { s.lose(nodes) }

// Shortage returns how many nodes the next attempt lacks even with its spares, and the lost ones that may yet be taken
// back. Before there has been a plan, every node is wanted.
func (s *Series) Shortage(nodes []place.Node) (lacking int, candidates []int) {
	for _, node := range s.Lost {
		if when, was := s.readmitted[node]; !was || when < len(s.Attempts) {
			candidates = append(candidates, node)
		}
	}
	if s.Plan == nil {
		return len(candidates), candidates
	}

	lacking = len(s.Displaced())
	for i, node := range nodes {
		if !node.Spare && !s.isLost(i) && !s.Plan.Layout.Has(i) {
			lacking--
		}
	}
	return max(lacking, 0), candidates
}

// Readmit takes back some of the candidates of Shortage. It belongs to a Replace.
func (s *Series) Readmit(nodes []int) {
	for _, node := range nodes {
		s.readmitted[node] = len(s.Attempts)
	}
	s.Lost = slices.DeleteFunc(slices.Clone(s.Lost), func(node int) bool { return slices.Contains(nodes, node) })
}

func (s *Series) lose(nodes []int) {
	s.Lost = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Lost, nodes))))
}

func (s *Series) isLost(node int) bool {
	_, found := slices.BinarySearch(s.Lost, node)
	return found
}

// Survivors returns those of some nodes that can still have agents.
func (s *Series) Survivors(nodes []int) []int {
	return slices.DeleteFunc(slices.Clone(nodes), s.isLost)
}

// Displaced returns the parts of the plan whose nodes are lost.
func (s *Series) Displaced() (parts []job.NodePlan) {
	if s.Plan == nil {
		return nil
	}
	for _, part := range s.Plan.Nodes {
		if s.isLost(part.Node) {
			parts = append(parts, part)
		}
	}
	return parts
}

// Candidates returns the hosts on which a spare may be leased: those that are not lost, of which the launch has no
// part yet, and that the job's own list names, if it has one.
func (s *Series) Candidates(nodes []place.Node, listed []job.Host) (hosts []job.Host) {
	for i, node := range nodes {
		isNamed := func(host job.Host) bool { return strings.EqualFold(host.Name, node.Name) }
		allowed := len(listed) == 0 || slices.ContainsFunc(listed, isNamed)
		if allowed && node.Part == nil && !s.isLost(i) {
			hosts = append(hosts, job.Host{Name: node.Name})
		}
	}
	return hosts
}
