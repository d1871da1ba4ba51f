// Package control follows the life of a launch's jobs and finds the first cause of failure.
// It does no I/O and reads no clock: events go in, with the time, and actions come out.
package control

import (
	"fmt"
	"syscall"
	"time"

	"tutti/internal/job"
)

const (
	// killDelay is the time between SIGTERM and SIGKILL after a failure.
	killDelay = time.Second
	// giveUpDelay ends the wait for ranks that SIGKILL does not end.
	giveUpDelay = 5 * time.Second
	// inquestDelay is how long an abort that may be a reflex waits for the death that caused it. A peer can
	// notice a broken connection and abort before the dead rank's own agent has been heard.
	inquestDelay = 250 * time.Millisecond
	// EchoWindow is the time within which a repeated signal is the same one. timeout(1) sends each twice.
	EchoWindow = 10 * time.Millisecond
)

// Action is something that the launcher must do.
type Action struct {
	// Signal, if not zero, goes to all ranks, and ranks that have not started never will.
	Signal syscall.Signal
	// Started is a job all of whose ranks now run, and Ended one of which none is left.
	Started, Ended job.ID
	// Finish means that no rank is left to wait for. Grace is what remains of an interrupted job's time.
	Finish bool
	Grace  time.Duration
}

type phase uint8

const (
	running  phase = iota
	inquest        // the failure on record may yet be replaced by its cause
	graceful       // the user's signal was passed on
	stopping       // a failure's SIGTERM was sent
	killed
)

// Config holds what a Core needs to know of the launch.
type Config struct {
	// Hosts names the nodes.
	Hosts []string
	Grace time.Duration
	// KeepGoing lets the other ranks run on when one has failed.
	KeepGoing bool
}

// Core is the state of one launch.
type Core struct {
	config Config
	jobs   map[job.ID]*life
	// active holds the jobs that still have ranks.
	active   map[job.ID]*life
	live     int
	phase    phase
	finished bool
	since    time.Time // the start of the phase
	deadline time.Time // its end
	actions  []Action
	result   Result
}

// Result is the outcome of a launch.
type Result struct {
	// Failure is the first one, or nil.
	Failure *job.Failure
	// Stopped counts the other ranks that were still running when the job was stopped.
	Stopped int
	// Killed counts those of them that were still there when the grace period ended.
	Killed int
	// Stuck counts the ranks that survived SIGKILL.
	Stuck int
}

// New returns the core of a launch that has no job yet.
func New(config Config) *Core {
	return &Core{config: config, jobs: map[job.ID]*life{}, active: map[job.ID]*life{}}
}

// Actions returns what has become due since the last call.
func (c *Core) Actions() []Action {
	actions := c.actions
	c.actions = nil
	return actions
}

// Result returns the outcome so far.
func (c *Core) Result() Result { return c.result }

// Ending reports whether the launch is being stopped or is over, so that no job may be added.
func (c *Core) Ending() bool { return c.phase != running || c.finished }

// Deadline returns when Tick is next due, or zero.
func (c *Core) Deadline() time.Time {
	if c.phase != running || c.finished {
		return c.deadline
	}
	var next time.Time
	for _, j := range c.active {
		if !j.strandedAt.IsZero() && (next.IsZero() || j.strandedAt.Before(next)) {
			next = j.strandedAt
		}
	}
	return next
}

// Tick tells the core the time.
func (c *Core) Tick(now time.Time) {
	if due := c.Deadline(); due.IsZero() || now.Before(due) {
		return
	}
	switch c.phase {
	case running:
		c.failStranded(now)
	case inquest:
		c.stop(now, stopping, syscall.SIGTERM, killDelay)
	case graceful, stopping:
		c.kill(now)
	case killed:
		c.result.Stuck = c.live
		c.finish(now)
	}
}

// Fail records a failure, unless one came before, and stops all ranks.
func (c *Core) Fail(now time.Time, failure *job.Failure) {
	if c.phase == inquest && !c.finished && (failure.Proc != nil || failure.Cause == job.CauseNodeLost) {
		c.result.Failure = nil
	}
	c.record(failure)
	if c.stoppable() {
		c.stop(now, stopping, syscall.SIGTERM, killDelay)
	}
}

