package proc

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Suspend stops this process as Ctrl-Z would, and returns when it is continued.
//
// Go cannot give a signal its default action back, so the handler is swapped out by hand. SIGSTOP would be
// simpler, but the kernel discards SIGTSTP where no shell is left to continue the process.
func Suspend() {
	type sigaction [4]uintptr
	swap := func(action *sigaction) (old sigaction) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
			uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), 8, 0, 0)
		return old
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	handler := swap(&sigaction{})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
	swap(&handler)
}
