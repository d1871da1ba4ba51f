// Package rawio reads and writes descriptors that never block, without telling Go's scheduler.
//
// Copying 64 KiB takes long enough for the scheduler to take an ordinary call for a blocked one and wake
// another thread, which costs about as much as the copy.
package rawio

import (
	"errors"
	"io"
	"syscall"
	"unsafe"
)

// Read is read(2) on a non-blocking descriptor.
func Read(fd uintptr, p []byte) (int, error) { return transfer(syscall.SYS_READ, fd, p) }

func transfer(call, fd uintptr, p []byte) (int, error) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		if errno == 0 {
			return int(n), nil
		}
		if errno != syscall.EINTR {
			return 0, errno
		}
	}
}

// Pollable is a socket or pipe that Go's poller watches.
type Pollable interface {
	io.Closer
	syscall.Conn
}

// Stream waits in the poller, and so is interrupted by Close.
type Stream struct {
	io.Closer
	raw syscall.RawConn
}

// New wraps an open socket or pipe.
func New(conn Pollable) *Stream {
	raw, _ := conn.SyscallConn() // fails only for a nil one
	return &Stream{conn, raw}
}

func (s *Stream) Read(p []byte) (n int, err error) {
	waitErr := s.raw.Read(func(fd uintptr) bool {
		n, err = Read(fd, p)
		return !errors.Is(err, syscall.EAGAIN)
	})
	switch {
	case waitErr != nil:
		return 0, waitErr
	case n == 0 && err == nil && len(p) > 0:
		return 0, io.EOF
	}
	return n, err
}

func (s *Stream) Write(p []byte) (n int, err error) {
	waitErr := s.raw.Write(func(fd uintptr) bool {
		for err = nil; n < len(p) && err == nil; {
			var written int
			written, err = transfer(syscall.SYS_WRITE, fd, p[n:])
			n += written
		}
		return !errors.Is(err, syscall.EAGAIN)
	})
	if waitErr != nil {
		return n, waitErr
	}
	return n, err
}
