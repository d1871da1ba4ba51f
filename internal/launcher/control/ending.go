package control

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
)

const (
	// verdictDelay is how long the verdict waits for the ranks' last output.
	verdictDelay = time.Second
	// drainWait is how long after the grace period a launch in a hurry still waits for its agents and its reader.
	drainWait = 2 * time.Second
	// lastWait is what each later phase gets at least.
	lastWait = 200 * time.Millisecond
	// cutWait is the time that ssh or srun has to end once the links are cut.
	cutWait = 8 * time.Second
	// closeAllowance is added to twice the node timeout for the agents' leaving. It is a last resort: the links notice
	// a silent agent, and an agent a step that is stuck.
	closeAllowance = 30 * time.Second
	maxSilent      = 1000
)

// ending is the state of the phases from closing on.
type ending struct {
	// hurryAt, if set, is when to stop waiting for agents and the reader. A signal or the time limit sets it.
	hurryAt time.Time
	// agents runs out when they have taken too long with no output waiting.
	agents        deadlines.Wait
	outputWaiting bool
	// lingering holds the nodes that wait for processes that their ranks have left, which may take any time.
	lingering map[int]bool
	// verdictAt is when the verdict is given even though output is still to come.
	verdictAt         time.Time
	summarised, given bool
	// wasIdle means that the job has hung, as the processes that its ranks leave may do too.
	wasIdle bool
}

// hurry bounds the wait for agents and the reader.
func (c *Core) hurry(now time.Time, within time.Duration) {
	c.ending.hurryAt = deadlines.Earliest(c.ending.hurryAt, now.Add(within))
	if c.phase == closing || c.phase == draining || c.phase == flushing {
		c.deadline = deadlines.Earliest(c.deadline, now.Add(within))
	}
}

// enterUnlessHurried begins a phase that lasts for as long as the reader takes, or in a hurry, at least some time.
func (c *Core) enterUnlessHurried(now time.Time, next phase, least time.Duration) {
	c.enter(now, next, max(least, c.ending.hurryAt.Sub(now)))
	c.ending.agents = deadlines.Wait{}
	if c.ending.hurryAt.IsZero() {
		c.deadline = time.Time{}
	}
}

func (c *Core) close(now time.Time) {
	c.Resumed(now)
	shutDown := ShutDown{Failed: c.phase != running}
	switch {
	case c.eviction.patient:
		shutDown.Grace = signals.CatchersLimit
		c.hurry(now, signals.CatchersLimit+drainWait)
	case c.inGrace():
		shutDown.Grace = max(0, c.deadline.Sub(now))
	case c.phase == collecting && c.result.Cancellation != nil:
		c.hurry(now, c.config.Grace+drainWait)
	}
	shutDown.Hurried = !c.ending.hurryAt.IsZero() || c.result.Stuck > 0 || c.ending.wasIdle
	c.do(shutDown)

	c.enterUnlessHurried(now, closing, drainWait)
	c.ending.agents = c.patienceWithAgents(now.Add(shutDown.Grace))
	c.ending.verdictAt = now.Add(shutDown.Grace + verdictDelay)
}

func (c *Core) patienceWithAgents(from time.Time) deadlines.Wait {
	return deadlines.Begin(from, 2*c.config.NodeTimeout+closeAllowance)
}

// OutputWaiting says, before each Tick, whether some output has yet to be taken by its reader.
func (c *Core) OutputWaiting(waiting bool) { c.ending.outputWaiting = waiting }

// Lingering says that a node has begun or ceased to wait for processes that its ranks have left.
func (c *Core) Lingering(node int, waits bool) {
	if waits {
		c.ending.lingering[node] = true
	} else {
		delete(c.ending.lingering, node)
	}
}

// isExcused reports whether the agents have a reason not to have left.
func (e *ending) isExcused() bool { return e.outputWaiting || len(e.lingering) > 0 }

func (c *Core) tickEnding(now time.Time) {
	e := &c.ending
	if reached(now, e.verdictAt) {
		c.giveVerdict()
	}
	if e.isExcused() && reached(now, e.agents.Due()) {
		e.agents = c.patienceWithAgents(now)
	}
	tooSlow := e.agents.Tick(now)
	if !tooSlow && !reached(now, c.deadline) {
		return
	}

	switch c.phase {
	case closing:
		overdue := !e.isExcused() && now.Sub(c.since) >= drainWait
		if !overdue { // the agents may hold output that is lost with their links
			c.drop(e.outputWaiting)
		}
		c.enter(now, cutting, cutWait)
		e.agents = deadlines.Wait{}
		c.do(CutLinks{Overdue: overdue})
	case cutting:
		c.AgentsGone(now)
	case draining:
		c.drop(e.outputWaiting)
		c.eviction.inquiring = false
		c.Drained(now)
	case flushing:
		c.Flushed()
	}
}

