package control

import (
	"time"

	"tutti/internal/job"
	"tutti/internal/sys/deadlines"
)

// countdowns are the times at which a scheduler would kill the step, if its tasks ended as their ranks do.
type countdowns struct {
	// first is the rank that ended first, and waitEnds the end of the time that the others then have.
	first    job.Proc
	waitEnds time.Time
	// losses are the ranks that have ended without MPI_Finalize, the oldest first.
	losses []loss
}

type loss struct {
	proc job.Proc
	due  time.Time
}

func (d *countdowns) due() time.Time {
	if len(d.losses) == 0 {
		return d.waitEnds
	}
	return deadlines.Earliest(d.waitEnds, d.losses[0].due)
}
