package mpi

import (
	"fmt"
	"strings"
	"testing"

	. "tutti/test/harness"
)

func awaitStderr(r *Running, text string) {
	r.T.Helper()
	Await(r.T, text, func() bool { return strings.Contains(r.Stderr.String(), text) })
}

func TestKeepGoingEndsWhenARankDiesBeforeFinalize(t *testing.T) {
	ForLibraries(t, AllLibraries, func(t *testing.T, l Library) {
		s := NewShell(t, QuickInit...)
		job := s.Start("exec tutti --keep-going --oversubscribe --stdin all -n 3 %s desert", l.Program(t))
		for rank := range 3 {
			awaitStderr(job, fmt.Sprintf("rank %d is ready", rank))
		}
		_, err := job.Stdin.Write([]byte("die\n"))
		Must(t, err)
		awaitStderr(job, "exited with status 7")
		Must(t, job.Stdin.Close())

		r := job.Wait().Exits(7).Mentions("^tutti: rank 2 on .* exited with status 7")
		if l == MPICH4 || l == IntelMPI {
			r.Mentions("^tutti: stopped 2 ranks that waited in MPI_Finalize for the dead$")
		} else {
			r.PrintsLines("rank 0 finished", "rank 1 finished")
		}
	})
}
