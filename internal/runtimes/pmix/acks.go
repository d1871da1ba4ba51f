package pmix

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// acker removes a stall of 40 ms from MPI_Finalize. There a client sends one-way messages and then a request, which
// Nagle's algorithm holds back until the server's delayed ACK. The sockets are libpmix's, and the kernel forgets
// TCP_QUICKACK, so it is set again and again for a short time after each fence.
type acker struct{ remaining atomic.Int32 }

func (a *acker) hurry() {
	const rounds, interval = 50, 2 * time.Millisecond
	if a.remaining.Swap(rounds) > 0 {
		return
	}
	go func() {
		sockets := tcpSockets()
		for a.remaining.Add(-1) > 0 {
			for _, fd := range sockets {
				_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) // harmless if the number has been reused
			}
			time.Sleep(interval)
		}
	}()
}
