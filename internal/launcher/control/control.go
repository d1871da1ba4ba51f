// Package control follows a launch from its start to its exit: the ranks' lives, the first cause of failure and the
// whole ending. It does no I/O and reads no clock: events go in, with the time, and actions come out.
//
// It is a pure core.
package control

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/sys/deadlines"
)

const (
	// inquestDelay is how long an abort that may be a reflex waits for the death that caused it. A peer can
	// notice a broken connection and abort before the dead rank's own agent has been heard.
	inquestDelay = 250 * time.Millisecond
	// exitInquestDelay is the same for an exit. An interpreter that has raised an exception closes its connections
	// long before it has ended.
	exitInquestDelay = 3 * time.Second
	// CollectLimit is the time that Collect has.
	CollectLimit = 7 * time.Second
	// killDelay is the time between SIGTERM and SIGKILL after a failure, unless the user has stated one.
	killDelay = time.Second
	// GiveUpDelay ends the wait for ranks that SIGKILL does not end. RollCall must take less.
	GiveUpDelay = 5 * time.Second
)

// phase only ever rises. Each has a deadline, but for running, for graceful while the scheduler decides, and for
// draining and flushing in no hurry.
// Start-up counts as running: package nodestate has its deadline.
type phase uint8

const (
	running    phase = iota
	inquest          // the failure on record may yet be replaced by its cause
	collecting       // time is up, and the ranks are being asked where they are
	graceful         // a signal that allows the grace period was sent
	stopping         // a failure's SIGTERM was sent
	killed
	closing  // the agents are cleaning up, and sending their last output
	cutting  // they were given up, and what carried them is ending
	draining // the ranks' output is being written
	flushing // tutti's own is
	done
)

// Config holds what a Core needs to know of the launch.
type Config struct {
	// Hosts names the nodes.
	Hosts []string
	// Scheduler names the one in whose job the launch runs, for messages.
	Scheduler string
	// Timeout, if not zero, is the time limit.
	Timeout, Grace, NodeTimeout time.Duration
	// Debug holds the time for which the job may be idle, and the ranks' tools.
	Debug job.Debugging
	// GraceStated means that Grace holds after a failure and for a scheduler's signals too.
	GraceStated bool
	// Lenient means that the scheduler may never kill the ranks, so Grace holds for its signals.
	Lenient bool
	// KeepGoing lets the other ranks run on when one has failed.
	KeepGoing  bool
	Strictness job.Strictness
	// Tolerant makes a death no failure, as long as some rank ends well.
	Tolerant bool
	// Remember keeps the ranks of spawned jobs that have ended well, for a report.
	Remember bool
}

// Core is the state of one launch.
type Core struct {
	config    Config
	actions   []Action
	result    Result
	rankTable rankTable

	phase    phase
	since    time.Time // the start of the phase
	deadline time.Time // its end
	// limitAt is when the time limit is reached, until it has been.
	limitAt time.Time
	// timeLeft takes its place while a script is stalled.
	timeLeft time.Duration
	endings  signals.Endings
	// suspendedAt is when the ending's clock was stopped, or zero while it runs.
	suspendedAt time.Time
	// present holds the nodes that have answered the roll call.
	present  map[int]bool
	idle     idleness
	deaths   deaths
	eviction eviction
	ending   ending

	countdowns countdowns
}

// New returns the core of a launch that begins now, and has no job yet.
func New(now time.Time, config Config) *Core {
	c := &Core{config: config, rankTable: newRankTable(), present: map[int]bool{}}
	c.ending.lingering = map[int]bool{}
	c.idle.limit = config.Debug.IdleLimit()
	if config.Timeout > 0 {
		c.limitAt = now.Add(config.Timeout)
	}
	return c
}

// Next returns the oldest action that is due, or nil.
func (c *Core) Next() Action {
	if len(c.actions) == 0 {
		return nil
	}
	next := c.actions[0]
	c.actions = c.actions[1:]
	return next
}

func (c *Core) do(action Action) {
	if c.phase != done {
		c.actions = append(c.actions, action)
	}
}

// Result returns the outcome so far. A Failure that it has once shown never changes.
func (c *Core) Result() Result { return c.result }

// Ending reports whether the launch is being stopped or is over, so that no job may be added.
func (c *Core) Ending() bool { return c.phase != running }

