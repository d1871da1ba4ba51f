package launcher

import (
	"sync"
	"syscall"
	"time"

	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/tree/wire"
)

// Signal is one for the job. The command's rules say which end it, and the others are only passed on.
type Signal struct {
	Number syscall.Signal
	// At is when it came. FromTerminal means that the ranks in the terminal's process group have it already.
	At           time.Time
	FromTerminal bool
	// FromSlurm means that Slurm sent it, and so decides how long the ranks have.
	FromSlurm bool
	// Paused goes with SIGTSTP. It is closed once the agents know that the process may be silent until SIGCONT.
	Paused chan<- struct{}
}

func (l *launcher) signalled(signal Signal) {
	if signal.At.IsZero() {
		signal.At = time.Now()
	}

	switch {
	case signal.FromSlurm && l.options.Method.Traits().OfStep():
		l.held.Hold(signal.At, signal.Number)
	case signal.FromSlurm:
		l.fromSlurm(signal.At, signal.Number)
	case l.command.Signals.Ends(signal.Number):
		l.acknowledge(signal.Number)
		l.core.Signalled(signal.At, signal.Number, signal.FromTerminal)
	default:
		l.passOn(signal)
	}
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

// fromSlurm handles a signal that only the launcher has got.
func (l *launcher) fromSlurm(now time.Time, signal syscall.Signal) {
	if l.command.Signals.Ends(signal) {
		l.core.Evicted(now, signal, false)
		return
	}
	l.passOn(Signal{Number: signal})
}

// stepSignalled handles a signal that every agent gets, and gives to its own ranks.
func (l *launcher) stepSignalled(now time.Time, signal syscall.Signal) {
	l.held.Reported(now, signal)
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
	if l.command.Signals.Ends(signal) {
		l.core.Evicted(now, signal, true)
	}
}

func (l *launcher) passOn(signal Signal) {
	if signal.Number == syscall.SIGCONT {
		l.core.Resumed(time.Now())
		l.fleet.Tree.Resume()
	}
	l.fleet.Tree.Broadcast(&wire.Message{
		Signal: &wire.Signal{Signal: signal.Number, FromTerminal: signal.FromTerminal},
	})
	if signal.Paused != nil {
		l.core.Suspended(time.Now())
		l.pause(signal.Paused)
	}
}

// pause does not keep the user waiting for an agent that has stopped reading.
func (l *launcher) pause(paused chan<- struct{}) {
	if l.options.Method.Traits().Relayed { // the signal is past the relay only once the agents have answered
		l.fleet.Ask(time.Now(), wire.Survey{}, time.Second, func(map[int]*wire.Findings) { close(paused) })
		return
	}

	var flushing sync.WaitGroup
	flushing.Go(l.fleet.Tree.Pause()) // at the latest it ends with the links
	l.tasks.workers.Go(func() {
		deadlines.WaitFor(&flushing, time.Second)
		close(paused)
	})
}

// inquire runs off the loop.
func (l *launcher) inquire() {
	l.tasks.post(event{eviction: start.Inquire(l.tasks.life, l.options.Method.Inquire)})
}
