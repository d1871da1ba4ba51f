package ranks

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"tutti/internal/signals"
	"tutti/internal/tree/wire"
)

// delivery is a signal for the ranks of this node.
type delivery struct {
	signals.Delivery
	// proven is the answer of Config.Proven, and may take a moment. It is nil if no rank can have had the signal.
	proven func() time.Time
}

// Signal carries out an order of the launcher's, or of the agent's own.
func (s *Set) Signal(order wire.Signal) {
	s.carryOut(order, s.signals.Ordered(order.ArrivedAt(time.Now())))
}

// StepSignal passes on the copy of a scheduler's signal that this node has got as a part of the step.
func (s *Set) StepSignal(order wire.Signal) {
	s.carryOut(order, s.signals.Signalled(order.ArrivedAt(time.Now())))
}

// carryOut heeds what an order means for the job even if no rank lacks its signal.
func (s *Set) carryOut(order wire.Signal, decided signals.Delivery) {
	d := s.newDelivery(decided)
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
	case order.Signal == syscall.SIGTSTP:
		s.suspended = true
	case order.Signal == syscall.SIGCONT:
		s.suspended = false
		s.remember(d)
	default:
		s.remember(d)
	}

	s.deliver(d, ranks)
	if order.Stop && (s.suspended || s.config.Node.Setup.Settings.Debug.Hold) {
		s.signaller.send(syscall.SIGCONT, processesOf(ranks)...)
	}
}

func (s *Set) newDelivery(decided signals.Delivery) delivery {
	if decided.Unless == signals.NoProof || s.config.Proven == nil {
		return delivery{Delivery: decided}
	}
	// A proof is used up by asking for it, and must also hold for the ranks that are adopted later.
	return delivery{decided, sync.OnceValue(func() time.Time { return s.config.Proven(decided) })}
}

func (s *Set) deliver(d delivery, ranks []*rank) {
	if d.To == signals.Nobody {
		return
	}

	isSpared := func(r *rank) bool { return !d.Includes(r.sharesLaunchersSignals()) }
	lacking := slices.DeleteFunc(slices.Clone(ranks), isSpared)
	if d.proven == nil {
		s.signaller.send(d.Number, processesOf(lacking)...)
		return
	}

	// A rank that was forked after the signal has not had it.
	s.signaller.sendToChosen(d.Number, func() []process {
		reached := d.proven()
		hasHad := func(r *rank) bool { return r.startedAt.Before(reached) }
		return processesOf(slices.DeleteFunc(lacking, hasHad))
	})
}

// remember keeps the last signal of each kind, as the kernel does for a process that is not ready for it.
func (s *Set) remember(d delivery) {
	if d.To == signals.Nobody {
		return
	}
	s.recent = slices.DeleteFunc(s.recent, func(earlier delivery) bool { return earlier.Number == d.Number })
	s.recent = append(s.recent, d)
}

// catchUp gives a rank the signals that came between its start and its adoption, and puts it in the others' state.
func (s *Set) catchUp(r *rank) {
	for _, d := range s.recent {
		if d.At.After(r.startedAt) {
			s.deliver(d, []*rank{r})
		}
	}

	switch {
	case r.job.withdrawn:
		s.signaller.send(syscall.SIGKILL, r.process)
	case s.stopSignal != 0:
		s.signaller.send(s.stopSignal, r.process)
	case s.suspended:
		s.signaller.send(syscall.SIGTSTP, r.process)
	}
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
