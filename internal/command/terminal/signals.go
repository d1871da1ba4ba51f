package terminal

import (
	"os"
	"os/signal"
	"syscall"

	"tutti/internal/signals"
)

// Listen catches the signals that a launcher passes on, and further ones, until release is called.
func Listen(further ...syscall.Signal) (received <-chan os.Signal, release func()) {
	caught := make(chan os.Signal, 16)
	for _, number := range signals.Usual() {
		if number != syscall.SIGHUP || !signal.Ignored(number) { // nohup has it ignored
			signal.Notify(caught, number)
		}
	}
	for _, number := range further {
		signal.Notify(caught, number)
	}
	return caught, func() { signal.Stop(caught) }
}
