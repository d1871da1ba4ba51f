package launcher

import (
	"os"
	"syscall"
	"time"

	"tutti/internal/control"
	"tutti/internal/proc"
	"tutti/internal/wire"
)

// drainWait is how long after the grace period an interrupted launch still waits for its reader.
const drainWait = 2 * time.Second

func (l *launcher) relaySignals(signals <-chan os.Signal) {
	for {
		select {
		case <-l.quit:
			return
		case received := <-signals:
			number, _ := received.(syscall.Signal)
			at, direct := time.Now(), l.cluster.Step != nil || l.terminal.ReachedGroup(number)
			if number == syscall.SIGTSTP || number == syscall.SIGTTIN {
				l.suspend(direct)
			} else {
				l.post(func() { l.signalled(at, number, direct) })
			}
		}
	}
}

func (l *launcher) signalled(at time.Time, number syscall.Signal, direct bool) {
	switch number {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP:
		if l.interruptedAt.IsZero() {
			l.interruptedAt = at
			l.after(l.command.Grace+drainWait, l.abandon)
		} else if at.Sub(l.interruptedAt) < control.EchoWindow {
			return
		}
		// With no rank left, only a slow reader or a rank's children can be keeping the user waiting.
		if l.finished {
			l.after(lastWordsWait, l.abandon)
		}
		l.fromTerminal = direct && !l.core.Ending()
		l.core.Interrupt(at, number)
	default:
		l.tree.Broadcast(&wire.Message{Signal: &wire.Signal{Signal: number, FromTerminal: direct}})
	}
}

// suspend stops the ranks and then the launcher, and continues them when the launcher is continued.
func (l *launcher) suspend(direct bool) {
	stopped := make(chan struct{})
	l.post(func() {
		// This is the one time that the loop blocks: a child that connected now would miss the pause.
		defer close(stopped)
		outward := l.tree.Links()
		l.tree.Broadcast(&wire.Message{Signal: &wire.Signal{Signal: syscall.SIGTSTP, FromTerminal: direct}})
		for _, link := range outward {
			link.Pause()
		}
		for _, link := range outward {
			link.Flush()
		}
		proc.Suspend()
		for _, link := range outward {
			link.Resume()
		}
		l.tree.Broadcast(&wire.Message{Signal: &wire.Signal{Signal: syscall.SIGCONT}})
	})
	select {
	case <-stopped:
	case <-l.quit:
	}
}
