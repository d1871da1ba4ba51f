package tracer

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A call that has done a part of its work does not fail at a signal. It returns the size of that part.

// span is a piece of a thread's memory, in the form of struct iovec.
type span struct{ Address, Length uint64 }

// messageHeader is struct msghdr.
type messageHeader struct {
	_, _                   uint64
	Spans, Count, Controls uint64
}

// message is struct mmsghdr.
type message struct {
	Header messageHeader
	_, _   uint64
	Sent   uint32
}

const (
	maxSpans = 1024
	// maxTransfer is the most that one call moves.
	maxTransfer = 0x7ffff000
	// These are the sizes of struct mmsghdr and struct io_event.
	messageSize, eventSize = 64, 32
	// memoryDevices is the major number of /dev/zero and /dev/urandom.
	memoryDevices = 1
)

// remainderOf is nil unless the call is one that waits until all of its work is done.
func remainderOf(thread int, c call) remainder {
	a := c.arguments
	buffer := []span{{a[1], a[2]}}

	switch c.number {
	case unix.SYS_WRITE:
		return ofWrite(thread, c, buffer)
	case unix.SYS_WRITEV:
		return ofWrite(thread, c, spansAt(thread, a[1], a[2]))
	case unix.SYS_SENDTO, unix.SYS_RECVFROM:
		return ofStream(thread, c, buffer, a[3])
	case unix.SYS_SENDMSG, unix.SYS_RECVMSG:
		var header messageHeader
		if !readAt(thread, a[1], &header) || c.number == unix.SYS_RECVMSG && header.Controls != 0 {
			return nil
		}
		return ofStream(thread, c, spansAt(thread, header.Spans, header.Count), a[2])
	case unix.SYS_SENDMMSG, unix.SYS_RECVMMSG:
		return ofMessages(thread, c)
	case unix.SYS_SENDFILE:
		return ofTransfer(c, fileOf(thread, a[0]), 3)
	case unix.SYS_COPY_FILE_RANGE:
		return ofTransfer(c, fileOf(thread, a[2]), 4)
	case unix.SYS_SPLICE:
		c.arguments[5] |= unix.SPLICE_F_NONBLOCK // A call that has moved some bytes does not wait for its pipe to fill.
		return ofTransfer(c, fileOf(thread, a[2]), 4)
	case unix.SYS_READ:
		if c.result > 0 && uint64(c.result) < a[2] && fileOf(thread, a[0]).isMemoryDevice {
			return inPieces(c, buffer, func(s span) [6]uint64 { return [6]uint64{a[0], s.Address, s.Length} })
		}
	case unix.SYS_GETRANDOM:
		return inPieces(c, []span{{a[0], a[1]}}, func(s span) [6]uint64 { return [6]uint64{s.Address, s.Length, a[2]} })
	case unix.SYS_IO_GETEVENTS:
		return ofEvents(c)
	case unix.SYS_IO_URING_ENTER:
		return ofRing(c)
	}
	return nil
}

// inPieces goes on with one span at a time, since the list of spans is not the tracer's to change.
func inPieces(c call, spans []span, argumentsFor func(span) [6]uint64) remainder {
	return func(done int64) (step, bool) {
		skipped := uint64(done)
		for _, s := range spans {
			if skipped < s.Length {
				c.arguments = argumentsFor(span{s.Address + skipped, s.Length - skipped})
				return step{call: c}, true
			}
			skipped -= s.Length
		}
		return step{}, false
	}
}

func ofWrite(thread int, c call, spans []span) remainder {
	descriptor := c.arguments[0]
	target := fileOf(thread, descriptor)
	if !target.isPipe && !target.isTerminal || !target.blocks {
		return ofStream(thread, c, spans, 0)
	}

	c.number = unix.SYS_WRITE
	return inPieces(c, spans, func(s span) [6]uint64 { return [6]uint64{descriptor, s.Address, s.Length} })
}

