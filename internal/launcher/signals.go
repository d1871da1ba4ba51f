package launcher

import (
	"sync"
	"syscall"
	"time"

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
