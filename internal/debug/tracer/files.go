package tracer

import (
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/proc"
)

// file is what decides how a call on a descriptor waits. It is zero for one that is hidden.
type file struct {
	blocks bool

	isRegular, isPipe, isTerminal, isMemoryDevice bool

	// These are a socket's. A time of 0 means that it has no limit.
	kind, domain          int
	receiveTime, sendTime time.Duration
}

func fileOf(thread int, descriptor uint64) (f file) {
	// Closing a copy of a regular file waits for its server, which may be a process that waits for this tracer.
	status := proc.StatDescriptor(thread, int(int32(descriptor)))
	if status.Mode&unix.S_IFMT == unix.S_IFREG {
		return file{isRegular: true}
	}

	own, err := copyOf(thread, descriptor)
	if err != nil {
		return file{}
	}
	defer unix.Close(own)

	flags, _ := unix.FcntlInt(uintptr(own), unix.F_GETFL, 0)
	f.blocks = flags&unix.O_NONBLOCK == 0

	switch status.Mode & unix.S_IFMT {
	case unix.S_IFIFO:
		f.isPipe = true
	case unix.S_IFCHR:
		_, err = unix.IoctlGetTermios(own, unix.TCGETS)
		f.isTerminal, f.isMemoryDevice = err == nil, status.Rdev_major == memoryDevices
	case unix.S_IFSOCK:
		f.kind, _ = unix.GetsockoptInt(own, unix.SOL_SOCKET, unix.SO_TYPE)
		f.domain, _ = unix.GetsockoptInt(own, unix.SOL_SOCKET, unix.SO_DOMAIN)
		f.receiveTime, f.sendTime = timeOf(own, unix.SO_RCVTIMEO), timeOf(own, unix.SO_SNDTIMEO)
	}
	return f
}

func (f file) isTCP() bool {
	return f.kind == unix.SOCK_STREAM && (f.domain == unix.AF_INET || f.domain == unix.AF_INET6)
}

// takesAll reports whether only a signal or an error keeps the kernel from moving all that it has into the file.
func (f file) takesAll() bool { return f.isRegular || f.blocks && !f.isPipe }

func copyOf(thread int, descriptor uint64) (int, error) {
	return proc.CopyDescriptor(int(statusField(proc.Status(thread), "Tgid", 10)), int(int32(descriptor)))
}

func timeOf(socket, option int) time.Duration {
	length, err := unix.GetsockoptTimeval(socket, unix.SOL_SOCKET, option)
	if err != nil {
		return 0
	}
	return durationOf(length.Sec, length.Usec*int64(time.Microsecond))
}
