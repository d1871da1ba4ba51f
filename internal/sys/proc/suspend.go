package proc

import (
	"runtime"

	"tutti/internal/sys/sigaction"

	"golang.org/x/sys/unix"
)

// Suspend stops this process as Ctrl-Z would, and returns when it is continued.
//
// Go cannot give a signal its default action back, so the handler is swapped out by hand. SIGSTOP would be
// simpler, but the kernel discards SIGTSTP where no shell is left to continue the process.
func Suspend() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handler := sigaction.Swap(unix.SIGTSTP, &sigaction.Action{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
	sigaction.Swap(unix.SIGTSTP, &handler)
}
