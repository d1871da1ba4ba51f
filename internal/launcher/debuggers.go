package launcher

import (
	"syscall"

	"tutti/internal/job"
	"tutti/internal/signals"
	"tutti/internal/tree/wire"
)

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
	isCtrlC := signal.Number == syscall.SIGINT && l.options.Terminal.Group != 0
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
