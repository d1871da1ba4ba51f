// Package ports keeps a node's TCP ports and NIC PIDs for a library that binds them by itself, at an unknown time.
//
// A bound socket would stand in that library's way, unless it happened to set SO_REUSEADDR. So a claim is an abstract
// socket with the port's number in its name. Every user's tutti respects it, and it ends with its process.
package ports

import (
	"maps"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/hostaddr"
)

// Claims are those of one agent. The zero value has none.
type Claims struct {
	mu sync.Mutex
	// sockets holds each port's claim.
	sockets map[uint16]hostaddr.Claim
}

// Claim gives up all other ports than some, and returns those of them that it holds.
func (c *Claims) Claim(wanted []uint16) []uint16 {
	c.mu.Lock()
	defer c.mu.Unlock()

	earlier := c.sockets
	c.sockets = map[uint16]hostaddr.Claim{}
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
		socket.Release()
	}
	return slices.Sorted(maps.Keys(c.sockets))
}

// claim takes the name first, so that its trial never gets in the way of another launch's library.
func claim(port uint16) (held hostaddr.Claim, isHeld bool) {
	held, err := hostaddr.ClaimPort(port)
	if err != nil {
		return 0, false
	}

	if !canBind(port) {
		held.Release()
		return 0, false
	}
	return held, true
}

// canBind sets no SO_REUSEADDR, and so is also false while the port's old connections are in TIME_WAIT.
func canBind(port uint16) bool {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(socket)

	return unix.Bind(socket, &unix.SockaddrInet4{Port: int(port)}) == nil
}
