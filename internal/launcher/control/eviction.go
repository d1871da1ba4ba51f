package control

import (
	"cmp"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/start"
)

// eviction is the state of a launch to which the scheduler has sent an ending signal.
type eviction struct {
	// patient means that the scheduler decides how long the ranks have. firm means that it may not: the user has.
	patient, firm bool
	// allowed means that the scheduler has said how long that is, and that the deadline is set.
	allowed bool
	// reason is the last that the user was told of.
	reason start.Reason
	// warnedAt is when the SIGTERM came about which the scheduler was last asked.
	warnedAt time.Time
	// inquiring means that Inquired is awaited, and drained that nothing else is.
	inquiring, drained bool
}

// Evicted handles an ending signal of the scheduler's, which has come to the launcher or to the agents' step.
// It sets no deadline, and lifts that of an earlier SIGTERM, unless the user has stated a grace period or the
// scheduler is lenient.
func (c *Core) Evicted(now time.Time, signal syscall.Signal, source signals.Source) {
	e := &c.eviction
	c.Resumed(now)
	c.recordEviction(job.Evicted(c.config.Scheduler, signal))
	c.result.Cancellation = cmp.Or(c.result.Cancellation, job.Evicted(c.config.Scheduler, signal))
	if signal == syscall.SIGTERM {
		c.inquire(now)
	}

	stop := Stop{Signal: signal, Source: source}
	switch {
	case e.allowed:
		return
	case c.config.GraceStated || c.config.Lenient || e.firm:
		c.beginGrace(now, stop)
		return
	case c.phase > graceful:
		c.hurry(now, signals.CatchersLimit+drainWait)
		return
	}

	e.patient, c.ending.hurryAt = true, time.Time{}
	if c.phase < graceful {
		c.stop(now, graceful, stop, 0)
	}
	if c.phase == graceful {
		c.deadline = time.Time{}
	}
}

// recordEviction also replaces the failure of the same signal, if that came first by another way.
func (c *Core) recordEviction(failure *job.Failure) {
	first := c.result.Failure
	signalled := first != nil && (first.Cause == job.CauseInterrupted || first.Cause == job.CauseCancelled)
	if signalled && first.Eviction == "" && first.Status == failure.Status && !c.ending.given {
		c.result.Failure = nil
	}
	c.record(failure)
}

// losePatience begins the grace period, if the ranks have had no deadline, and bounds what follows it.
func (c *Core) losePatience(now time.Time) {
	c.Resumed(now)
	if c.eviction.patient && c.phase == graceful {
		c.deadline = now.Add(c.config.Grace)
	}
	c.eviction.patient = false
	c.hurry(now, c.config.Grace+drainWait)
}

// inquire asks once for each event, of which every node reports.
func (c *Core) inquire(now time.Time) {
	e := &c.eviction
	news := c.endings.Warn(now)
	if news && !e.inquiring && c.phase < flushing {
		e.inquiring, e.warnedAt = true, now
		c.do(Inquire{})
	}
}

// Inquired ends what Inquire began. The user is told at once, since the launcher may be killed before the verdict.
func (c *Core) Inquired(now time.Time, reason start.Reason) {
	e := &c.eviction
	if !e.inquiring {
		return
	}
	e.inquiring = false

	news, first := reason.Failure(c.config.Scheduler, syscall.SIGTERM), c.result.Failure
	isVerdict := first.Eviction != "" && first.Status == news.Status && !c.ending.given
	if reason != e.reason && (isVerdict || reason.Kind != job.EvictedBySignal) {
		e.reason = reason
		c.do(Announce{Failure: news})
	}
	if isVerdict && reason == e.reason {
		c.result.Failure, c.result.Announced = news, true
	}

	if reason.Allowance > 0 && e.patient {
		c.endBy(now, e.warnedAt.Add(reason.Allowance))
	}
	if e.drained {
		c.Drained(now)
	}
}

// endBy gives the ranks a deadline that no further signal lifts.
func (c *Core) endBy(now, deadline time.Time) {
	c.eviction.patient, c.eviction.allowed = false, true
	left := max(deadline.Sub(now), 0)
	if c.phase == graceful {
		c.deadline = now.Add(left)
		left += drainWait
	}
	c.hurry(now, left)
}
