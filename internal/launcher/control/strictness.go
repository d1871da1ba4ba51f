package control

import (
	"fmt"
	"syscall"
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

// countDownFrom takes a rank's exit.
func (c *Core) countDownFrom(now time.Time, proc job.Proc, r *rank) {
	rules, d := c.config.Strictness, &c.countdowns
	if proc.Job != job.First {
		return
	}

	if rules.ExitWait > 0 && d.waitEnds.IsZero() {
		d.first, d.waitEnds = proc, now.Add(rules.ExitWait)
	}
	if rules.LossDelay > 0 && r.inMPI() {
		d.losses = append(d.losses, loss{proc, now.Add(rules.LossDelay)})
	}
}

func (c *Core) killIfCountedDown(now time.Time) {
	d, j := &c.countdowns, c.rankTable.jobs[job.First]
	if reached(now, d.waitEnds) {
		deed := fmt.Sprintf("ended %v before the others, the most that --wait or WaitTime allows", c.config.Strictness.ExitWait)
		c.killStep(now, c.blame(j, d.first, job.CauseTimeLimit, job.StatusTimeLimit, deed))
		return
	}

	for len(d.losses) > 0 && reached(now, d.losses[0].due) {
		lost := d.losses[0].proc
		d.losses = d.losses[1:]
		if len(c.rankTable.liveOn([]int{j.layout.NodeOf(lost.Rank)})) > 0 {
			c.killStep(now, c.blame(j, lost, job.CauseNoFinalize, job.StatusLeftEarly, "exited without calling MPI_Finalize"))
			return
		}
	}
}

// killStep sends SIGKILL with no warning. An earlier failure stays the cause.
func (c *Core) killStep(now time.Time, failure *job.Failure) {
	c.record(failure)
	cause := *c.result.Failure
	cause.KilledStep = true
	c.Restate(cause)
	c.stop(now, stopping, Stop{Signal: syscall.SIGKILL}, killDelay)
}

// spares reports whether the other ranks run on after this one's failure.
func (c *Core) spares(r *rank) bool {
	rules := c.config.Strictness
	switch r.stage {
	case finalized: // Nobody waits for it any more.
		return !rules.AfterFinalize
	case unjoined:
		return rules.SparesOutsiders
	}
	return rules.SparesInsiders
}

// leaveBehind goes on without some nodes, whose tasks answer for their own ranks.
func (c *Core) leaveBehind(now time.Time, lost []int) {
	dead := c.rankTable.liveOn(lost)
	for _, proc := range dead {
		c.end(c.rankTable.find(proc))
	}
	for _, node := range lost {
		c.Lingering(node, false)
	}

	c.do(Bury{Procs: dead})
	c.settle(now)
}
