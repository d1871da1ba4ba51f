package tracer

import (
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/proc"
)

const tryAgain = -int64(unix.EAGAIN)

// These are flags of io_uring_enter.
const (
	ringWaits        = 1 << 0
	ringHasOptions   = 1 << 3
	ringHasEndTime   = 1 << 5
	ringKeepsOptions = 1 << 6
)

// ringOptions is struct io_uring_getevents_arg.
type ringOptions struct{ _, _, Time uint64 }

// limitOf knows the waits that the kernel does not restart, and that can be begun again with no other effect.
func limitOf(thread int, c call) (found limit, isWait bool) {
	a := c.arguments
	if c.number == epollWait || c.number == unix.SYS_EPOLL_PWAIT {
		return limit{length: time.Duration(int32(a[3])) * time.Millisecond}, true
	}

	switch c.number {
	case unix.SYS_EPOLL_PWAIT2:
		return limitAt(thread, a[3], 0)
	case unix.SYS_IO_GETEVENTS:
		return limitAt(thread, a[4], 0)
	case unix.SYS_IO_URING_ENTER:
		return limitOfRing(thread, a[3], a[4])
	case unix.SYS_SEMOP:
		return limit{length: endless}, true
	case unix.SYS_SEMTIMEDOP:
		return limitAt(thread, a[3], tryAgain)
	case unix.SYS_RT_SIGTIMEDWAIT:
		return limitAt(thread, a[2], tryAgain)
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_PREADV2, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG,
		unix.SYS_ACCEPT, unix.SYS_ACCEPT4:
		return limitOfSocket(fileOf(thread, a[0]).receiveTime)
	case unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITEV2, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG,
		unix.SYS_SENDFILE:
		return limitOfSocket(fileOf(thread, a[0]).sendTime)
	case unix.SYS_SPLICE:
		return limitOfSocket(cmp.Or(fileOf(thread, a[0]).receiveTime, fileOf(thread, a[2]).sendTime))
	case unix.SYS_CONNECT:
		return limitOfConnect(fileOf(thread, a[0]))
	}
	return limit{}, false
}

// limitAt reads a timespec of the thread's. A null pointer stands for no limit.
func limitAt(thread int, address uint64, result int64) (found limit, readable bool) {
	if address == 0 {
		return limit{length: endless}, true
	}

	var length unix.Timespec
	readable = readAt(thread, address, &length)
	return limit{length: durationOf(length.Sec, length.Nsec), result: result}, readable
}

// limitOfRing leaves the limit to the kernel if it is a time of the clock, or lies where only the kernel finds it.
func limitOfRing(thread int, flags, address uint64) (found limit, readable bool) {
	if flags&(ringHasOptions|ringHasEndTime|ringKeepsOptions) != ringHasOptions {
		return limit{length: endless}, true
	}

	var options ringOptions
	if !readAt(thread, address, &options) {
		return limit{}, false
	}
	return limitAt(thread, options.Time, -int64(unix.ETIME))
}

// limitOfSocket is false for a socket with no limit, since the kernel restarts the calls on that.
func limitOfSocket(length time.Duration) (found limit, isWait bool) {
	return limit{length: length, result: tryAgain, renews: true}, length != 0
}

// limitOfConnect relies on a second connect, which waits for the handshake that the first has begun.
func limitOfConnect(socket file) (found limit, isWait bool) {
	found, isWait = limitOfSocket(socket.sendTime)
	if socket.domain != unix.AF_UNIX {
		found.result = -int64(unix.EINPROGRESS)
	}
	return found, isWait
}

// structure is what can be read from a thread's memory.
type structure interface {
	*unix.Timespec | *ringOptions | *messageHeader | *message | *registers | *uint32 | []span
}

func readAt[T structure](thread int, at uint64, into T) bool {
	memory, err := proc.OpenMemory(thread)
	if err != nil {
		return false
	}
	defer memory.Close()
	return binary.Read(io.NewSectionReader(memory, int64(at), int64(binary.Size(into))), binary.NativeEndian, into) == nil
}

func durationOf(seconds, nanoseconds int64) time.Duration {
	if seconds >= math.MaxInt64/int64(time.Second) {
		return endless
	}
	return time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
}
