package pals

import (
	"slices"

	"tutti/internal/runtimes/mpilib"
)

// Program is one that a node's ranks may run.
type Program struct {
	_       struct{} `cbor:",toarray"`
	App     int
	Name    string
	Library mpilib.Library
	// Spawns means that it is built on Cray MPICH, and has a call of MPI_Comm_spawn.
	Spawns bool
}

// Programs are those of all nodes. Nearly always the nodes agree, so only the first one's and the exceptions are kept.
type Programs struct {
	usual   []Program
	unusual map[int][]Program
	isBegun bool
}

// Add takes one node's.
func (p *Programs) Add(node int, programs []Program) {
	switch {
	case !p.isBegun:
		p.usual, p.isBegun = programs, true
	case slices.Equal(programs, p.usual):
	case p.unusual == nil:
		p.unusual = map[int][]Program{node: programs}
	default:
		p.unusual[node] = programs
	}
}

// of takes a node that has no agent, as in some dry runs, to be like the first.
func (p Programs) of(node int) []Program {
	programs, isUnusual := p.unusual[node]
	if isUnusual {
		return programs
	}
	return p.usual
}
