package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// HasUnreadTCP reports whether bytes wait in one of a process's TCP connections.
func HasUnreadTCP(pid int) bool {
	descriptors := descriptorsOf(pid)
	for _, descriptor := range descriptors {
		socket, err := CopyDescriptor(pid, descriptor)
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) { // Containers' seccomp profiles forbid the call.
			return listsUnreadTCP(pid, descriptors)
		}
		if err != nil {
			continue
		}

		unread := unreadTCP(socket)
		_ = unix.Close(socket)
		if unread > 0 {
			return true
		}
	}
	return false
}

func descriptorsOf(pid int) (descriptors []int) {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	for _, entry := range entries {
		descriptor, _ := strconv.Atoi(entry.Name())
		descriptors = append(descriptors, descriptor)
	}
	return descriptors
}

func unreadTCP(socket int) int {
	protocol, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PROTOCOL)
	if protocol != unix.IPPROTO_TCP {
		return 0
	}
	unread, _ := unix.IoctlGetInt(socket, unix.SIOCINQ)
	return unread
}

// listsUnreadTCP is the slow way, since the kernel's tables have all connections of the process's network.
func listsUnreadTCP(pid int, descriptors []int) bool {
	unread := map[string]bool{}
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, name))
		for line := range strings.Lines(string(table)) {
			const state, queues, inode, listening, noneReceived = 3, 4, 9, "0A", ":00000000"
			fields := strings.Fields(line)
			if len(fields) > inode && fields[state] != listening && !strings.HasSuffix(fields[queues], noneReceived) {
				unread[fields[inode]] = true
			}
		}
	}

	return slices.ContainsFunc(descriptors, func(descriptor int) bool {
		file := StatDescriptor(pid, descriptor)
		return file.Mode&unix.S_IFMT == unix.S_IFSOCK && unread[strconv.FormatUint(file.Ino, 10)]
	})
}
