package terminal

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// Listen catches the signals that a launcher passes on, and further ones, until release is called.
func Listen(further ...syscall.Signal) (signals <-chan os.Signal, release func()) {
	caught := make(chan os.Signal, 16)
	for _, number := range usual() {
		if number != syscall.SIGHUP || !signal.Ignored(number) { // nohup has it ignored
			signal.Notify(caught, number)
		}
	}
	for _, number := range further {
		signal.Notify(caught, number)
	}
	return caught, func() { signal.Stop(caught) }
}

func usual() []syscall.Signal {
	return []syscall.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGTSTP, syscall.SIGTTIN,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU,
	}
}

// IsUsual reports whether a launcher heeds a signal without being asked to.
func IsUsual(number syscall.Signal) bool { return slices.Contains(usual(), number) }

// Suspends reports whether a signal asks a launcher to stop its job and then itself.
func Suspends(number syscall.Signal) bool {
	return number == syscall.SIGTSTP || number == syscall.SIGTTIN
}
