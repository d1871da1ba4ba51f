// Package sigaction does with signals what package os/signal cannot: it swaps their handlers, and tells their senders.
package sigaction

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Action is the kernel's struct sigaction. Its zero value is the default action.
type Action struct{ Handler, Flags, Restorer, Mask uintptr }

// Swap installs an action, unless that is nil, and returns the one before.
func Swap(signal syscall.Signal, action *Action) (old Action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), maskSize, 0, 0)
	return old
}

// OfRuntime is the action with which Go takes every signal that it handles.
func OfRuntime() Action { return Swap(unix.SIGCHLD, nil) }