func ofStream(thread int, c call, spans []span, flags uint64) remainder {
	const plainFlags = unix.MSG_NOSIGNAL | unix.MSG_MORE | unix.MSG_WAITALL
	descriptor := c.arguments[0]
	socket := fileOf(thread, descriptor)
	receives := c.number == unix.SYS_RECVFROM || c.number == unix.SYS_RECVMSG
	waitsForAll := socket.blocks && uint32(flags)&^plainFlags == 0 && (!receives || flags&unix.MSG_WAITALL != 0)
	if socket.kind != unix.SOCK_STREAM || !waitsForAll {
		return nil
	}

	// A call that has sent some bytes raises no SIGPIPE.
	c.number, flags = unix.SYS_SENDTO, flags|unix.MSG_NOSIGNAL
	if receives {
		c.number = unix.SYS_RECVFROM
	}
	rest := inPieces(c, spans, func(s span) [6]uint64 { return [6]uint64{descriptor, s.Address, s.Length, flags} })
	if socket.isTCP() {
		return keepingErrors(thread, rest)
	}
	return rest
}

// ofTransfer takes a call that moves bytes between files, and the index of its count. The kernel advances the offsets.
func ofTransfer(c call, target file, count int) remainder {
	if !target.takesAll() {
		return nil
	}

	all := min(c.arguments[count], maxTransfer)
	return func(done int64) (step, bool) {
		next := step{call: c}
		next.arguments[count] = all - uint64(done)
		return next, uint64(done) < all
	}
}

func ofMessages(thread int, c call) remainder {
	socket := fileOf(thread, c.arguments[0])
	waitsForAll := socket.blocks && c.arguments[3]&(unix.MSG_DONTWAIT|unix.MSG_WAITFORONE) == 0
	if !waitsForAll {
		return nil
	}

	count := min(uint64(uint32(c.arguments[2])), maxSpans)
	later := func(done int64) (step, bool) {
		next := step{call: c}
		next.arguments[1] += uint64(done) * messageSize
		next.arguments[2] = count - uint64(done)
		return next, uint64(done) < count
	}
	if c.number == unix.SYS_SENDMMSG && socket.kind == unix.SOCK_STREAM {
		return afterLastMessage(thread, c, later)
	}
	return later
}

// afterLastMessage is for a stream, where the last message that counts as sent may have gone only in part.
func afterLastMessage(thread int, c call, later remainder) remainder {
	return func(done int64) (step, bool) {
		var last message
		address := c.arguments[1] + uint64(done-1)*messageSize
		if !readAt(thread, address, &last) {
			return step{}, false
		}

		spans := spansAt(thread, last.Header.Spans, last.Header.Count)
		if uint64(last.Sent) == lengthOf(spans) {
			return later(done)
		}
		rest := ofStream(thread, c, spans, c.arguments[3])
		if rest == nil {
			return step{}, false
		}

		next, more := rest(int64(last.Sent))
		if !next.onlyWaits {
			next.counter = address + uint64(unsafe.Offsetof(last.Sent))
		}
		return next, more
	}
}

func ofEvents(c call) remainder {
	return func(done int64) (step, bool) {
		next := step{call: c}
		next.arguments[1] -= uint64(done)
		next.arguments[2] -= uint64(done)
		next.arguments[3] += uint64(done) * eventSize
		return next, uint64(done) < c.arguments[1]
	}
}

// ofRing has only the wait left, once all entries are submitted. That returns at once if it is over.
func ofRing(c call) remainder {
	submitted, awaited, flags := uint32(c.arguments[1]), uint32(c.arguments[2]), c.arguments[3]
	if flags&ringWaits == 0 || awaited == 0 {
		return nil
	}

	c.arguments[1] = 0
	return func(done int64) (step, bool) { return step{call: c}, done == int64(submitted) }
}

func spansAt(thread int, address, count uint64) []span {
	spans := make([]span, min(count, maxSpans))
	if !readAt(thread, address, spans) {
		return nil
	}
	return spans
}

func lengthOf(spans []span) (length uint64) {
	for _, s := range spans {
		length += s.Length
	}
	return length
}

// addAt adds to a count in a stopped thread's memory.
func addAt(thread int, address uint64, more uint32) {
	var count uint32
	if readAt(thread, address, &count) {
		_, _ = unix.PtracePokeData(thread, uintptr(address), binary.NativeEndian.AppendUint32(nil, count+more))
	}
}
