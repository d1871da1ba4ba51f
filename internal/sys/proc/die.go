package proc

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/sigaction"
)

// DieOf ends this process as a signal has ended its child, but with no core file. It returns if the signal is blocked.
func DieOf(signal syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	sigaction.Swap(signal, &sigaction.Action{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), signal)
}
