package tracer

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// stop is a traced thread that waits to be let go.
type stop struct {
	thread int
	// event is one of ptrace's, or 0 if the thread is about to get the signal.
	event  int
	signal syscall.Signal
}

// childInfo is the form that siginfo_t has for waitid on a 64-bit machine.
type childInfo struct {
	_      [2]int32
	code   int32
	_      int32
	pid    int32
	_      uint32
	status int32
	_      [100]byte
}

// awaitStop waits for one traced thread (P_PID) or for any (P_ALL). It reports false if that has ended instead.
//
// The stop of a signal is only looked at, and not collected. The kernel then still delivers the signal if the tracer
// dies, whereas it drops one whose stop has been collected.
func awaitStop(which, thread int) (s stop, stopped bool, err error) {
	return findStop(which, thread, 0)
}

// findStop takes further flags of waitid. With WNOHANG it gives no thread if none has stopped or ended.
func findStop(which, thread, flags int) (s stop, stopped bool, err error) {
	const trapped = 4 // This is CLD_TRAPPED.
	options := unix.WEXITED | unix.WSTOPPED | unix.WALL | unix.WNOWAIT | flags
	var info childInfo
	err = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(which, thread, (*unix.Siginfo)(unsafe.Pointer(&info)), options, nil)
	}
	if err != nil || info.pid == 0 {
		return stop{}, false, err
	}

	s = stop{thread: int(info.pid), event: int(info.status >> 8), signal: syscall.Signal(info.status & 0xff)}
	stopped = info.code == trapped
	if !stopped || s.event != 0 {
		_, _ = unix.Wait4(s.thread, nil, unix.WALL|unix.WNOHANG, nil)
	}
	return s, stopped, nil
}

// pending gives the signal that the thread must get as it goes on, or 0.
func (s stop) pending() int {
	if s.event != 0 {
		return 0
	}
	return int(s.signal)
}
