// Package rankcmd builds the command of one rank, from the recipe that the ranks of its program share.
package rankcmd

import (
	"tutti/internal/agent/node"
	"tutti/internal/job"
	"tutti/internal/runtimes/framework"
	"tutti/internal/runtimes/mpilib"
)

// steps is all that is done to a rank's command, in order. A step sees what the earlier ones have added.
var steps = []func(*builder) error{
	// These set variables. libpmix's yield to any that are set already.
	addContainerSettings,
	addPMIx,
	forMPI(addIdentity),
	forMPI(addPALS),
	addFramework,
	addTorchrun,
	addSlingshot,
	confineToGPUs,

	// These hand the variables to a container, so no later step may set one.
	forwardIntoContainer,
	addEngineFlags,

	// These change the arguments. Each goes outside the ones before it.
	fillInLocalRank,
	addTools,
	addTracer,
}

// Command is what a rank's process runs.
type Command struct {
	Path, Dir string
	Argv      []string
	Env       job.Env
	// Wrapped means that the process most likely runs the real program as its child.
	Wrapped bool
	// Held means that the process stops itself at its start, and waits for SIGCONT.
	Held bool
}

// Rank is what sets one rank apart from the others of its program.
type Rank struct {
	Proc job.Proc
	// Size is that of its job.
	Size int
	// Seats are those of its job on this node, and Local is the index of its own.
	Seats []job.Seat
	Local int
	// PMI holds the variables with which it reaches PMI.
	PMI job.Env
	// Group is a function because only a framework needs it, and it takes time in a large job.
	Group func() framework.Group
	// CrashRecord is the file in which a tracer is to note its crash.
	CrashRecord string
}

func (r Rank) identity() mpilib.Identity {
	return mpilib.Identity{Rank: r.Proc.Rank, Size: r.Size, LocalRank: r.Local, LocalSize: len(r.Seats)}
}

type builder struct {
	Command
	node   *node.Node
	recipe *node.Recipe
	rank   Rank
	// gpus holds the positions of those that the rank is to see.
	gpus []int
}

// Build also lets the rank connect to libpmix, and may wait for file systems.
func Build(n *node.Node, recipe *node.Recipe, rank Rank) (Command, error) {
	b := builder{
		Command: Command{Path: recipe.Path, Dir: recipe.Dir, Argv: recipe.Argv, Env: recipe.Env, Wrapped: recipe.Shell},
		node:    n, recipe: recipe, rank: rank, gpus: rank.Seats[rank.Local].GPUs,
	}

	if recipe.Complete {
		return b.Command, nil
	}

	for _, step := range steps {
		err := step(&b)
		if err != nil {
			return Command{}, err
		}
	}
	return b.Command, nil
}
