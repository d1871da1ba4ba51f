package start

import (
	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// Grant is one node's part of an allocation, for an agent that Slurm does not start.
type Grant struct {
	// Size is how many of the node's cores the job holds, as far as its slots tell.
	Size int `cbor:"1,keyasint,omitempty"`
	// CPUs or Cores says which those are, if the scheduler does.
	CPUs  topo.Set      `cbor:"2,keyasint,omitempty"`
	Cores []GrantedCore `cbor:"3,keyasint,omitempty"`
	// Shell, if set, is the scheduler's own remote shell for this node. One more word is the line for it to run.
	Shell []string `cbor:"4,keyasint,omitempty"`
	// Attach, if set, takes a login into the job. One more word is the pid of one of its processes.
	Attach []string `cbor:"5,keyasint,omitempty"`
}

// GrantedCore counts a core within its package, and that within the node, both from 0.
type GrantedCore struct{ Package, Core int }

// HasShell reports whether the scheduler's remote shell is the one to try. g may be nil.
func (g *Grant) HasShell(remote job.Remote) bool {
	return g != nil && len(g.Shell) > 0 && !remote.Named
}
