package mpilib

import (
	"slices"

	"tutti/internal/runtimes/exchange"
)

// HangsIfRefused tells the spawn of an MPIPoolExecutor. The error only ends the thread that made it, and the program
// waits for ever for its results.
func HangsIfRefused(children []exchange.Child) bool {
	return len(children) == 1 && slices.Contains(children[0].Argv, "mpi4py.futures.server")
}
