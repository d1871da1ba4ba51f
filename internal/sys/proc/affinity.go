package proc

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"tutti/internal/job/topo"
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

// MemoryPolicy says from which NUMA domains a process gets its pages. The zero value changes nothing.
type MemoryPolicy struct {
	// Interleave spreads them over the domains. Prefer takes them from the first one while that has any.
	Interleave, Prefer bool
	Domains            topo.Set
}

// mode gives the kernel's number for the policy.
func (m MemoryPolicy) mode() int32 {
	const preferred, bind, interleave = 1, 2, 3
	switch {
	case m.Interleave:
		return interleave
	case m.Prefer:
		return preferred
	}
	return bind
}

// apply sets the calling thread's policy, and returns a function that restores the one before.
func (m MemoryPolicy) apply() (restore func(), err error) {
	const maxDomains = 1024
	var oldMode int32
	var oldMask, mask [maxDomains / 64]uint64
	set := func(mode int32, domains *[maxDomains / 64]uint64) unix.Errno {
		_, _, errno := unix.RawSyscall(unix.SYS_SET_MEMPOLICY, uintptr(mode), uintptr(unsafe.Pointer(domains)), maxDomains+1)
		return errno
	}
	_, _, _ = unix.RawSyscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&oldMode)), uintptr(unsafe.Pointer(&oldMask)), maxDomains+1, 0, 0, 0)
	copy(mask[:], m.Domains)
	errno := set(m.mode(), &mask)
	if errno != 0 {
		return nil, fmt.Errorf("bind its memory to NUMA domains %v: %w", m.Domains, errno)
	}
	return func() { _ = set(oldMode, &oldMask) }, nil
}