func (c *Core) stoppable() bool { return c.phase <= inquest && !c.finished }

// Cancel is Fail for what is no fault of the ranks. They get a signal, and the grace period.
func (c *Core) Cancel(now time.Time, signal syscall.Signal, failure *job.Failure) {
	c.record(failure)
	if c.stoppable() {
		c.stop(now, graceful, signal, c.config.Grace)
	}
}

// Interrupt handles the user's signal to end the job. The ranks get it, and the grace period; a second SIGINT kills them.
func (c *Core) Interrupt(now time.Time, signal syscall.Signal) {
	c.record(&job.Failure{
		Cause: job.CauseInterrupted, Status: job.StatusSignal + int(signal),
		Message: "interrupted by " + job.SignalName(signal),
	})
	switch {
	case c.stoppable():
		c.stop(now, graceful, signal, c.config.Grace)
	case c.phase == graceful && (signal != syscall.SIGINT || now.Sub(c.since) < EchoWindow):
	case c.phase != killed:
		c.kill(now)
	}
}

func (c *Core) record(failure *job.Failure) {
	if c.result.Failure == nil {
		c.result.Failure = failure
	}
}

func (c *Core) stop(now time.Time, next phase, signal syscall.Signal, wait time.Duration) {
	c.phase, c.since, c.deadline = next, now, now.Add(wait)
	c.result.Stopped = c.live
	if culprit := c.result.Failure.Proc; culprit != nil && c.jobs[culprit.Job] != nil && !c.jobs[culprit.Job].ranks[culprit.Rank].ended {
		c.result.Stopped--
	}
	c.actions = append(c.actions, Action{Signal: signal})
	c.settle(now)
}

func (c *Core) kill(now time.Time) {
	if c.phase == graceful {
		c.result.Killed = c.live
	}
	c.phase, c.since = killed, now
	if !c.finished {
		c.deadline = now.Add(giveUpDelay)
	}
	c.actions = append(c.actions, Action{Signal: syscall.SIGKILL})
}

// settle finishes the launch once no rank is left.
func (c *Core) settle(now time.Time) {
	if c.live == 0 {
		c.finish(now)
	}
}

func (c *Core) finish(now time.Time) {
	if c.finished {
		return
	}
	action := Action{Finish: true}
	if c.phase == graceful {
		action.Grace = max(0, c.deadline.Sub(now))
	}
	c.finished, c.deadline = true, time.Time{}
	c.actions = append(c.actions, action)
}

// Status returns the launch's exit status.
func (r Result) Status() int {
	if r.Failure == nil {
		return 0
	}
	return r.Failure.Status
}

// Lines gives the verdict: the first cause, then the next step or what became of the other ranks.
func (r Result) Lines() []string {
	if r.Failure == nil || r.Failure.Message == "" {
		return nil
	}
	lines := r.Failure.Lines()
	switch {
	case r.Stuck > 0:
		lines = append(lines, job.Count(r.Stuck, "rank")+" survived SIGKILL, probably stuck in a file system or a driver")
	case r.Killed > 0:
		lines = append(lines, fmt.Sprintf("killed %s that had not ended; --grace sets the time allowed", job.Count(r.Killed, "rank")))
	case r.Stopped == 0 || r.Failure.Cause == job.CauseStart:
	case r.Failure.Proc == nil:
		lines = append(lines, "stopped "+job.Count(r.Stopped, "rank"))
	case r.Stopped == 1:
		lines = append(lines, "stopped the other rank")
	default:
		lines = append(lines, fmt.Sprintf("stopped the other %d ranks", r.Stopped))
	}
	return lines
}

// Stopped reports whether the ranks were told to stop.
func (c *Core) Stopped() bool { return c.phase != running }

// Conclude ends a launch that starts no job.
func (c *Core) Conclude(now time.Time) { c.settle(now) }

// Live returns the number of ranks that have yet to end.
func (c *Core) Live() int { return c.live }
