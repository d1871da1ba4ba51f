package tracer

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/sys/proc"
)

// death is a process's crash.
type death struct {
	signal    syscall.Signal
	process   int
	name      string
	ancestors []int
}

// deathOf reports whether a signal is about to crash a stopped thread's process. One that has a handler is not, as
// with Java's and Julia's faults. A handler that only prints a message raises its signal again.
func deathOf(thread int, signal syscall.Signal) (d death, fatal bool) {
	if !diagnosis.IsCrash(signal) {
		return death{}, false
	}
	status := proc.Status(thread)
	survived := statusField(status, "SigCgt", 16) | statusField(status, "SigIgn", 16)
	if len(status) == 0 || survived&(1<<(signal-1)) != 0 {
		return death{}, false
	}

	const maxDepth = 64 // far more wrappers than a rank has
	d = death{signal: signal, process: int(statusField(status, "Tgid", 10))}
	info, alive := proc.Inspect(d.process)
	d.name = info.Name
	for alive && len(d.ancestors) < maxDepth {
		d.ancestors = append(d.ancestors, info.Parent)
		info, alive = proc.Inspect(info.Parent)
	}
	return d, true
}

func statusField(status []byte, name string, base int) uint64 {
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	text, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseUint(text, base, 64)
	return value
}

// isRepeatedBy tells a wrapper that ends itself with its child's signal, as timeout and container runtimes do.
func (d death) isRepeatedBy(thread int, signal syscall.Signal) bool {
	holdsThread := func(pid int) bool {
		_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", pid, thread))
		return err == nil
	}
	return signal == d.signal && wasSent(thread) && slices.ContainsFunc(d.ancestors, holdsThread)
}

// wasSent is false for a stopped thread's signal that comes from a fault.
func wasSent(thread int) bool {
	var info unix.Siginfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(thread), 0,
		uintptr(unsafe.Pointer(&info)), 0, 0)
	return errno == 0 && info.Code <= 0
}
