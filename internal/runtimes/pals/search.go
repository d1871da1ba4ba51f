package pals

import (
	"cmp"
	"slices"

	"tutti/internal/job"
)

// maxSurplus bounds the ports that a node holds beyond those that the job needs.
const maxSurplus = 128

// usualPorts lie below those that Linux gives to whoever asks for any. They also keep off the ranges that Flux (from
// 11000) and Slurm (often from 12000 or 20000) give to Cray MPICH's other jobs.
var usualPorts = job.Ports{First: 13000, Last: 19999}

// Search finds ports that are free on all nodes of a job. In each round the nodes claim what they can of a proposal,
// and the ports that all have claimed are kept. The first proposal is no larger than needed, so that launches which
// start together leave each other room. Later ones grow, until the whole range has been tried.
type Search struct {
	within        job.Ports
	need, surplus int
	// proposal is that of the present round, and untried lists the ports that none has had.
	proposal, untried []uint16
	tried             int
}

// NewSearch is for a job of some programs, which needs a port for each and one more. within may be zero, and offset
// says where in the range to begin.
func NewSearch(programs int, within job.Ports, offset int) *Search {
	within = cmp.Or(within, usualPorts)
	s := &Search{within: within, need: programs + 1, untried: slices.Collect(within.From(offset))}
	s.propose(nil)
	return s
}

// Proposal lists the ports that each node is to claim now, in the place of any earlier ones.
func (s *Search) Proposal() []uint16 { return s.proposal }

// Tried counts the ports of all proposals so far. A search that begins so much further on finds others.
func (s *Search) Tried() int { return s.tried }

// Narrow takes each node's claims. It returns the job's ports, or nil if there is a new proposal.
func (s *Search) Narrow(claims [][]uint16) ([]uint16, *job.Failure) {
	holders := map[uint16]int{}
	for _, ofNode := range claims {
		for _, port := range ofNode {
			holders[port]++
		}
	}
	common := slices.DeleteFunc(slices.Clone(s.proposal), func(port uint16) bool { return holders[port] < len(claims) })

	switch {
	case len(common) >= s.need:
		return common[:s.need], nil
	case len(s.untried) == 0:
		const form = "Cray MPICH needs %d ports that are free on all its nodes, and %v has only %d"
		return nil, job.Errorf(form, s.need, s.within, len(common)).Advise("name a wider range with --port-range")
	}

	s.surplus = min(2*s.surplus+s.need, maxSurplus)
	s.propose(common)
	return nil, nil
}

func (s *Search) propose(kept []uint16) {
	count := min(s.need-len(kept)+s.surplus, len(s.untried))
	s.proposal, s.untried = slices.Concat(kept, s.untried[:count]), s.untried[count:]
	s.tried += count
}
