package pool

import (
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
)

// census numbers the jobs, decides which are still taken, and counts those that have ended. The lines of a file and
// their launches are that file's to count and to hold back.
type census struct {
	lastNumber int
	ended      diagnosis.Counts
	drained    bool

	// added counts the jobs that were given the pool's id, and still wait or run.
	added int
	// concluded is set once the pool's own work is over, and closed once no added job is left either.
	concluded chan struct{}
}

func (c *client) isOfLine() bool { return c.Line != 0 }

func errDrained() *job.Failure {
	failure := job.Errorf("the pool has been drained, and starts no more jobs").Advise("run this one in another pool")
	failure.Cause = job.CauseDrained
	return failure
}

// bar returns why a new job is not taken, or nil.
func (n *census) bar(c *client) *job.Failure {
	switch {
	case c.isOfLine(), c.Trial:
	case n.drained:
		return errDrained()
	case n.concluded != nil && (!c.Added || n.added == 0):
		return errEnded()
	}
	return nil
}

// refused takes a job that has never been in the queue. One that was to be added never became the pool's.
func (n *census) refused(c *client, refusal *job.Failure) {
	switch {
	case c.isOfLine(), c.Trial, c.Added:
	case refusal.Cause == job.CauseDrained:
		n.ended.Left++
	default:
		n.ended.Failed++
	}
}

// admitted takes a job that has entered the queue.
func (n *census) admitted(c *client) {
	if c.Added {
		n.added++
	}
	if c.Number == 0 && !c.Trial {
		n.lastNumber++
		c.Number = n.lastNumber
	}
}

// retired takes an admitted job whose processes are gone.
func (n *census) retired(c *client) {
	switch {
	case c.isOfLine(), c.Trial:
	case c.succeeded:
		n.ended.Done++
	case c.stoppedBy == job.CauseCancelled:
		n.ended.Cancelled++
	case c.stoppedBy == job.CauseDrained:
		n.ended.Left++
	default:
		n.ended.Failed++
	}

	if c.Added {
		n.added--
		n.closeIfOver()
	}
}

func (n *census) closeIfOver() {
	if n.concluded == nil || n.added > 0 {
		return
	}
	select {
	case <-n.concluded:
	default:
		close(n.concluded)
	}
}
