package agent

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"tutti/internal/agent/linger"
	"tutti/internal/agent/takeover"
	"tutti/internal/signals"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/link"
	"tutti/internal/tree/wire"
)

// busyLimit is how long a launch that has failed waits for a start in progress. The keeper then cleans up instead.
const busyLimit = 3 * time.Second

// phase is how far an agent has got with leaving. It only ever rises.
type phase uint8

const (
	serving  phase = iota
	cleaning       // it waits for its own work, cleans up and sends the last output
	clean          // it waits for the agents below
	leaving        // it relays their last output
	saidBye        // it waits for the parent to close the link
)

// departure is the state of an agent's ending.
type departure struct {
	// stopping is closed when the launcher has begun to stop the job, and orphaned when the parent's link has ended.
	stopping, orphaned chan struct{}
	stop               func()
	// failedLate is closed if the job fails only after all its ranks have ended.
	failedLate chan struct{}
	failLate   func()
	// patient ends when nothing that the ranks have left is to be waited for any longer.
	patient      context.Context
	losePatience context.CancelFunc
	// busy counts the goroutines that prepare the node or start ranks.
	busy sync.WaitGroup

	phase phase
	// These can come in any phase. An agent that is stuck will never say goodbye, and so does not wait for that.
	stuck, parentGone bool
	// alone means that the ranks run on after the parent's loss, until they end.
	alone bool
	// over ends the loop, with err.
	over bool
	err  error
}

func newDeparture() departure {
	stopping, failedLate := make(chan struct{}), make(chan struct{})
	patient, losePatience := context.WithCancel(context.Background())
	return departure{
		stopping: stopping, orphaned: make(chan struct{}), stop: sync.OnceFunc(func() { close(stopping) }),
		failedLate: failedLate, failLate: sync.OnceFunc(func() { close(failedLate) }),
		patient: patient, losePatience: losePatience,
	}
}

// failLateIfStopped takes an order of the launcher's.
func (a *agent) failLateIfStopped(order wire.Signal) {
	if order.Stop && a.departure.phase == cleaning {
		a.departure.failLate()
	}
}

func (a *agent) parentLost(reason error) {
	close(a.departure.orphaned)
	a.departure.parentGone = true
	if a.setup == nil {
		a.departure.over = true
		return
	}

	a.tree.Close()
	a.stdin.stop()
	inStep := a.setup.Traits.Signalled && !a.setup.Traits.Tasks && a.ranks != nil
	silent := errors.Is(reason, link.ErrSilent)
	outlasts := inStep && a.orphanGrace.Lose(time.Now(), silent)
	switch {
	case outlasts:
		a.beginOrphanGrace()
	case a.setup.Strictness.OutlivesNodes && a.ranks != nil && !a.departure.isStopping():
		a.goOnAlone()
	default:
		a.killAll()
	}
	a.exitIfDone()
}

func (d *departure) isStopping() bool {
	select {
	case <-d.stopping:
		return true
	default:
		return false
	}
}

// goOnAlone lets the ranks finish without a launcher. Their tasks give the scheduler their statuses.
func (a *agent) goOnAlone() {
	a.departure.alone = true
	a.tree.Isolate()
	a.waiting.isolate()
	a.endIfAloneAndDone(false)
}

func (a *agent) endIfAloneAndDone(aborted bool) {
	if a.departure.alone && (aborted || a.ranks.Idle()) {
		a.departure.alone = false
		a.killAll()
	}
}

func (a *agent) killAll() {
	a.departure.losePatience()
	a.signal(wire.Signal{Signal: syscall.SIGKILL, Stop: true})
	a.shutDown(wire.Shutdown{Failed: true})
}

// orphanGrace is the time for which an agent in a scheduler's step outlasts its parent.
type orphanGrace struct {
	signals.Orphan
	alarm <-chan time.Time
	// takeover is nil unless the launcher has said where its last work is to go.
	takeover *takeover.Node
}

func (a *agent) beginOrphanGrace() {
	a.checkOrphanGrace()
	a.takeOverIfDue()
	a.endOrphanGraceIfIdle()
}

// takeOverIfDue lets the ranks finish without a launcher, once both its loss and the scheduler's SIGTERM are known.
func (a *agent) takeOverIfDue() {
	if !a.orphanGrace.Outlasts() || !a.orphanGrace.Warned() {
		return
	}
	a.orphanGrace.takeover.Begin()
	a.tree.Isolate()
	a.waiting.isolate()
}

