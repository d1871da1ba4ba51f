package agent

import (
	"fmt"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/tree/wire"
)

// Stop is a reason to end the job that arose on this node: a signal, or else the keeper's death.
// As an error, it is one that came before there was a launcher to tell.
type Stop struct {
	Signal     syscall.Signal
	KeeperFate string
}

func (s Stop) Error() string {
	if s.Signal == 0 {
		return s.KeeperFate
	}
	return "got " + job.SignalName(s.Signal)
}

// Fault returns what a node tells its parent of a stop. It is nil for a signal that does not end the job, since the
// launcher gets its own copy of that and passes it on.
func (s Stop) Fault(setup *wire.Setup) *wire.Fault {
	failure := job.Errorf("lost %s: %s", setup.Host, s.KeeperFate)
	failure.Cause, failure.Host = job.CauseNodeLost, setup.Host
	switch {
	case signals.Ends(setup.Signals, s.Signal):
		failure.Cause, failure.Status = job.CauseCancelled, job.StatusSignal+int(s.Signal)
		failure.Message = fmt.Sprintf("tutti's agent on %s %v", setup.Host, s)
	case s.Signal != 0:
		return nil
	}
	return &wire.Fault{Node: setup.Node, Failure: failure, Signal: s.Signal, RanksGone: s.Signal == 0}
}

// stopped has the launcher end the job.
func (a *agent) stopped(stop Stop) {
	if a.setup == nil {
		a.departure.err = stop
		a.parent.Close()
		return
	}

	if stop.Signal == 0 && a.setup.Settings.Tolerant { // The job can outlive a node only if that is gone.
		a.signal(wire.Signal{Signal: syscall.SIGKILL, Stop: true})
		a.parent.Close()
		return
	}

	fault := stop.Fault(a.setup)
	if fault != nil {
		a.send(&wire.Message{Fault: fault})
	}
}

// signal carries out an order for this node's ranks.
func (a *agent) signal(order wire.Signal) {
	if order.Stop {
		a.departure.stop()
	}
	if a.ranks != nil {
		a.ranks.Signal(order)
	}
}

// keeperSignalled takes the scheduler's signal to the keeper. Where the ranks are tasks, the first of them reports it
// instead, because the keeper is no task. Where the scheduler leaves other nodes out, the launcher passes its own on.
func (a *agent) keeperSignalled(signal syscall.Signal) {
	switch {
	case a.setup == nil && signals.IsEnding(signal):
		a.stopped(Stop{Signal: signal})
	case a.setup != nil && a.setup.Traits.Signalled && !a.setup.Traits.Tasks:
		a.stepSignalled(wire.Signal{Signal: signal})
	}
}

// stepSignalled gives a scheduler's signal to this node only, since every node gets its own.
func (a *agent) stepSignalled(order wire.Signal) {
	if order.Signal == syscall.SIGTERM { // The ranks may answer it with output at once.
		a.orphanGrace.takeover.Warn()
	}
	a.send(&wire.Message{StepSignal: order.Signal})

	order.Source, order.Stop = signals.FromStep, signals.Ends(a.setup.Signals, order.Signal)
	if order.Stop {
		a.departure.stop()
	}
	if a.ranks != nil {
		a.ranks.StepSignal(order)
	}

	firstWarning := order.Signal == syscall.SIGTERM && a.orphanGrace.Warn(time.Now())
	if firstWarning {
		a.takeOverIfDue()
		a.endOrphanGraceIfIdle()
	}
}

// proven waits for the proof that a delivery names, and so runs off the loop.
func (a *agent) proven(delivery signals.Delivery) time.Time {
	if delivery.Unless == signals.WitnessSaw {
		return a.witness.SawAt(delivery.Signal, delivery.By)
	}

	select {
	case <-a.options.Reached:
	case <-time.After(time.Until(delivery.By)):
	}
	select {
	case <-a.options.Reached:
		return time.Now()
	default:
		return time.Time{}
	}
}
