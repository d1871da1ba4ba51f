package tracer

import (
	"encoding/binary"
	"io"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/proc"
)

// limit is how long a system call may wait, and what it then returns.
type limit struct {
	length time.Duration
	result int64
}

const (
	endless  time.Duration = -1
	tryAgain               = -int64(unix.EAGAIN)
)

// limitOf knows the waits that the kernel does not restart, and that can be begun again with no other effect.
func limitOf(thread int, c call) (found limit, isWait bool) {
	if c.number == epollWait || c.number == unix.SYS_EPOLL_PWAIT {
		return limit{length: time.Duration(int32(c.arguments[3])) * time.Millisecond}, true
	}

	switch c.number {
	case unix.SYS_EPOLL_PWAIT2:
		return limitAt(thread, c.arguments[3], 0)
	case unix.SYS_IO_GETEVENTS:
		return limitAt(thread, c.arguments[4], 0)
	case unix.SYS_SEMOP:
		return limit{length: endless}, true
	case unix.SYS_SEMTIMEDOP:
		return limitAt(thread, c.arguments[3], tryAgain)
	case unix.SYS_RT_SIGTIMEDWAIT:
		return limitAt(thread, c.arguments[2], tryAgain)
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_ACCEPT, unix.SYS_ACCEPT4:
		return limitOfSocket(thread, int(c.arguments[0]), unix.SO_RCVTIMEO)
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG:
		return limitOfSocket(thread, int(c.arguments[0]), unix.SO_SNDTIMEO)
	}
	return limit{}, false
}

// limitAt reads a timespec of the thread's. A null pointer stands for no limit.
func limitAt(thread int, address uint64, result int64) (found limit, readable bool) {
	if address == 0 {
		return limit{length: endless}, true
	}

	memory, err := proc.OpenMemory(thread)
	if err != nil {
		return limit{}, false
	}
	defer memory.Close()

	var length unix.Timespec
	err = binary.Read(io.NewSectionReader(memory, int64(address), 2*wordSize), binary.NativeEndian, &length)
	return limit{durationOf(length.Sec, length.Nsec), result}, err == nil
}

func limitOfSocket(thread, descriptor, option int) (found limit, isSocket bool) {
	process, err := unix.PidfdOpen(int(statusField(proc.Status(thread), "Tgid", 10)), 0)
	if err != nil {
		return limit{}, false
	}
	defer unix.Close(process)

	socket, err := unix.PidfdGetfd(process, descriptor, 0)
	if err != nil {
		return limit{}, false
	}
	defer unix.Close(socket)

	length, err := unix.GetsockoptTimeval(socket, unix.SOL_SOCKET, option)
	if err != nil || *length == (unix.Timeval{}) { // The kernel restarts a call on a socket that has no limit.
		return limit{}, false
	}
	return limit{durationOf(length.Sec, length.Usec*int64(time.Microsecond)), tryAgain}, true
}

func durationOf(seconds, nanoseconds int64) time.Duration {
	if seconds >= math.MaxInt64/int64(time.Second) {
		return endless
	}
	return time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
}
