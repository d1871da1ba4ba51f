package launcher

import (
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/wire"
)

// Signal is one for the job. If it has no time, it counts as having come when the launcher takes it.
type Signal struct {
	signals.Signal
	// Paused goes with SIGTSTP. It is closed once the agents know that the process may be silent until SIGCONT.
	Paused chan<- struct{}
}

// Plain returns a signal that has come to no other process, as by kill.
func Plain(number syscall.Signal) Signal { return Signal{Signal: signals.Signal{Number: number}} }

func (l *launcher) signalled(signal Signal) {
	if signal.At.IsZero() {
		signal.At = time.Now()
	}
	l.carryOut(l.signals.Take(signal.Signal))

	if signal.Paused != nil {
		l.core.Suspended(time.Now())
		l.pause(signal.Paused)
	}
}

func (l *launcher) carryOut(answer signals.Answer) {
	switch answer.Effect {
	case signals.PassOn:
		l.passOn(answer.Signal)
	case signals.Interrupt:
		l.interruptOrBreakIn(answer.Signal)
	case signals.Evict:
		l.core.Evicted(answer.At, answer.Number, answer.Source)
	}
}

func (l *launcher) interrupt(signal signals.Signal) {
	l.acknowledge(signal.Number)
	l.core.Signalled(signal.At, signal.Number, signal.ToGroup)
}

func (l *launcher) acknowledge(signal syscall.Signal) {
	switch {
	case signal != syscall.SIGINT:
	case l.core.Ending():
		l.messages.interrupted(0)
	default:
		l.messages.interrupted(l.core.Live())
	}
}

// stepSignalled handles a signal that every agent gets, and gives to its own ranks.
func (l *launcher) stepSignalled(now time.Time, signal syscall.Signal) {
	switch signal {
	case syscall.SIGTSTP:
		l.suspended = true
		l.core.Active(now)
		l.core.Suspended(now)
	case syscall.SIGCONT:
		l.suspended = false
		l.core.Active(now)
		l.core.Resumed(now)
	}
	l.carryOut(l.signals.Take(signals.Signal{Number: signal, Source: signals.FromStep, At: now}))
}

func (l *launcher) passOn(signal signals.Signal) {
	if signal.Number == syscall.SIGCONT {
		l.core.Resumed(time.Now())
		l.fleet.Tree.Resume()
	}
	order := wire.Signal{Signal: signal.Number, Source: signal.Source, ToGroup: signal.ToGroup}
	l.fleet.Tree.Broadcast(&wire.Message{Signal: &order})
}

// pause does not keep the user waiting for an agent that has stopped reading.
func (l *launcher) pause(paused chan<- struct{}) {
	if l.options.Method.Traits().Relayed { // the signal is past the relay only once the agents have answered
		l.fleet.Ask(time.Now(), wire.Survey{}, signals.PauseLimit, func(map[int]*wire.Findings) { close(paused) })
		return
	}

	var flushing sync.WaitGroup
	flushing.Go(l.fleet.Tree.Pause()) // at the latest it ends with the links
	l.tasks.workers.Go(func() {
		deadlines.WaitFor(&flushing, signals.PauseLimit)
		close(paused)
	})
}

// inquire runs off the loop.
func (l *launcher) inquire() {
	l.tasks.post(event{eviction: start.Inquire(l.tasks.life, l.options.Method.Inquire)})
}

func (l *launcher) interruptOrBreakIn(signal signals.Signal) {
	switch {
	case l.mayBreakIn(signal):
		l.breakIn(signal)
	case l.signals.BreakIns.StandsForTerm(signal.Number) && !l.core.Ending():
		l.messages.interrupted(l.core.Live())
		l.core.Cancel(signal.At, syscall.SIGTERM, false, job.Interrupted(signal.Number))
	default:
		l.interrupt(signal)
	}
}

// mayBreakIn reports whether a signal may be a Ctrl-C that is meant for a debugger under --wrap.
func (l *launcher) mayBreakIn(signal signals.Signal) bool {
	isCtrlC := signal.Number == syscall.SIGINT && l.options.Terminal.Typed
	return isCtrlC && len(l.command.Settings.Debug.Tools) > 0 && l.core.Live() > 0 && !l.core.Ending()
}

// breakIn has the agents give Ctrl-C to the debuggers. It ends the job if they find none.
func (l *launcher) breakIn(signal signals.Signal) {
	ask := l.signals.BreakIns.Hold(signal)
	if !ask {
		return
	}

	survey := wire.Survey{BreakIn: &wire.Signal{Signal: signal.Number, ToGroup: signal.ToGroup}}
	l.fleet.Ask(signal.At, survey, askLimit, func(answers map[int]*wire.Findings) {
		debugged := l.snapshot(answers).Debugged()
		if debugged == "" || l.core.Ending() {
			l.releaseInterrupts()
			return
		}

		first := l.signals.BreakIns.Taken()
		if first {
			l.messages.brokeIn(debugged)
		}
	})
}

func (l *launcher) releaseInterrupts() {
	for _, signal := range l.signals.BreakIns.Release() {
		l.interrupt(signal)
	}
}

// settleBreakIn comes before a rank's event is handled. The rank that reads the terminal gets Ctrl-C by itself, and
// may die of it before the agents have answered. The signal is then the cause, and not the death.
func (l *launcher) settleBreakIn(event job.Event) {
	ends := event.Kind == job.Exited || event.Kind == job.Aborted
	if ends && event.Proc == (job.Proc{Job: job.First, Rank: l.command.Stdin}) {
		l.releaseInterrupts()
	}
}
