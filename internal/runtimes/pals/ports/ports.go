// Package ports keeps TCP ports of one node for a library that binds them by itself, at a time that nobody knows.
//
// A bound socket would stand in that library's way, unless it happened to set SO_REUSEADDR. So a claim is an abstract
// socket with the port's number in its name. Every user's tutti respects it, and it ends with its process.
package ports

import (
	"maps"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Claims are those of one agent. The zero value has none.
type Claims struct {
	mu sync.Mutex
	// sockets holds each port's claim.
	sockets map[uint16]int
}

// Claim gives up all other ports than some, and returns those of them that it holds.
func (c *Claims) Claim(wanted []uint16) []uint16 {
	c.mu.Lock()
	defer c.mu.Unlock()

	earlier := c.sockets
	c.sockets = map[uint16]int{}
	for _, port := range wanted {
		socket, isHeld := earlier[port]
		if !isHeld {
			socket, isHeld = claim(port)
		}
		if isHeld {
			c.sockets[port] = socket
		}
		delete(earlier, port)
	}

	for _, socket := range earlier {
		_ = unix.Close(socket)
	}
	return slices.Sorted(maps.Keys(c.sockets))
}

// claim takes the name first, so that its trial never gets in the way of another launch's library.
func claim(port uint16) (socket int, isHeld bool) {
	socket, err := bound(unix.AF_UNIX, &unix.SockaddrUnix{Name: "@tutti-port-" + strconv.Itoa(int(port))})
	if err != nil {
		return 0, false
	}

	// Without SO_REUSEADDR, this also fails while the port's old connections are in TIME_WAIT.
	trial, err := bound(unix.AF_INET, &unix.SockaddrInet4{Port: int(port)})
	if err != nil {
		_ = unix.Close(socket)
		return 0, false
	}
	_ = unix.Close(trial)
	return socket, true
}

func bound(family int, address unix.Sockaddr) (int, error) {
	socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}

	err = unix.Bind(socket, address)
	if err != nil {
		_ = unix.Close(socket)
	}
	return socket, err
}
