package proc

import (
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// PeerOf returns the process at the other end of a local connection, if it is this user's.
func PeerOf(conn *net.UnixConn) (pid int, own bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil {
			pid, own = int(peer.Pid), int(peer.Uid) == os.Geteuid()
		}
	})
	return pid, own
}

// LocalSockets lists the names of this node's Unix sockets that have a prefix, whoever made them.
func LocalSockets(prefix string) ([]string, error) {
	table, err := os.ReadFile("/proc/net/unix")
	names := slices.DeleteFunc(strings.Fields(string(table)),
		func(word string) bool { return !strings.HasPrefix(word, prefix) })
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}