// Closing reports whether the agents have been told to leave.
func (c *Core) Closing() bool { return c.phase >= closing }

// Deadline returns when Tick is next due, or zero.
func (c *Core) Deadline() time.Time {
	switch {
	case c.phase == done:
		return time.Time{}
	case c.isSuspended():
		return c.limitAt
	case c.phase == running:
		return deadlines.Earliest(
			c.limitAt, c.rankTable.strandedAt(), c.idle.wait.Due(), c.deaths.deadlockedAt, c.countdowns.due(),
		)
	}
	return deadlines.Earliest(c.limitAt, c.deadline, c.ending.verdictAt, c.ending.agents.Due())
}

// Tick tells the core the time.
func (c *Core) Tick(now time.Time) {
	if c.phase == done {
		return
	}
	if reached(now, c.limitAt) {
		c.timeUp(now)
	}
	if c.isSuspended() {
		return
	}
	if c.phase == running {
		c.killIfCountedDown(now)
	}
	if c.phase == running {
		c.failStranded(now)
	}
	if c.phase == running {
		c.stopIfIdle(now)
	}
	if c.phase >= closing {
		c.tickEnding(now)
		return
	}
	if !reached(now, c.deadline) {
		return
	}

	switch c.phase {
	case inquest:
		c.stopAfterFailure(now)
	case collecting:
		c.Collected(now)
	case graceful, stopping:
		c.kill(now)
	case killed:
		c.giveUp(now)
	}
}

