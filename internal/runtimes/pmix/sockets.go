package pmix

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func tcpSockets() (sockets []int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		protocol, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
		if err == nil && protocol == unix.IPPROTO_TCP {
			sockets = append(sockets, fd)
		}
	}
	return sockets
}
