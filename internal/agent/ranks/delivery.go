package ranks

import (
	"slices"
	"syscall"
	"time"

	"tutti/internal/signals"
	"tutti/internal/tree/wire"
)

// Signal carries out an order of the launcher's, or of the agent's own.
func (s *Set) Signal(order wire.Signal) {
	s.carryOut(order, s.signals.Ordered(order.ArrivedAt(time.Now())))
}

// StepSignal passes on the copy of a scheduler's signal that this node has got as a part of the step.
func (s *Set) StepSignal(order wire.Signal) {
	s.carryOut(order, s.signals.Signalled(order.ArrivedAt(time.Now())))
}

// carryOut heeds what an order means for the job even if no rank lacks its signal.
func (s *Set) carryOut(order wire.Signal, delivery signals.Delivery) {
	ranks := s.running()
	switch {
	case order.Job != 0:
		ranks = slices.DeleteFunc(ranks, func(r *rank) bool { return r.proc.Job != order.Job })
		if j := s.jobs[order.Job]; j != nil {
			j.withdrawn = true
			j.halted.Store(true)
		}
	case order.Stop:
		s.stop(order.Signal, ranks)
	case order.Signal == syscall.SIGTSTP, order.Signal == syscall.SIGCONT:
		s.suspended = order.Signal == syscall.SIGTSTP
	}

	s.deliver(delivery, ranks)
	if order.Stop && (s.suspended || s.config.Node.Setup.Settings.Debug.Hold) {
		s.signaller.send(syscall.SIGCONT, processesOf(ranks)...)
	}
}

func (s *Set) deliver(delivery signals.Delivery, ranks []*rank) {
	if delivery.To == signals.Nobody {
		return
	}

	isSpared := func(r *rank) bool { return !delivery.Includes(r.sharesLaunchersSignals()) }
	lacking := slices.DeleteFunc(slices.Clone(ranks), isSpared)
	if delivery.Unless == signals.NoProof || s.config.Proven == nil {
		s.signaller.send(delivery.Number, processesOf(lacking)...)
		return
	}
	had := func() bool { return s.config.Proven(delivery) }
	s.signaller.sendUnless(had, delivery.Number, processesOf(lacking)...)
}

func processesOf(ranks []*rank) []process {
	processes := make([]process, len(ranks))
	for i, r := range ranks {
		processes[i] = r.process
	}
	return processes
}

func (s *Set) stop(signal syscall.Signal, ranks []*rank) {
	s.stopSignal = signal
	for _, j := range s.jobs {
		j.halted.Store(true)
	}
	if signal == syscall.SIGKILL {
		s.signaller.hurry()
		return
	}

	groups := map[int]bool{}
	if setup := s.config.Node.Setup; setup.Direct {
		groups[setup.TerminalGroup] = true
	}
	for _, r := range ranks {
		groups[r.pid], groups[r.presentPID()] = true, true
	}
	s.signaller.noteCatchers(signal, groups)
}

// AwaitCatchers gives the ranks' children that handle the signal that stopped the job some time to do it.
// It blocks, and may be called from any goroutine.
func (s *Set) AwaitCatchers(grace time.Duration) { s.signaller.awaitCatchers(grace) }