// drop follows a hurry that has run out. A signal has recorded its failure, so only the time limit may have yet to.
func (c *Core) drop(outputWaiting bool) {
	c.record(c.timeLimit())
	c.result.Dropped = c.result.Dropped || outputWaiting
}

// Unfinished names the hosts whose agents were still there at CutLinks.
func (c *Core) Unfinished(hosts []string) {
	switch {
	case len(hosts) == 0:
	case c.result.Failure == nil:
		failure := job.Errorf("lost %.200s: tutti's agent did not finish cleaning up", hostlist.Fold(hosts))
		failure.Cause, failure.Host = job.CauseNodeSilent, hosts[0]
		c.record(failure)
	default:
		for _, host := range hosts {
			c.noteSilent(host)
		}
	}
}

func (c *Core) noteSilent(host string) {
	blamed := c.result.Failure.Cause == job.CauseNodeSilent && c.result.Failure.Host == host
	if !blamed && len(c.result.Silent) < maxSilent && !slices.Contains(c.result.Silent, host) {
		c.result.Silent = append(c.result.Silent, host)
	}
}

// AgentsGone says that all agents, and whatever carried them, have.
func (c *Core) AgentsGone(now time.Time) {
	if c.phase == closing || c.phase == cutting {
		c.failUnfinishedOrphans()
		c.enterUnlessHurried(now, draining, lastWait)
		c.do(Drain{})
	}
}

// Drained ends what Drain began. The verdict comes now, since that output could still have changed it.
func (c *Core) Drained(now time.Time) {
	if c.phase != draining {
		return
	}
	if c.eviction.inquiring {
		c.eviction.drained = true
		return
	}

	c.giveVerdict()
	c.enterUnlessHurried(now, flushing, lastWait)
	c.do(Flush{})
}

// Flushed ends what Flush began, and the launch.
func (c *Core) Flushed() {
	if c.phase == flushing {
		c.do(Exit{})
		c.phase = done
	}
}

func (c *Core) giveVerdict() {
	e, failure := &c.ending, c.result.Failure
	e.verdictAt = time.Time{}
	if !e.summarised {
		e.summarised = true
		c.do(Summarise{})
	}
	if e.given || failure == nil {
		return
	}

	e.given = true
	if failure.Cause == job.CauseNodeLost {
		c.do(Explain{Host: failure.Host})
	}
	c.do(Verdict{})
}

// Explained gives any better reason for the loss that Explain asked about. If the scheduler has killed all agents,
// no node was lost.
func (c *Core) Explained(reason string, killed start.Reason) {
	failure := *c.result.Failure
	switch {
	case killed.Kind != "":
		failure = *killed.Failure(c.config.Scheduler, syscall.SIGKILL)
		failure.Status = c.result.Failure.Status
	case reason != "":
		failure.Message = fmt.Sprintf("lost %s: %s", failure.Host, reason)
	}
	c.Restate(failure)
}

// Restate puts the failure of a Verdict in better words.
func (c *Core) Restate(failure job.Failure) { c.result.Failure = &failure }

// Suspended says that the job's processes have been stopped, by the scheduler or by Ctrl-Z. The clock of an ending that
// has begun then stands still, until Resumed, a signal or the time limit.
func (c *Core) Suspended(now time.Time) {
	if c.phase > running && c.phase <= closing && !c.isSuspended() {
		c.suspendedAt = now
	}
}

func (c *Core) isSuspended() bool { return !c.suspendedAt.IsZero() }

// Resumed puts the ending's deadlines off by the time of the suspension, if there was one.
func (c *Core) Resumed(now time.Time) {
	if !c.isSuspended() {
		return
	}
	lost := max(now.Sub(c.suspendedAt), 0)
	c.suspendedAt = time.Time{}

	for _, deadline := range []*time.Time{&c.deadline, &c.ending.hurryAt, &c.ending.verdictAt} {
		if !deadline.IsZero() {
			*deadline = deadline.Add(lost)
		}
	}
}