func reached(now, deadline time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

func (c *Core) enter(now time.Time, next phase, limit time.Duration) {
	c.Resumed(now) // A job that moves on is not stopped.
	c.phase, c.since, c.deadline = next, now, now.Add(limit)
}

// Fail records a failure, unless one came before, and stops all ranks.
func (c *Core) Fail(now time.Time, failure *job.Failure) {
	if c.phase == inquest && (failure.Proc != nil || failure.Cause == job.CauseNodeLost) {
		c.result.Failure = nil
	}
	c.record(failure)
	if c.phase <= inquest {
		c.stopAfterFailure(now)
	}
}

// record keeps the first failure that comes in time for a verdict.
func (c *Core) record(failure *job.Failure) {
	if c.result.Failure == nil && c.phase < flushing {
		c.result.Failure = failure
	}
}

// Cancel is Fail for what is no fault of the ranks, such as a signal to an agent. They get the grace period.
func (c *Core) Cancel(now time.Time, signal syscall.Signal, toGroup bool, failure *job.Failure) {
	if c.endings.Echoes(now, signal) {
		return
	}
	c.record(failure)
	c.result.Cancellation = cmp.Or(c.result.Cancellation, failure)
	c.eviction.firm = c.eviction.firm || !signals.MayBeEcho(signal)
	c.beginGrace(now, Stop{Signal: signal, ToGroup: toGroup})
}

func (c *Core) beginGrace(now time.Time, stop Stop) {
	c.losePatience(now)
	if c.phase <= collecting {
		c.stop(now, graceful, stop, c.config.Grace)
	}
}

// Signalled handles the user's signal to end the job. The ranks get it, and the grace period.
// A later SIGINT kills them, as does any signal after a failure.
func (c *Core) Signalled(now time.Time, signal syscall.Signal, toGroup bool) {
	news := c.endings.Interrupt(now, signal)
	if !news {
		return
	}

	before := c.phase
	c.Cancel(now, signal, toGroup, job.Interrupted(signal))
	switch {
	case before <= collecting:
	case before >= closing: // only a slow reader or a rank's children can be keeping the user waiting
		c.hurry(now, lastWait)
	case before == graceful && !signals.CutsGraceShort(now, signal, c.since):
	default:
		c.result.Impatient = before == graceful
		c.hurry(now, drainWait)
		c.kill(now)
	}
}

// timeUp records the cause before it has the ranks' places collected, so that a job that ends meanwhile still fails.
// A launch that is ending anyway only stops waiting for its reader.
func (c *Core) timeUp(now time.Time) {
	c.limitAt, c.eviction.firm = time.Time{}, true
	c.result.Cancellation = cmp.Or(c.result.Cancellation, c.timeLimit())
	if c.phase == running {
		c.record(c.timeLimit())
		c.enter(now, collecting, CollectLimit)
		c.do(Collect{})
		return
	}
	c.losePatience(now)
}

// Stalled says whether a pool's script only waits for other jobs. Its time limit is put off by as long as it does.
func (c *Core) Stalled(now time.Time, stalled bool) {
	switch {
	case stalled && c.limitAt.After(now):
		c.limitAt, c.timeLeft = time.Time{}, c.limitAt.Sub(now)
	case !stalled && c.timeLeft > 0:
		c.limitAt, c.timeLeft = now.Add(c.timeLeft), 0
	}
}

// Active says, before each Tick, when the job last wrote something.
func (c *Core) Active(at time.Time) { c.idle.active(at) }

func (c *Core) stopIfIdle(now time.Time) {
	over := c.idle.wait.Tick(now)
	if !over {
		return
	}

	message := fmt.Sprintf("the job wrote nothing for %v (--idle-timeout)", c.config.Debug.IdleTimeout)
	c.record(&job.Failure{Cause: job.CauseIdle, Status: job.StatusTimeLimit, Message: message})
	c.eviction.firm, c.ending.wasIdle = true, true
	c.enter(now, collecting, CollectLimit)
	c.do(Collect{Idle: true})
}

func (c *Core) timeLimit() *job.Failure { return job.TimeLimit(c.config.Timeout) }

// Collecting reports whether the answer to Collect is still wanted.
func (c *Core) Collecting() bool { return c.phase == collecting }

// Collected ends what Collect began.
func (c *Core) Collected(now time.Time) {
	switch {
	case c.phase != collecting:
	case c.result.Cancellation != nil:
		c.Cancel(now, syscall.SIGTERM, false, c.timeLimit())
	default: // An idle job may start again, so its agents get their usual time to leave.
		c.stop(now, graceful, Stop{Signal: syscall.SIGTERM}, c.config.Grace)
	}
}

func (c *Core) stopAfterFailure(now time.Time) {
	strictness := c.config.Strictness
	if strictness.KillsOnAbort && c.result.Failure.Cause == job.CauseAbort {
		c.stop(now, stopping, Stop{Signal: syscall.SIGKILL}, killDelay)
		return
	}

	wait := cmp.Or(strictness.KillDelay, killDelay)
	if c.survivorsHaveGrace() {
		wait = c.config.Grace
	}
	c.stop(now, stopping, Stop{Signal: syscall.SIGTERM}, wait)
}

func (c *Core) stop(now time.Time, next phase, stop Stop, wait time.Duration) {
	c.enter(now, next, wait)
	c.result.Stopped = c.rankTable.live
	if culprit := c.result.Failure.Proc; culprit != nil && c.Running(*culprit) {
		c.result.Stopped--
	}
	c.do(stop)
	c.settle(now)
}

// inGrace reports whether the ranks are using the grace period.
func (c *Core) inGrace() bool {
	return c.phase == graceful || c.phase == stopping && c.survivorsHaveGrace()
}

func (c *Core) survivorsHaveGrace() bool {
	return c.config.GraceStated || c.config.Strictness.GraceAfterFailure
}

func (c *Core) kill(now time.Time) {
	if c.phase == killed {
		return
	}
	if c.inGrace() {
		c.result.Killed, c.result.Overdue = c.rankTable.live, c.eviction.allowed
	}
	c.enter(now, killed, GiveUpDelay)
	c.do(Stop{Signal: syscall.SIGKILL})
	c.do(RollCall{})
}

// Present says that a node has answered the roll call.
func (c *Core) Present(node int) { c.present[node] = true }

// giveUp blames a rank for surviving SIGKILL only if its agent was there to send it.
func (c *Core) giveUp(now time.Time) {
	for rank := range c.Ranks() {
		switch {
		case rank.Ended:
		case c.present[rank.Node]:
			c.result.Stuck++
		default:
			c.noteSilent(c.config.Hosts[rank.Node])
			c.result.Killed = max(0, c.result.Killed-1)
		}
	}
	c.close(now)
}

// Conclude ends a launch that starts no job.
func (c *Core) Conclude(now time.Time) { c.settle(now) }

// settle goes on to the ending once no rank is left.
func (c *Core) settle(now time.Time) {
	if c.rankTable.live == 0 && c.phase < closing {
		c.failIfNoneSurvived()
		c.close(now)
	}
}

// SetHosts follows a spawn that has added some. The earlier ones keep their places.
func (c *Core) SetHosts(hosts []string) { c.config.Hosts = hosts }
