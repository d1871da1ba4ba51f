package pmix

import (
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"

	"tutti/internal/sys/proc"

	"golang.org/x/sys/unix"
)

const (
	// gatherTime lets the connections of a starting job be looked at together.
	gatherTime = 200 * time.Millisecond
	// After a stranger has come, the filter looks every alertPause for alertTime. libpmix may accept the next
	// connection only when the one before has been dropped.
	alertPause = time.Millisecond
	alertTime  = time.Second
)

// peerFilter drops other users' connections to libpmix's port. libpmix reads a new connection's first message with a
// blocking call on its only thread, before any check, so one idle connection would stall every rank.
//
// The kernel signals each new connection, so a running job pays nothing for this.
type peerFilter struct {
	// ports maps the port of each of libpmix's listeners to its descriptor.
	ports map[uint16]int
}

// postDoorman guards the listeners that are not among those known before the server started. It lasts as long as the
// server, and so as the process.
func postDoorman(before map[uint16]int) {
	d := peerFilter{ports: listeners()}
	knocks := make(chan os.Signal, 1)
	signal.Notify(knocks, syscall.SIGIO)
	for port, fd := range d.ports {
		if _, old := before[port]; old {
			delete(d.ports, port)
		} else {
			signalArrivals(fd)
		}
	}

	go func() {
		for {
			time.Sleep(gatherTime)
			// In this order, a connection that is accepted meanwhile is seen by one or the other.
			queued := d.queued()
			d.clear()
			if !queued {
				<-knocks
			}
		}
	}()
}

func listeners() map[uint16]int {
	found := map[uint16]int{}
	for _, fd := range tcpSockets() {
		listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		if listening != 0 {
			found[proc.Endpoint(unix.Getsockname(fd)).Port()] = fd
		}
	}
	return found
}

// signalArrivals directs SIGIO to the main thread, where it interrupts none of libpmix's calls.
func signalArrivals(fd int) {
	const thread = 0 // F_OWNER_TID
	owner := [2]int32{thread, int32(os.Getpid())}
	_, _, _ = unix.Syscall(unix.SYS_FCNTL, uintptr(fd), unix.F_SETOWN_EX, uintptr(unsafe.Pointer(&owner)))
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags|unix.O_ASYNC)
}

// queued reports whether a connection has yet to be accepted, and so cannot be looked at.
func (d peerFilter) queued() bool {
	var polls []unix.PollFd
	for _, fd := range d.ports {
		polls = append(polls, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	}
	ready, err := unix.Poll(polls, 0)
	return ready > 0 || err != nil
}

// clear returns when no stranger has been seen for a while.
func (d peerFilter) clear() {
	var lastSeen time.Time
	for {
		for _, fd := range tcpSockets() {
			if d.dropIfStranger(fd) {
				lastSeen = time.Now()
			}
		}
		if time.Since(lastSeen) > alertTime {
			return
		}
		time.Sleep(alertPause)
	}
}

func (d peerFilter) dropIfStranger(number int) bool {
	// libpmix may close its descriptor at any time, and the number may then be a rank's.
	fd, err := unix.FcntlInt(uintptr(number), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)

	here, there := proc.Endpoint(unix.Getsockname(fd)), proc.Endpoint(unix.Getpeername(fd))
	if _, guarded := d.ports[here.Port()]; !guarded || !there.IsValid() {
		return false
	}
	owner, known := proc.SocketOwner(there, here)
	if !known || owner == 0 || int(owner) == os.Geteuid() {
		return false
	}
	return unix.Shutdown(fd, unix.SHUT_RDWR) == nil
}