// checkOrphanGrace asks anew at each alarm, because a SIGTERM that has come meanwhile moves the deadline.
func (a *agent) checkOrphanGrace() {
	due := a.orphanGrace.KillAt(a.setup.Signals, a.setup.Grace)
	switch {
	case due.IsZero():
	case time.Now().Before(due):
		a.orphanGrace.alarm = time.After(time.Until(due))
	default:
		a.killAll()
	}
}

func (a *agent) endOrphanGraceIfIdle() {
	// A node whose ranks have all ended still has its part in the verdict and the report.
	undecided := a.orphanGrace.takeover != nil && !a.orphanGrace.Warned()
	if a.orphanGrace.Outlasts() && !undecided && a.ranks.Idle() {
		a.departure.stop()
		a.shutDown(wire.Shutdown{Failed: true, Hurried: true, Grace: signals.CatchersLimit})
	}
}

// giveUp has the parent drop this node. The keeper cleans up once the agent has exited.
func (a *agent) giveUp(step string) {
	a.departure.stuck, a.departure.err = true, ErrStuck
	a.send(&wire.Message{Stuck: step})
	a.exitIfDone()
}

func (a *agent) shutDown(order wire.Shutdown) {
	if a.departure.phase != serving {
		return
	}
	a.departure.phase = cleaning
	a.sampling.end(order, a.leaveIfDone)

	go func() {
		abandoned := order.Failed && !deadlines.WaitFor(&a.departure.busy, busyLimit)
		if abandoned {
			a.Post(func() { a.departure.over, a.departure.err = true, ErrStuck })
			return
		}
		a.departure.busy.Wait()
		// What those goroutines have posted comes first.
		a.Post(func() { go a.cleanUp(order, a.lastLook()) })
	}()
}

// awaitChildren gives even filters only the order's grace period if that is hurried.
func (a *agent) awaitChildren(order wire.Shutdown) {
	ctx := a.departure.patient
	if order.Hurried {
		var cancel context.CancelFunc
		ctx, cancel = deadlines.WithLimit(ctx, order.Grace)
		defer cancel()
	}
	a.ranks.AwaitCatchers(order.Grace)

	left := children{
		setup: a.setup, table: a.options.Table, joinedTasks: a.joinedTasks, stdin: a.stdin.pipes,
		failedLate: a.departure.failedLate, tell: func(m *wire.Message) { a.Post(func() { a.send(m) }) },
	}
	left.await(ctx, order.Failed)
}

func (a *agent) lastLook() func() {
	if a.ranks == nil {
		return nil
	}
	return a.ranks.LastLook()
}

// cleanUp runs off the loop, which no longer changes the fields that it reads.
func (a *agent) cleanUp(order wire.Shutdown, lastLook func()) {
	if a.ranks != nil {
		a.awaitChildren(order)
		lastLook()
	}
	if order.Failed {
		a.removeRemains(order)
		a.streams.finish(0)
	} else {
		a.streams.finish(linger.DaemonTime)
		a.removeRemains(order)
	}

	a.Post(func() {
		a.departure.phase = clean
		a.leaveIfDone()
	})
}

func (a *agent) removeRemains(order wire.Shutdown) {
	keepDaemons := a.setup.Settings.KeepDaemons
	a.witness.Dismiss()
	if a.node != nil && !keepDaemons {
		for _, warning := range a.node.Engines.EndContainers() {
			a.Post(func() { a.Warn(warning) })
		}
	}
	a.options.Table.KillOffspring(keepDaemons)
	a.joinedTasks.Dismiss(order.Failed, keepDaemons)
	if a.node != nil {
		defer a.watchdog.Step("removing the job's files")()
		a.node.Close()
	}
}

// leaveIfDone says goodbye once this node is clean and the agents below have gone, after their last output.
func (a *agent) leaveIfDone() {
	if a.departure.phase != clean || !a.tree.Gone() || a.sampling.isAwaiting {
		return
	}
	a.departure.phase = leaving
	if a.sampling.digest.Ranks > 0 {
		a.send(&wire.Message{Digest: &a.sampling.digest})
	}

	go func() {
		a.streams.finishRelay()
		a.streams.takeover.Load().Finish()
		a.stdin.finish()
		a.Post(func() {
			a.send(&wire.Message{Bye: true})
			a.departure.phase = saidBye
			a.exitIfDone()
		})
	}()
}

// exitIfDone lets the parent close first. Closing a socket with unread data can destroy what was sent on it.
func (a *agent) exitIfDone() {
	d := &a.departure
	if d.parentGone && (d.phase == saidBye || d.stuck) {
		d.over = true
	}
}
