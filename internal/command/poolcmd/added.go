package poolcmd

import (
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher"
	"tutti/internal/pool"
	"tutti/internal/signals"
)

// ending is how a pool's own work, its command or its file of jobs, has ended.
type ending struct {
	status int
	// interrupted means that a signal has ended it, which is meant for the added jobs too.
	interrupted bool
}

// conclude waits for the jobs that were added from elsewhere, and returns the pool's status. Their own statuses are
// for those who added them.
func conclude(p *pool.Pool, heard <-chan launcher.Signal, own ending) (int, error) {
	if !own.interrupted {
		err := awaitAdded(p, heard)
		if err != nil {
			return 0, err
		}
	}

	undone := p.Steering().Undone()
	if own.status == 0 && undone > 0 {
		failure := job.Errorf("the pool was drained, and did not run %s", wording.Count(undone, "job"))
		failure.Cause = job.CauseDrained
		return 0, failure
	}
	return own.status, nil
}

func awaitAdded(p *pool.Pool, heard <-chan launcher.Signal) error {
	concluded := p.Steering().Conclude()
	select {
	case <-concluded: // A signal that came with the command's end then leaves its status as it is.
		return nil
	default:
	}

	for {
		select {
		case <-concluded:
			return nil
		case signal := <-heard:
			if signals.IsEnding(signal.Number) {
				return job.Interrupted(signal.Number)
			}
			if signal.Suspends() {
				suspend(p)
			}
		}
	}
}
