package proc

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"tutti/internal/topo"
)

// Affinity returns the CPUs on which a thread may run; 0 is the calling one.
// unix.CPUSet is not used because it stops at 1,024 CPUs.
func Affinity(tid int) (topo.Set, error) {
	mask := make([]uint64, topo.MaxCPU/64)
	_, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, uintptr(tid), uintptr(8*len(mask)), uintptr(unsafe.Pointer(&mask[0])))
	if errno != 0 {
		return nil, fmt.Errorf("read the CPU mask: %w", errno)
	}
	return topo.SetOfMask(mask), nil
}

// SetAffinity confines a thread to cpus; 0 is the calling one.
func SetAffinity(tid int, cpus topo.Set) error {
	_, _, errno := unix.Syscall(unix.SYS_SCHED_SETAFFINITY, uintptr(tid), uintptr(8*len(cpus)), uintptr(unsafe.Pointer(unsafe.SliceData(cpus))))
	if errno != 0 {
		return errno
	}
	return nil
}
