package tracer

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A TCP call that has moved some bytes leaves the connection's error for the next call, and one that has moved none
// takes it. So a step begins only when it can move a byte at once, and until then the thread waits in ppoll.

// belowRedZone is how far below its stack pointer a thread keeps nothing.
const belowRedZone = 144

// readiness is what a call on a connection would do first.
type readiness uint8

const (
	wouldMove readiness = iota
	wouldWait
	wouldFail
)

// keepingErrors takes the remainder of a call on a TCP connection.
func keepingErrors(thread int, rest remainder) remainder {
	return func(done int64) (step, bool) {
		next, more := rest(done)
		if !more {
			return step{}, false
		}

		// A reset drops no byte that has arrived, but it can still come between this look and a send.
		event := int16(unix.POLLIN)
		if next.number == unix.SYS_SENDTO {
			event, next.takesReset = unix.POLLOUT, true
		}

		state := readinessOf(thread, next.arguments[0], event)
		if state == wouldWait {
			return waitBefore(thread, next, event), true
		}
		return next, state == wouldMove
	}
}

func readinessOf(thread int, descriptor uint64, event int16) readiness {
	socket, err := copyOf(thread, descriptor)
	if err != nil {
		return wouldMove
	}
	defer unix.Close(socket)

	polled := []unix.PollFd{{Fd: int32(socket), Events: event}}
	_, _ = unix.Poll(polled, 0)
	hasEnded, isQuiet := polled[0].Revents&unix.POLLHUP != 0, polled[0].Revents == 0

	if event == unix.POLLOUT {
		switch {
		case hasEnded:
			return wouldFail
		case isQuiet && isFull(socket): // A send needs less room than ppoll waits for.
			return wouldWait
		}
		return wouldMove
	}

	unread, _ := unix.IoctlGetInt(socket, unix.SIOCINQ)
	awaited, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVLOWAT)
	switch {
	case hasEnded && unread == 0:
		return wouldFail
	case isQuiet && awaited == 1: // Otherwise ppoll might wait for more bytes than the call lacks.
		return wouldWait
	}
	return wouldMove
}

func isFull(socket int) bool {
	var memory [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(memory))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&memory)), uintptr(unsafe.Pointer(&size)), 0)
	return errno == 0 && memory[unix.SK_MEMINFO_WMEM_QUEUED] >= memory[unix.SK_MEMINFO_SNDBUF]
}

// waitBefore gives the step itself if the thread's stack has no room for what ppoll reads.
func waitBefore(thread int, next step, event int16) step {
	address := next.position.stack - belowRedZone
	request, _ := binary.Append(nil, binary.NativeEndian, unix.PollFd{Fd: int32(next.arguments[0]), Events: event})
	_, err := unix.PtracePokeData(thread, uintptr(address), request)
	if err != nil {
		return next
	}

	wait := call{number: unix.SYS_PPOLL, arguments: [6]uint64{address, 1}, position: next.position}
	return step{call: wait, onlyWaits: true}
}
