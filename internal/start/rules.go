package start

import (
	"slices"

	"tutti/internal/hw/slingshot"
)

// NodeRules are what agents must know of schedulers, however they were started. A launch has the rules of all
// schedulers together, since a user's environment may hold the variables of one that tutti does not use.
// Variables are given as patterns for job.Names.
type NodeRules struct {
	// PerNode variables describe one node, so a rank gets its agent's values and never the launcher's.
	PerNode []string `cbor:"1,keyasint,omitempty"`
	// PerTask variables describe the task that started a process, so a rank gets nobody's.
	PerTask []string `cbor:"2,keyasint,omitempty"`
	// GPUGrant variables show that the lists of GPUs beside them are a scheduler's, and not the user's.
	GPUGrant []string `cbor:"3,keyasint,omitempty"`
	// Submitters are the commands that take their caller's variables to a batch job.
	Submitters []string `cbor:"4,keyasint,omitempty"`
	// Services are the systemd services whose resource limits a job inherits.
	Services []string `cbor:"5,keyasint,omitempty"`
	// PerStep variables tell an MPI library that the scheduler has started it, so a pool's script gets none.
	PerStep []string `cbor:"6,keyasint,omitempty"`
	// LaunchIDs are variables that programs take for the name of one launch. A pool's jobs would all have the same.
	LaunchIDs []string `cbor:"7,keyasint,omitempty"`
	// VNISources are for the launcher's advice alone, and do not travel.
	VNISources []slingshot.Source `cbor:"-"`
}

// With returns the rules of two schedulers together.
func (r NodeRules) With(other NodeRules) NodeRules {
	return NodeRules{
		PerNode:    slices.Concat(r.PerNode, other.PerNode),
		PerTask:    slices.Concat(r.PerTask, other.PerTask),
		PerStep:    slices.Concat(r.PerStep, other.PerStep),
		LaunchIDs:  slices.Concat(r.LaunchIDs, other.LaunchIDs),
		GPUGrant:   slices.Concat(r.GPUGrant, other.GPUGrant),
		Submitters: slices.Concat(r.Submitters, other.Submitters),
		Services:   slices.Concat(r.Services, other.Services),
		VNISources: slices.Concat(r.VNISources, other.VNISources),
	}
}
